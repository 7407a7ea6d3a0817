package mcp

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/kedge-acdp/kedge/canon"
)

var ambiguous = map[string]string{
	`{"id":1,"method":"ping","method":"tools/call"}`:                        "duplicate",
	`{"id":1,"method":"tools/call","params":{"name":"a","n\u0061me":"b"}}`:  "duplicate",
	`{"id":1,"method":"ping","Method":"tools/call"}`:                        `"Method" could be taken for "method"`,
	`{"id":1,"method":"tools/call","params":{"name":"a","NAME":"b"}}`:       `"NAME" could be taken for "name"`,
	`{"id":1,"result":{"tools":[],"toolſ":[{}]}}`:                           `could be taken for "tools"`,
	`{"id":1,"method":"Tools/Call"}`:                                        `could be taken for "tools/call"`,
	`{"id":1,"method":"ping","result":{}}`:                                  "both a request and a response",
	`{"id":null,"method":"tools/call"}`:                                     "id is not",
	`{"id":[1],"result":{}}`:                                                "id is not",
	`{"id":1,"method":["tools/call"]}`:                                      "not a JSON-RPC message",
	`{"id":1,"method":"tools/call\ud800"}`:                                  "surrogate",
	`{"id":1,"method":"tools/call","params":{"name":"a\ud800"}}`:            "surrogate",
	`{"id":1,"method":"tools/call","params":{"name":"a","name\ud800":"b"}}`: "surrogate",
	`{"id":1e999,"method":"ping"}`:                                          "double",
	"{\"id\":1,\"method\":\"tools/\xffcall\"}":                              "UTF-8",
	"{\"method\":\"x\",\"a\":\r{\"id\":1,\"method\":\"tools/call\"}\r}":     "carriage return",
	`{"method":"x"} {"id":1,"method":"tools/call"}`:                         "",
	`[[{"id":1,"method":"tools/call"}]]`:                                    "not a JSON-RPC message",
}

func TestParseRefusesWhatParsersReadDifferently(t *testing.T) {
	for line, want := range ambiguous {
		if _, err := Parse([]byte(line + "\n")); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want an error with %q", line, err, want)
		}
	}
}

func TestParseAcceptsWhatPeersSend(t *testing.T) {
	for _, line := range []string{
		"{\"id\":1,\"method\":\"ping\"}\r\n",
		`{"id":null,"error":{"code":-32700,"message":"parse error"}}`,
		`{"id":"a","result":{},"error":null}`,
		`{"id":1,"method":"tools/call","params":{"name":"a","arguments":{"Name":1,"name":9007199254740993}}}`,
		`{"id":1,"result":{"content":[{"text":"cut\ud83c"}],"structuredContent":{"n":1e999}}}`,
		`{"id":1,"method":"tools/call","params":{"name":"a","arguments":{"text":"cut\ud83c"}}}`,
		`[{"id":1,"method":"ping"},{"method":"notifications/initialized"}]`,
	} {
		if _, err := Parse([]byte(line)); err != nil {
			t.Errorf("%q: %v", line, err)
		}
	}
}

// encoding/json ignores case and lets the last duplicate win.
func FuzzAcceptedMessagesReadTheSameInEncodingJSON(f *testing.F) {
	for line := range ambiguous {
		f.Add([]byte(line))
	}
	f.Add([]byte(`{"id":1,"method":"tools/call","params":{"name":"a"}}`))
	f.Fuzz(func(t *testing.T, line []byte) {
		GuessIDs(line)
		frame, err := Parse(line)
		if err != nil || frame.batch {
			return
		}
		var lenient struct {
			Method string
			Params struct{ Name string }
		}
		_ = json.Unmarshal(line, &lenient)
		if m := frame.Messages[0]; lenient.Method != m.Method || lenient.Params.Name != m.Params.Get("name").Text() {
			t.Errorf("%q is also read as %+v", line, lenient)
		}
	})
}

