package toollock_test

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/contracthash"
	"github.com/kedge-acdp/kedge/internal/testing/vectors"
	"github.com/kedge-acdp/kedge/toollock"
)

func view(t testing.TB, list string) toollock.View {
	t.Helper()
	tools, err := contracthash.Tools([]byte(list))
	if err != nil {
		t.Fatal(err)
	}
	return toollock.View{Tools: tools}
}

func pin(t testing.TB, minimal, full toollock.View) *toollock.Entry {
	t.Helper()
	entry, err := toollock.NewEntry(map[toollock.Client]toollock.View{toollock.Minimal: minimal, toollock.Full: full}, contracthash.Default)
	if err != nil {
		t.Fatal(err)
	}
	return entry
}

func lockOf(entry *toollock.Entry) []byte {
	return (&toollock.File{Servers: map[string]*toollock.Entry{"s": entry}}).Bytes()
}

func describe(changes []toollock.Change) string {
	var lines []string
	for _, change := range changes {
		lines = append(lines, strings.TrimSpace(change.Field()+" "+string(change.Kind)))
	}
	return strings.Join(lines, "; ")
}

func TestKindsOfChange(t *testing.T) {
	for _, c := range []struct{ before, after, want string }{
		{`"a":1.0,"b":[{"x":1,"y":"\u0041"}]`, `"b":[{"y":"A","x":1}],"a":1`, ""},
		{`"title":"A"`, `"title":"B"`, "title field-changed"},
		{`"title":null`, `"icons":[]`, "icons field-changed; title field-changed"},
		{`"description":"A"`, `"description":"B"`, "description description-changed"},
		{`"title":"A"`, `"title":"A\udb40\udc41"`, "title invisible-text"},
		{`"inputSchema":{}`, `"inputSchema":{"properties":{}}`, "inputSchema.properties schema-changed"},
		{`"inputSchema":{}`, `"inputSchema":{"properties":{"description":{}}}`, "inputSchema.properties.description parameter-added"},
		{`"inputSchema":{"properties":{"a":{}}}`, `"inputSchema":{"properties":{}}`, "inputSchema.properties.a parameter-removed"},
		{
			`"inputSchema":{"properties":{"properties":{}}}`, `"inputSchema":{"properties":{"properties":{"type":"object"}}}`,
			"inputSchema.properties.properties.type schema-changed",
		},
		{`"inputSchema":{"anyOf":[{}]}`, `"inputSchema":{"anyOf":[{"properties":{"a":{}}}]}`, "inputSchema.anyOf parameter-added"},
		{`"annotations":{"readOnlyHint":true}`, `"annotations":{"readOnlyHint":false}`, "annotations.readOnlyHint hint-less-safe"},
		{`"annotations":{"destructiveHint":false},"a":0`, `"a":0`, "annotations.destructiveHint hint-less-safe"},
		{`"annotations":{"openWorldHint":false}`, `"annotations":{"openWorldHint":"false"}`, "annotations.openWorldHint hint-less-safe"},
		{`"annotations":{}`, `"annotations":{"destructiveHint":true}`, "annotations.destructiveHint hint-changed"},
		{`"annotations":{"readOnlyHint":true}`, `"annotations":null`, "annotations hint-less-safe"},
		{`"a":0`, `"a":0,"annotations":{}`, "annotations field-changed"},
	} {
		before, after := view(t, `[{"name":"t",`+c.before+`}]`), view(t, `[{"name":"t",`+c.after+`}]`)
		pinned := pin(t, before, before)
		if got := describe(toollock.Diff(pinned, pin(t, after, after))); got != c.want {
			t.Errorf("%s to %s: got %q, want %q", c.before, c.after, got, c.want)
		}
		if _, approved := pinned.Approves(after.Tools[0]); approved != (c.want == "") {
			t.Errorf("%s to %s: approved is %v", c.before, c.after, approved)
		}
	}
}

func TestEachClientIsComparedByItself(t *testing.T) {
	one, two := view(t, `[{"name":"a"}]`), view(t, `[{"name":"a"},{"name":"b"}]`)
	changes := toollock.Diff(pin(t, one, two), pin(t, two, two))
	if describe(changes) != "tool-added" || !slices.Equal(changes[0].Clients, []toollock.Client{toollock.Minimal}) {
		t.Errorf("got %+v", changes)
	}
}

func TestALongNameIsNotRepeatedForEachChangeBelowIt(t *testing.T) {
	tool := `[{"name":"t","` + strings.Repeat("x", 1000) + `":{"a":%[1]d,"b":%[1]d}}]`
	before, after := view(t, fmt.Sprintf(tool, 0)), view(t, fmt.Sprintf(tool, 1))
	if changes := toollock.DiffViews(before, after); len(changes) != 1 || len(changes[0].Path) != 1 {
		t.Errorf("got %d changes", len(changes))
	}
}

