package textfile

import (
	"fmt"
	"strings"
	"testing"
)

func describeDocuments(text string) string {
	documents, isLines := Documents(strings.NewReader(text), 20)
	description := fmt.Sprint(isLines)
	for line, err := range documents {
		if err != nil || line.Err != nil {
			line.Text = []byte("too large")
		}
		description += fmt.Sprintf("|%d %s", line.Line, line.Text)
	}
	return description
}

func TestDocuments(t *testing.T) {
	long := `{"a":"` + strings.Repeat("x", 5000) + `"}`
	for text, want := range map[string]string{
		"":                       "false|1 ",
		"{}\n\n":                 "false|1 {}\n\n",
		"\n{\n\"a\": 1\n}":       "false|1 \n{\n\"a\": 1\n}",
		"{\"a\":[\n{}\n]}":       "false|1 {\"a\":[\n{}\n]}",
		long:                     "false|0 too large",
		"{\n\"a\":\n" + long:     "false|0 too large",
		"\ufeff{}\r\n\r\n{}\r\n": "true|1 {}|3 {}",
		"{\"cut\n{}\nwords\n{}":  "true|1 {\"cut|2 {}|3 words|4 {}",
		"{}\nwords":              "true|1 {}|2 words",
		long + "\n{}\n" + long:   "true|1 too large|2 {}|3 too large",
	} {
		if got := describeDocuments(text); got != want {
			t.Errorf("%.40q: got %q, want %q", text, got, want)
		}
	}
}

func FuzzDocuments(f *testing.F) {
	f.Add("{}\n\n{\n")
	f.Fuzz(func(t *testing.T, text string) {
		documents, isLines := Documents(strings.NewReader("\ufeff"+text), 1<<20)
		var read string
		for line, err := range documents {
			if err != nil {
				t.Skip()
			}
			read += string(line.Text) + "\n"
		}
		if want := strings.ToValidUTF8(text, "\ufffd"); want == text && strings.Join(strings.Fields(read), " ") != strings.Join(strings.Fields(want), " ") {
			t.Errorf("read %q as %q; lines: %v", text, read, isLines)
		}
	})
}
