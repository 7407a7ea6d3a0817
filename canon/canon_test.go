package canon_test

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/kedge-acdp/kedge/canon"
)

var algorithms = []canon.Algorithm{canon.RFC8785, canon.CesteralV1}

func parse(t testing.TB, text string) canon.Value {
	t.Helper()
	v, err := canon.Parse([]byte(text))
	if err != nil {
		t.Fatalf("Parse(%.80q): %v", text, err)
	}
	return v
}

// golden gives each input's RFC 8785 form, and its cesteral-c14n-v1 form if that differs.
var golden = []struct{ input, rfc8785, cesteral string }{
	{`[0.0000025,2.5e-7,3e20,3e21,-0.0,7.0,1.50E2]`, `[0.0000025,2.5e-7,300000000000000000000,3e+21,0,7,150]`, ""},
	{`[0.000001,0.0000001,-0.0000009,-0,-0.5,0e9,123456789012345.0]`, `[0.000001,1e-7,-9e-7,0,-0.5,0,123456789012345]`, ""},
	{`1424953923781206.25`, `1424953923781206.2`, ""},
	{`[1e-400,5e-324,1.7976931348623157e308,1E+10,1e-10]`, `[0,5e-324,1.7976931348623157e+308,10000000000,1e-10]`, ""},
	{`{"ns":1790000000123456789}`, `{"ns":1790000000123456800}`, ""},
	{`[9007199254740993,0.30000000000000004,9.999999999999999999]`, `[9007199254740992,0.30000000000000004,10]`, ""},
	{"0." + strings.Repeat("0", 200_000) + "25e200001", `2.5`, ""},
	{"9007199254740993" + strings.Repeat("0", 900) + "e-900", `9007199254740992`, ""},
	{"9007199254740993." + strings.Repeat("0", 900) + "1", `9007199254740994`, ""},
	{`[0e99999999999999999999999,1e-99999999999999999999999]`, `[0,0]`, ""},
	{`{"\uff5e":1,"\ud83c\udf0d":2}`, `{"🌍":2,"～":1}`, ""},
	{`{"long name ～":1,"long name 🌍":2,"long name é":3}`, `{"long name é":3,"long name 🌍":2,"long name ～":1}`, ""},
	{`{"b":0,"10":0,"\t":0,"9":0,"B":0}`, `{"\t":0,"10":0,"9":0,"B":0,"b":0}`, `{"9":0,"10":0,"\t":0,"B":0,"b":0}`},
	{`[{"":0,"01":0,"4294967294":0,"4294967295":0,"7":0}]`, `[{"":0,"01":0,"4294967294":0,"4294967295":0,"7":0}]`, `[{"7":0,"4294967294":0,"":0,"01":0,"4294967295":0}]`},
	{`{"-":0,"\u0032\u0030":0}`, `{"-":0,"20":0}`, `{"20":0,"-":0}`},
	{`{"a\u0000":1,"a":2,"a\u0000\u0000":3}`, `{"a":2,"a\u0000":1,"a\u0000\u0000":3}`, ""},
	{`"R&D <q3>\u2028"`, "\"R&D <q3>\u2028\"", ""},
	{`"\/\u0022\u005C\u000A\u001F\u007f\b\\u0041"`, "\"/\\\"\\\\\\n\\u001f\x7f\\b\\\\u0041\"", ""},
	{`{"title":"one","Title":"two"}`, `{"Title":"two","title":"one"}`, ""},
	{`"2026-03-01T09:00:00.250Z"`, `"2026-03-01T09:00:00.250Z"`, ""},
	{" {\r\n\t\"a\" : [ ] ,\"b\":{ }, \"c\":[ true,null ]}\n", `{"a":[],"b":{},"c":[true,null]}`, ""},
}

func TestGolden(t *testing.T) {
	for _, test := range golden {
		for _, alg := range algorithms {
			want := test.rfc8785
			if alg == canon.CesteralV1 && test.cesteral != "" {
				want = test.cesteral
			}
			if got, err := canon.Canonicalize([]byte(test.input), alg); string(got) != want {
				t.Errorf("%s of %.80s = %s, %v; want %s", alg, test.input, got, err, want)
			}
		}
		if got := parse(t, test.input).OrderSensitive(); got != (test.cesteral != "") {
			t.Errorf("OrderSensitive(%.80s) = %v", test.input, got)
		}
	}
}

var refused = []struct {
	input        string
	line, column int
	path, reason string
}{
	{``, 1, 1, "$", "ends early"},
	{"\ufeff{}", 1, 1, "$", "byte order mark"},
	{"\xff\xfe{\x00}\x00", 1, 1, "$", "invalid UTF-8"},
	{"\"c\xe9\"", 1, 3, "$", "invalid UTF-8"},
	{"\"\xed\xa0\x80\"", 1, 2, "$", "invalid UTF-8"},
	{"{\"a\":tru,\"b\":\"\xe9\"}", 1, 15, "$", "invalid UTF-8"},
	{`{"v":1,"\u0076":2}`, 1, 8, "$.v", "duplicate"},
	{"{\n \"é\": [1, {\"a b\": tru}]}", 2, 19, `$["é"][1]["a b"]`, "expected a value"},
	{`{"a":[1,]}`, 1, 9, "$.a[1]", "trailing comma"},
	{"// note\n{}", 1, 1, "$", "no comments"},
	{"```json", 1, 1, "$", "Markdown"},
	{`{"a":1,}`, 1, 8, "$", "member name"},
	{`{"a" 1}`, 1, 6, "$.a", "':'"},
	{`{"a":1 "b":2}`, 1, 8, "$", "',' or '}'"},
	{`{"a":"b`, 1, 8, "$.a", "closing quote"},
	{`{} {}`, 1, 4, "$", "more text"},
	{`[01]`, 1, 2, "$[0]", "leading zero"},
	{`-`, 1, 2, "$", "digit"},
	{`1.`, 1, 3, "$", "digit"},
	{`1e+`, 1, 4, "$", "exponent"},
	{`NaN`, 1, 1, "$", "no NaN"},
	{"\"a\nb\"", 1, 3, "$", "control character"},
	{`"\x41"`, 1, 2, "$", "invalid escape"},
	{`"\u12g4"`, 1, 2, "$", "hexadecimal"},
	{`{"z":0,"a":[2e308]}`, 1, 13, "$.a[0]", "too large"},
	{`{"k":"cut\ud83c"}`, 1, 6, "$.k", "surrogate"},
	{`"\udf0d\ud83c"`, 1, 1, "$", "surrogate"},
	{`{"\ud83c":1}`, 1, 2, `$["\xed\xa0\xbc"]`, "surrogate"},
	{strings.Repeat("[", 20_000), 1, 1001, "$" + strings.Repeat("[0]", 67) + "...", "limit of 1000 levels"},
}