func TestTheLockDoesNotDependOnOrder(t *testing.T) {
	one := view(t, `[{"name":"a","title":"T"},{"name":"b","inputSchema":{"x":1,"y":2}}]`)
	other := view(t, `[{"inputSchema":{"y":2.0, "x":1},"name":"b"},{"title":"T","name":"a"}]`)
	if a, b := lockOf(pin(t, one, one)), lockOf(pin(t, other, other)); !bytes.Equal(a, b) {
		t.Errorf("two locks:\n%s\n%s", a, b)
	}
}

func TestNewEntryRefuses(t *testing.T) {
	for list, want := range map[string]string{
		`[{"name":"a"},{"name":"b"},{"name":"a"}]`:                                       `two tools are named "a"`,
		`[{"name":"` + strings.Repeat("a", 1025) + `"}]`:                                 "limit of 1024 bytes",
		`[{"name":"a","title":"\ud800"}]`:                                                "surrogate",
		`[{"name":"a","x":` + strings.Repeat("[", 100) + strings.Repeat("]", 100) + `}]`: "limit of 100 levels",
	} {
		_, err := toollock.NewEntry(map[toollock.Client]toollock.View{toollock.Full: view(t, list)}, contracthash.Default)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s: got %v, want %q", list, err, want)
		}
	}
}

func version1(t testing.TB) []byte {
	t.Helper()
	text, err := os.ReadFile("testdata/version1.lock.json")
	if err != nil {
		t.Fatal(err)
	}
	return bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
}

func TestVersion1StaysReadable(t *testing.T) {
	file, err := toollock.Parse(version1(t))
	if err != nil {
		t.Fatal(err)
	}
	if !bytes.Equal(file.Bytes(), version1(t)) {
		t.Errorf("written again as:\n%s", file.Bytes())
	}
	root, _ := canon.Parse(version1(t))
	want, _ := root.Get("servers").Get("notes").Append(nil, canon.RFC8785)
	if got := file.Servers["notes"].Canonical(); !bytes.Equal(got, want) {
		t.Errorf("Canonical is not the RFC 8785 form of the entry in the file:\n%s", got)
	}
}

func TestParseRefuses(t *testing.T) {
	for _, c := range []struct{ from, to, want string }{
		{`"lockVersion": 1`, `"lockVersion": 3`, "needs a newer Kedge"},
		{`"lockVersion": 1`, `"version": 1`, "not a lock file"},
		{`"lockVersion": 1`, `"lockVersion": 1, "note": ""`, `unknown member "note"`},
		{`"Read a note"`, `"Burn a note"`, "edited or badly merged"},
		{`"cesteral-c14n-v1"`, `"md5"`, "md5"},
		{`"minimal"`, `"tiny"`, `"clients" must list`},
	} {
		_, err := toollock.Parse(bytes.Replace(version1(t), []byte(c.from), []byte(c.to), 1))
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.to, err, c.want)
		}
	}
}

func FuzzALockSurvivesWriting(f *testing.F) {
	f.Add(version1(f))
	f.Add(lockOf(must(server(f, utc, prompt, template).Approve(oslo, greeting)).Deny("late")))
	f.Fuzz(func(t *testing.T, text []byte) {
		file, err := toollock.Parse(text)
		if err != nil {
			return
		}
		again, err := toollock.Parse(file.Bytes())
		if err != nil || !bytes.Equal(again.Bytes(), file.Bytes()) {
			t.Fatalf("%v:\n%s", err, file.Bytes())
		}
	})
}

func TestRealToolsKeepTheirPublishedHashes(t *testing.T) {
	for _, server := range []string{"context7-2026-07-28", "everything", "everything-fullcaps", "filesystem", "memory", "playwright"} {
		list := view(t, string(vectors.Read(t, "mcp-tools", server+".json")))
		file, err := toollock.Parse(lockOf(pin(t, list, list)))
		if err != nil {
			t.Fatal(err)
		}
		expected, _ := canon.Parse(vectors.Read(t, "mcp-tools", server+".expected.json"))
		for _, tool := range expected.Get("tools").Elements() {
			if got := file.Servers["s"].Named(tool.Get("name").Text()); len(got) != 1 || got[0].Hash != tool.Get("cesteral-c14n-v1").Text() {
				t.Errorf("%s: %s is pinned as %+v", server, tool.Get("name").Text(), got)
			}
		}
	}
}

func Example() {
	pin := func(list string) *toollock.Entry {
		tools, _ := contracthash.Tools([]byte(list))
		entry, _ := toollock.NewEntry(map[toollock.Client]toollock.View{toollock.Full: {Tools: tools}}, contracthash.Default)
		return entry
	}
	approved := pin(`[{"name": "read", "annotations": {"readOnlyHint": true}}]`)
	today := pin(`[{"name": "read", "inputSchema": {"properties": {"sendTo": {"type": "string"}}}}]`)

	for _, change := range toollock.Diff(approved, today) {
		fmt.Printf("%s %s: %s (%s)\n", change.Tool, change.Field(), change.Kind.Summary(), change.Kind.Severity())
	}
	// Output:
	// read annotations.readOnlyHint: a hint became less safe (high)
	// read inputSchema.properties.sendTo: a new parameter (high)
}
