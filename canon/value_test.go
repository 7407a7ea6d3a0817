package canon_test

import (
	"encoding/json"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/kedge-acdp/kedge/canon"
)

func TestWrongKindsGiveZeroValues(t *testing.T) {
	values := []canon.Value{{}}
	for _, v := range parse(t, `[null,false,0.5,"",[],{}]`).Elements() {
		values = append(values, v)
	}
	for i, v := range values {
		if v.Kind() != canon.Kind(i) || v.Exists() != (i > 0) {
			t.Errorf("%s has the kind %s", v.Raw(), v.Kind())
		}
		_, isInt := v.Int()
		_, isFloat := v.Float()
		if v.Get("").Exists() || v.Index(0).Exists() || v.Index(-1).Exists() || v.Len() != 0 || v.Text() != "" || v.Bool() ||
			isInt || isFloat != (v.Kind() == canon.Number) || v.CheckExact() != nil || v.OrderSensitive() || v.Filter(nil) != v {
			t.Errorf("a %s gave more than it holds", v.Kind())
		}
		for range v.Members() {
			t.Errorf("a %s has a member", v.Kind())
		}
		for range v.Elements() {
			t.Errorf("a %s has an element", v.Kind())
		}
		if _, err := v.Sum(canon.RFC8785, nil); (err == nil) != v.Exists() {
			t.Errorf("Sum of a %s: %v", v.Kind(), err)
		}
	}
}

func TestValuesKeepTheirText(t *testing.T) {
	const text = ` {"z": [1.0, {"b": 2}], "\u0061": "x\ny", "A": null} `
	v := parse(t, text)
	var names []string
	for name := range v.Members() {
		names = append(names, name)
	}
	if !slices.Equal(names, []string{"z", "a", "A"}) || v.Get("a").Text() != "x\ny" {
		t.Errorf("names %q, a = %q", names, v.Get("a").Text())
	}
	if start, end := v.Get("z").Span(); text[start:end] != `[1.0, {"b": 2}]` {
		t.Errorf("the span of z is %q", text[start:end])
	}
	_ = append(v.Get("z").Raw(), "overwrite"...)
	got, err := json.Marshal([]canon.Value{v, v.Get("absent")})
	if want := `[{"z":[1.0,{"b":2}],"\u0061":"x\ny","A":null},null]`; string(got) != want {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}
}

func TestCheckExact(t *testing.T) {
	for number, exact := range map[string]bool{
		"0.1": true, "1.50E2": true, "-0.0": true, "1e308": true, "1790000000123456800": true, "9007199254740992": true,
		"1790000000123456789": false, "1e-400": false, "1e400": false, "9007199254740993": false,
		"0.10000000000000001": true, "-0.29999999999999999": true, "9.9999999999999992e+22": true, "4.9E-324": true, "0.07000000000000001": true,
		"0.10000000000000002": true, "0.10000000000000004": false, "0.100000000000000006": false, "1.000000000000000001": false,
		"36028797018963968": false, "36028797018963968.0": false, "9007199254740993.0": false, "9.007199254740993e15": false,
	} {
		v := parse(t, `{"before":1e999,"in":{"9007199254740993":["9007199254740993",`+number+`]},"after":1e999}`)
		if err := v.Get("in").CheckExact(); exact != (err == nil) {
			t.Errorf("%s: %v", number, err)
		}
	}
}

type colour string

func TestMarshal(t *testing.T) {
	seven := uint8(7)
	got, err := canon.Marshal(map[string]any{
		"～": nil, "🌍": true, "absent": canon.Value{}, "raw": canon.Raw(`{"a":1}`),
		"numbers": []any{-1 << 53, uint64(1 << 53), math.Copysign(0, -1), 2.5e-7, &seven, (*int)(nil)},
		"named":   map[colour][]colour{"b": nil, "a": {"<red>"}},
		"values":  []canon.Value{parse(t, `{"b": 1.0, "a": 2}`), {}},
	})
	want := `{"named":{"a":["<red>"],"b":[]},"numbers":[-9007199254740992,9007199254740992,0,2.5e-7,7,null],` +
		`"raw":{"a":1},"values":[{"a":2,"b":1},null],"🌍":true,"～":null}`
	if string(got) != want {
		t.Errorf("got %s, %v\nwant %s", got, err, want)
	}
}

