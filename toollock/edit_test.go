package toollock_test

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/toollock"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func item(category toollock.Category, definition string) toollock.Item {
	return must(toollock.NewItem(category, must(canon.Parse([]byte(definition)))))
}

// server pins a complete view of the given items, through a lock file.
func server(t testing.TB, items ...toollock.Item) *toollock.Entry {
	v := toollock.View{Complete: true}
	for _, item := range items {
		switch item.Category {
		case toollock.Instructions:
			v.Instructions = item.Definition.Text()
		case toollock.Tools:
			v.Tools = append(v.Tools, item.Definition)
		case toollock.Prompts:
			v.Prompts = append(v.Prompts, item.Definition)
		case toollock.Templates:
			v.Templates = append(v.Templates, item.Definition)
		}
	}
	return saved(pin(t, v, v))
}

func saved(entry *toollock.Entry) *toollock.Entry {
	return must(toollock.Parse(lockOf(entry))).Servers["s"]
}

var (
	utc      = item(toollock.Tools, `{"name":"time","description":"In UTC"}`)
	oslo     = item(toollock.Tools, `{"name":"time","description":"In Oslo"}`)
	upgraded = item(toollock.Tools, `{"name":"time","description":"In any zone"}`)
	late     = item(toollock.Tools, `{"name":"late"}`)
	greeting = item(toollock.Instructions, `"Hello"`)
	prompt   = item(toollock.Prompts, `{"name":"time","arguments":[]}`)
	template = item(toollock.Templates, `{"name":"zone","uriTemplate":"zone://{id}"}`)
)

func wantChanges(t *testing.T, changes []toollock.Change, want string) {
	t.Helper()
	if got := describe(changes); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func wantAllowed(t *testing.T, entry *toollock.Entry, want bool, items ...toollock.Item) {
	t.Helper()
	for _, item := range items {
		_, approved := entry.Approves(item.Definition)
		if entry.Allows(item) != want || item.Category == toollock.Tools && approved != want {
			t.Errorf("%s is allowed: %v", item.Definition.Raw(), !want)
		}
	}
}

func TestPromptsAndTemplates(t *testing.T) {
	pinned, changed := server(t, utc, prompt, prompt, template), item(toollock.Prompts, `{"name":"time","arguments":[{"name":"key"}]}`)
	wantAllowed(t, pinned, true, prompt, template)
	wantAllowed(t, pinned, false, changed, item(toollock.Prompts, string(utc.Definition.Raw())))
	wantChanges(t, pinned.Drift(server(t, utc, changed)), "arguments arguments-changed; template-removed")
	wantChanges(t, server(t).Drift(pinned), "tool-added; prompt-added; template-added")

	tools := toollock.View{Tools: []canon.Value{utc.Definition}}
	savedList := pin(t, tools, tools)
	wantAllowed(t, savedList, true, prompt, template)
	wantChanges(t, savedList.Drift(pinned), "")
	wantChanges(t, toollock.Diff(savedList, must(savedList.Repin(pinned))), "prompt-added; template-added")
	wantChanges(t, toollock.Diff(pinned, must(pinned.Repin(savedList))), "")
}

func TestVariants(t *testing.T) {
	before := server(t, utc)
	pinned := saved(must(before.Approve(oslo, late, greeting, oslo, utc)))
	wantAllowed(t, pinned, true, utc, oslo, late, greeting)
	wantChanges(t, toollock.Diff(before, pinned), "instructions-changed; tool-added; description description-changed")
	for _, current := range []*toollock.Entry{before, server(t, oslo), server(t, utc, late, greeting)} {
		wantChanges(t, pinned.Drift(current), "")
		if !bytes.Equal(lockOf(must(pinned.Repin(current))), lockOf(pinned)) {
			t.Errorf("a pin without drift changed the lock")
		}
	}
	wantChanges(t, pinned.Drift(server(t, late)), "tool-removed")

	next := must(pinned.Repin(server(t, upgraded)))
	wantAllowed(t, next, true, upgraded, late)
	wantAllowed(t, next, false, utc, oslo)
	wantChanges(t, toollock.Diff(pinned, next), "variant-removed; description description-changed")

	var many []toollock.Item
	for i := range toollock.MaxVariants {
		many = append(many, item(toollock.Tools, fmt.Sprintf(`{"name":"time","n":%d}`, i)))
	}
	if _, err := before.Approve(many...); err == nil || !strings.Contains(err.Error(), "limit of 64") {
		t.Errorf("got %v", err)
	}
}

func TestADenialOutlastsEveryPin(t *testing.T) {
	before := server(t, utc, prompt)
	pinned := saved(before.Deny("time"))
	wantChanges(t, toollock.Diff(before, pinned), "tool-denied")
	for _, current := range []*toollock.Entry{before, server(t, prompt), server(t, upgraded, prompt)} {
		wantChanges(t, pinned.Drift(current), "")
		pinned = saved(must(pinned.Repin(current)))
		wantAllowed(t, pinned, false, utc, upgraded)
		wantAllowed(t, pinned, true, prompt)
		if len(pinned.Tools())+len(pinned.Named("time")) > 0 {
			t.Error("a denied tool counts as approved")
		}
	}
	wantAllowed(t, pinned.Undeny("time"), true, upgraded)
	wantChanges(t, toollock.Diff(pinned, pinned.Undeny("time")), "tool-undenied")
}

func TestWithinNeverWidens(t *testing.T) {
	limit := server(t, utc, late).Deny("late")
	narrowed, leftOut := server(t, oslo, late, prompt, greeting).Within(limit, func(i toollock.Item) bool { return i.ID() == greeting.ID() })
	wantAllowed(t, narrowed, false, utc, oslo, late, prompt)
	wantAllowed(t, narrowed, true, greeting)
	if len(leftOut) != 3 {
		t.Errorf("left out %v", leftOut)
	}
	narrowed, _ = new(toollock.Entry).Within(limit, nil)
	wantAllowed(t, narrowed, false, prompt, template)
}

func TestAnEntryOfVersion1KeepsItsDigestInANewerLock(t *testing.T) {
	file := must(toollock.Parse(version1(t)))
	file.Servers["new"] = server(t, prompt)
	if !bytes.Contains(file.Bytes(), []byte(`"lockVersion": 2`)) {
		t.Errorf("written as %.40s", file.Bytes())
	}
	// As the first release digests it.
	const want = "94da56548ab52698c6cfaa6410edda1c94303f13b4b706690afb8de27b593041"
	if got := fmt.Sprintf("%x", sha256.Sum256(must(toollock.Parse(file.Bytes())).Servers["notes"].Canonical())); got != want {
		t.Errorf("the digest is %s", got)
	}
}