func TestRefusalsGivePlaceAndReason(t *testing.T) {
	for _, test := range refused {
		got, err := canon.AppendCanonical([]byte("kept"), []byte(test.input), canon.RFC8785)
		e, ok := errors.AsType[*canon.Error](err)
		if !ok || e.Line != test.line || e.Column != test.column || e.Path != test.path || !strings.Contains(e.Reason, test.reason) {
			t.Errorf("%.40q: got %v; want %d:%d at %s: %s", test.input, err, test.line, test.column, test.path, test.reason)
		}
		if string(got) != "kept" {
			t.Errorf("%.40q: dst became %q", test.input, got)
		}
	}
}

func TestCesteralKeepsLoneSurrogates(t *testing.T) {
	got, err := canon.Canonicalize([]byte(`{"\uDF0D\uD83C":"cut\uD83C","\ue000":0,"\ud83c\udf0d":1}`), canon.CesteralV1)
	if want := "{\"🌍\":1,\"\\udf0d\\ud83c\":\"cut\\ud83c\",\"\ue000\":0}"; string(got) != want {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}
}

func TestUnknownAlgorithm(t *testing.T) {
	for _, name := range []canon.Algorithm{"", "RFC8785", "jcs"} {
		if _, err := canon.Canonicalize([]byte(`1`), name); err == nil {
			t.Errorf("algorithm %q was accepted", name)
		}
	}
}

func TestFilteredMembersMayHoldBadValues(t *testing.T) {
	v := parse(t, `{"b":{"skip":1.0},"skip":[1e400,"\ud800"],"10":1,"9":2}`)
	keep := func(name string) bool { return name != "skip" && name != "10" }
	const want = `{"9":2,"b":{"skip":1}}`
	for _, alg := range algorithms {
		if got, err := v.AppendFiltered(nil, alg, keep); string(got) != want {
			t.Errorf("AppendFiltered(%s) = %s, %v", alg, got, err)
		}
		if got, err := v.Sum(alg, keep); got != sha256.Sum256([]byte(want)) {
			t.Errorf("Sum(%s) = %x, %v", alg, got, err)
		}
		if _, err := v.Sum(alg, nil); err == nil {
			t.Errorf("Sum(%s) accepted 1e400", alg)
		}
	}
	if got := string(v.Filter(keep).Raw()); got != `{"b":{"skip":1.0},"9":2}` {
		t.Errorf("Filter = %s", got)
	}
}

func TestDeepestNesting(t *testing.T) {
	open, end := strings.Repeat(`{"b":0,"a":[`, canon.MaxDepth/2), strings.Repeat("]}", canon.MaxDepth/2)
	want := strings.Repeat(`{"a":[`, canon.MaxDepth/2) + strings.Repeat(`],"b":0}`, canon.MaxDepth/2)
	if got, err := canon.Canonicalize([]byte(open+end), canon.RFC8785); string(got) != want {
		t.Errorf("at the limit: %v", err)
	}
	if _, err := canon.Parse([]byte(open + "[]" + end)); err == nil {
		t.Error("one level past the limit was accepted")
	}
}

// wideObject has more members than a pooled parser holds, out of order.
func wideObject(members int) []byte {
	text := []byte("{")
	for i := range members {
		text = fmt.Appendf(text, `"%s%d":"a,\"[b",`, []string{"", "shared prefix "}[i%2], i*7919%members)
	}
	return append(text[:len(text)-1], '}')
}

func TestWideObject(t *testing.T) {
	text := wideObject(35_000)
	checkAgainstReference(t, text)
	_, err := canon.Parse(append(text[:len(text)-1], `,"0":1}`...))
	if err == nil || !strings.Contains(err.Error(), "duplicate") {
		t.Errorf("a distant duplicate gave %v", err)
	}
}

func TestManyNamesWithOneStart(t *testing.T) {
	for _, start := range []string{"", "eight...", `\u0065ight...`, "seven..é", strings.Repeat("long ", 20)} {
		text := "{"
		for i := range 100 {
			text += fmt.Sprintf(`"%s%s":0,"%[1]s%[3]c":0,`, start, strings.Repeat(`\u0000`, i*37%100), []rune{'🌍', '～', 'é'}[i%3]+rune(i))
		}
		checkAgainstReference(t, []byte(text+`"z":0}`))
		checkAgainstReference(t, []byte(text+`"`+start+`":0}`)) // a duplicate
	}
}
