package textfile_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/kedge-acdp/kedge/internal/textfile"
)

// describe lists each object as LINE:COLUMN TEXT, and then the error.
func describe(r io.Reader) string {
	var parts []string
	for object, err := range textfile.Objects(r) {
		if err != nil {
			parts = append(parts, err.Error())
		} else {
			parts = append(parts, fmt.Sprintf("%d:%d %s", object.Line, object.Column, object.Text))
		}
	}
	return strings.Join(parts, " | ")
}

var objectCases = map[string]string{
	"":                           "",
	"[ ]":                        "",
	"{}\r\n\r\n{\"a\":{}}\r\n":   `1:1 {} | 3:1 {"a":{}}`,
	"[{\"é\":1}, {}\n,{}]":       `1:2 {"é":1} | 1:11 {} | 2:2 {}`,
	`{"a":"}\"{\\"} {}`:          `1:1 {"a":"}\"{\\"} | 1:16 {}`,
	"\ufeff{}":                   "1:1 {}",
	"\xff\xfe{\x00}\x00\n\x00":   "1:1 {}",
	"{}\n{\"cut\\":               `1:1 {} | 2:1 {"cut\`,
	"[{} {}]":                    "1:2 {} | line 1, column 5: expected a comma or ]",
	"[{},]":                      "1:2 {} | line 1, column 5: expected a JSON object",
	"[{}":                        "1:2 {} | line 1, column 4: the file ends inside an array",
	"{},\n{}":                    "1:1 {} | line 1, column 3: expected a JSON object",
	"acdp://registry.example/id": "line 1, column 1: expected a JSON object",
}

func TestObjects(t *testing.T) {
	for text, want := range objectCases {
		if got := describe(strings.NewReader(text)); got != want {
			t.Errorf("%q:\n got %s\nwant %s", text, got, want)
		}
	}
}

// The result must not depend on how the bytes arrive, and must agree with
// encoding/json on every array of objects.
func FuzzObjects(f *testing.F) {
	for text := range objectCases {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		if whole, slow := describe(bytes.NewReader(text)), describe(iotest.OneByteReader(bytes.NewReader(text))); whole != slow {
			t.Fatalf("at once: %s\nbyte by byte: %s", whole, slow)
		}
		var want []json.RawMessage
		if json.Unmarshal(text, &want) != nil {
			return
		}
		for object, err := range textfile.Objects(bytes.NewReader(text)) {
			if err != nil {
				return
			}
			if !bytes.Equal(object.Text, want[0]) {
				t.Fatalf("got %s, want %s", object.Text, want[0])
			}
			want = want[1:]
		}
		if len(want) > 0 {
			t.Fatalf("lost %s", want[0])
		}
	})
}