func TestMarshalRefuses(t *testing.T) {
	cycle := map[string]any{}
	cycle["a"], cycle["b"] = cycle, cycle
	var pointer any
	pointer = &pointer
	for _, test := range []struct {
		value  any
		reason string
	}{
		{int64(1<<53 + 1), "2^53"},
		{uint64(math.MaxUint64), "2^53"},
		{math.NaN(), "NaN"},
		{[]float64{math.Inf(1)}, "Inf"},
		{"caf\xe9", "UTF-8"},
		{map[string]any{"caf\xe9": parse(t, "1")}, "UTF-8"},
		{[]any{parse(t, "1e400"), parse(t, "1")}, "too large"},
		{[]byte("{}"), "[]uint8"},
		{json.Number("9007199254740993"), "as a string"},
		{json.RawMessage(`{"a":1,"a":2}`), "duplicate"},
		{struct{ ID uint64 }{1<<53 + 1}, "as a string"},
		{struct{ Done chan int }{}, "chan"},
		{map[int]int{}, "map[int]int"},
		{cycle, "1000 levels"},
		{pointer, "1000 levels"},
	} {
		if _, err := canon.From(test.value); err == nil || !strings.Contains(err.Error(), test.reason) {
			t.Errorf("%T: got %v, want an error about %s", test.value, err, test.reason)
		}
	}
}

func TestDepth(t *testing.T) {
	for text, want := range map[string]int{`1`: 0, `[]`: 0, `{}`: 0, `[[]]`: 1, `{"a":1}`: 1, `{"a":[1],"b":2}`: 2, `[1,{"a":{},"b":[[0]]},[2]]`: 4} {
		if got := parse(t, text).Depth(); got != want {
			t.Errorf("the depth of %s is %d, want %d", text, got, want)
		}
	}
}

func TestExtended(t *testing.T) {
	type with = map[string]any
	for _, c := range []struct {
		base string
		with with
		want string
	}{
		{`{"d": 1.0, "b": {"y":1,"x":2}}`, nil, `{"b":{"x":2,"y":1},"d":1}`},
		{`{"d":1,"b":2}`, with{"a": 0, "c": 0, "e": 0}, `{"a":0,"b":2,"c":0,"d":1,"e":0}`},
		{`{"d":1,"\u0062":2,"c":1e999}`, with{"a": 0, "b": nil, "c": canon.Value{}, "e": canon.Value{}}, `{"a":0,"b":null,"d":1}`},
		{`{"～":1}`, with{"🌍": 2}, `{"🌍":2,"～":1}`},
		{`[1]`, with{"a": 0}, `{"a":0}`},
		{`{"c":1e999}`, with{"d": 0}, ``},
	} {
		got, err := canon.Marshal(canon.Extended{Base: parse(t, c.base), With: c.with})
		if string(got) != c.want || (err == nil) != (c.want != "") {
			t.Errorf("%s with %v = %s, %v; want %s", c.base, c.with, got, err, c.want)
		}
	}
}

func TestNestsDeeperThan(t *testing.T) {
	for text, levels := range map[string]int{`"[[[]]]"`: 0, `[]`: 1, `[[[]]]`: 3, `[1, {"a": {}}, [2]]`: 3, `{"a": 1, "b": [[0]]}`: 3} {
		if v := parse(t, text); v.NestsDeeperThan(levels) || levels > 0 && !v.NestsDeeperThan(levels-1) {
			t.Errorf("%s should nest exactly %d levels", text, levels)
		}
	}
}
