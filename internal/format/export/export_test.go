package export_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"os"
	"strings"
	"testing"

	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/internal/format/export"
	"github.com/kedge-acdp/kedge/internal/textfile"
	"github.com/kedge-acdp/kedge/trust"
)

// kedge export --sources wrote the file, which every later release must read: do not edit it.
func readVersion1(t testing.TB) []byte {
	file, err := os.ReadFile("testdata/version1.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	return file
}

// strictVerdicts returns each record's standing and strict verdict, by its title.
func strictVerdicts(t *testing.T, file []byte) (map[string]string, error) {
	opened, err := client.OpenExport(bytes.NewReader(file))
	if err != nil {
		return nil, err
	}
	defer opened.Close()
	decider, verdicts := opened.Decider(trust.Config{}), map[string]string{}
	for result := range decider.Results(t.Context(), opened.Listings()) {
		decider.CheckSources(t.Context(), trust.Policy{Strict: true}, result.Report)
		if record := result.Authentic(); record != nil {
			verdicts[record.Title()] = string(trust.StandingOf(result.Report)) + " " + string(trust.VerdictOf(result.Err()))
		}
	}
	maps.DeleteFunc(verdicts, func(title, _ string) bool {
		return strings.HasPrefix(title, "Revocation") && verdicts[title] == "active yes"
	})
	return verdicts, nil
}

func TestVersion1OpensInAnyLayout(t *testing.T) {
	file := readVersion1(t)
	var indented bytes.Buffer
	for line := range bytes.Lines(file) {
		if err := json.Indent(&indented, line, "", "  "); err != nil {
			t.Fatal(err)
		}
	}
	// One source is retracted, and the other withheld.
	want := map[string]string{"Measured": "retracted no", "Approved": "active no", "Quoted": "active no", "Forged": "revoked no"}
	for _, layout := range [][]byte{file, indented.Bytes(), []byte("\ufeff" + strings.ReplaceAll(string(file), "\n", "\r\n"))} {
		if got, err := strictVerdicts(t, layout); err != nil || !maps.Equal(got, want) {
			t.Errorf("got %v (%v), want %v", got, err, want)
		}
	}
}

func TestALaterVersionIsRefusedByName(t *testing.T) {
	_, err := strictVerdicts(t, bytes.Replace(readVersion1(t), []byte(`"kedge_export":1`), []byte(`"kedge_export":2`), 1))
	if err == nil || errors.Is(err, export.ErrDamaged) || !strings.Contains(err.Error(), "newer Kedge") {
		t.Errorf("got %v", err)
	}
}

func entriesOf(file []byte) (entries []export.Entry, lines string, err error) {
	_, _, err = export.Read(textfile.Objects(bytes.NewReader(file)), func(entry export.Entry, line []byte) {
		entries, lines = append(entries, entry), lines+string(line)
	})
	return entries, lines, err
}

// A file that opens has the entries that were written.
func FuzzRead(f *testing.F) {
	file := readVersion1(f)
	_, want, _ := entriesOf(file)
	f.Add(file)
	f.Add(file[:len(file)/2])
	f.Fuzz(func(t *testing.T, changed []byte) {
		if _, got, err := entriesOf(changed); err == nil && got != want {
			t.Errorf("a changed file opens with %s", got)
		}
	})
}

// Whoever changes an answer on purpose can mend the checksum. That must not crash its
// reader, or make a record authentic that nobody signed.
func FuzzAnswers(f *testing.F) {
	entries, _, _ := entriesOf(readVersion1(f))
	for i, entry := range entries {
		f.Add(uint8(i), entry.Answer)
	}
	f.Add(uint8(0), []byte("null"))
	header, trailer, _ := export.Read(textfile.Objects(bytes.NewReader(readVersion1(f))), func(export.Entry, []byte) {})
	f.Fuzz(func(t *testing.T, place uint8, answer []byte) {
		if _, err := canon.Parse(answer); err != nil {
			return
		}
		var file bytes.Buffer
		w, err := export.NewWriter(&file, header)
		if err != nil {
			t.Fatal(err)
		}
		defer w.Close()
		for i, entry := range entries {
			if i == int(place)%len(entries) {
				entry.Answer, entry.Failure = answer, nil
			}
			w.Add(entry)
		}
		if w.Finish(trailer.Finished) != nil {
			return
		}
		verdicts, _ := strictVerdicts(t, file.Bytes())
		for title := range verdicts {
			if !bytes.Contains(readVersion1(t), []byte(`"title":"`+title+`"`)) {
				t.Errorf("%q is authentic", title)
			}
		}
	})
}