func TestEditsKeepTheOtherBytes(t *testing.T) {
	root, err := canon.Parse([]byte(` { "a,b" : 1.50 , "list": [ 1 , "," , 3e0 ], "none":{ } } `))
	if err != nil {
		t.Fatal(err)
	}
	list := root.Get("list")
	without := func(drop ...int) []byte {
		return KeepElements(list, func(i int, _ canon.Value) bool { return !slices.Contains(drop, i) })
	}
	for want, got := range map[string][]byte{
		`{ "list": [ 1 , "," , 3e0 ], "none":{ } }`: WithoutMember(root, "a,b"),
		`{ "a,b" : 1.50, "none":{ } }`:              WithoutMember(root, "list"),
		`{ "a,b" : 1.50 , "list": 0, "none":{ } }`:  Replace(root, list, []byte("0")),
		`{ "k":true}`:  WithMember(root.Get("none"), "k", []byte("true")),
		`[ ",", 3e0 ]`: without(0),
		`[ 1, "," ]`:   without(2),
		`[ ]`:          without(0, 1, 2),
	} {
		if string(got) != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestLineReader(t *testing.T) {
	long := strings.Repeat("x", 200_000)
	lines := NewLineReader(iotest.HalfReader(strings.NewReader("a\r\n" + long + "\nlast")))
	for _, want := range []string{"a\r\n", long + "\n", "last\n"} {
		if got, err := lines.Next(); string(got) != want || err != nil {
			t.Fatalf("got %d bytes and %v, want %d", len(got), err, len(want))
		}
	}
	if _, err := lines.Next(); !errors.Is(err, io.EOF) {
		t.Errorf("at the end: %v", err)
	}
	if _, err := NewLineReader(bytes.NewReader(make([]byte, MaxMessage+2))).Next(); !errors.Is(err, ErrTooLarge) {
		t.Errorf("past the limit: %v", err)
	}
}

func TestPublicCommand(t *testing.T) {
	command := []string{
		"docker", "-e", "GITHUB_TOKEN=abc", "--api-key", "def", "--password=ghi", "--header", "Authorization: Bearer jkl",
		"postgres://me:mno@db/x?sslmode=off&apikey=pqr", "--path", "/srv", "--no-auth", "--port", "80",
	}
	want := "docker -e GITHUB_TOKEN=* --api-key * --password=* --header Authorization: Bearer * " +
		"postgres://me:*@db/x?sslmode=off&apikey=* --path /srv --no-auth --port 80"
	if got := strings.ReplaceAll(strings.Join(Target{Command: command}.PublicCommand(), " "), Redacted, "*"); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestGuessesInLinesThatAreNoMessages(t *testing.T) {
	for line, want := range map[string]string{
		`{"jsonrpc": "2.0", "id": 7, "result": {"rows": [{"id": 8, "mean": NaN}]}}`: "7",
		`{"result":{"rows":[{"id":8}],"mean":NaN},"jsonrpc":"2.0","id":"a"}`:        `"a"`,
		`{"id":7,"result":Infinity,"jsonrpc":"2.0"}`:                                "7",
		`{"jsonrpc":"2.0","result":NaN,"id":7}`:                                     "7",
		`{"jsonrpc":"2.0","id":7,"result":{"text":"cut`:                             "7",
		`{"jsonrpc":"2.0","id":7,"result":{}}{"jsonrpc":"2.0","id":8,"result":{}}`:  "7 8",
		`{"jsonrpc":"2.0","id":7,"method":"tools/call","params":NaN}`:               "7 request",
		`Working...{"jsonrpc":"2.0","id":7,"result":{}}`:                            "7 later",
		`second line"},"jsonrpc":"2.0","id":7}`:                                     "7 later",
		`Received {"jsonrpc":"2.0","id":7,"method":"tools/call"}`:                   "",
		`{"level":"info","id":7}`:                                                   "",
		`Fetched {"id":7}`:                                                          "",
	} {
		var got []string
		for _, guess := range GuessIDs([]byte(line + "\n")) {
			got = append(got, string(guess.ID.Raw()))
			if guess.IsRequest {
				got = append(got, "request")
			}
			if guess.Wait > 0 {
				got = append(got, "later")
			}
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
}

func TestHeaderParameters(t *testing.T) {
	const marked = `{"type":"string","x-mcp-header":"Region"}`
	for properties, want := range map[string]string{
		`"a":` + marked + `,"b":{"properties":{"c":{"type":"integer","x-mcp-header":"C"}}}`: "",
		`"x-mcp-header":{"type":"string"},"a":{"default":{"x-mcp-header":"A"}}`:             "",
		`"a":{"type":"string","x-mcp-header":""}`:                                           "no header name",
		`"a":{"type":"string","x-mcp-header":"A\r\nB"}`:                                     "no header name",
		`"a":` + marked + `,"b":{"type":"string","x-mcp-header":"REGION"}`:                  "two parameters",
		`"a":{"type":"number","x-mcp-header":"A"}`:                                          "no string, integer or boolean",
		`"a":{"items":` + marked + `}`:                                                      "no chain",
		`"a":{"anyOf":[` + marked + `]}`:                                                    "no chain",
	} {
		schema, _ := canon.Parse([]byte(`{"properties":{` + properties + `}}`))
		if err := CheckHeaderParameters(schema); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", properties, err, want)
		}
	}
}
