package canon_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/kedge-acdp/kedge/canon"
)

func addSeeds(f *testing.F) {
	for _, test := range golden {
		if len(test.input) < 1000 {
			f.Add([]byte(test.input))
		}
	}
	for _, test := range refused {
		f.Add([]byte(test.input[:min(len(test.input), 100)]))
	}
	f.Add(wideObject(40))
	f.Add([]byte(`{"z": [ ], "b\n": [1, { }, {"9": null, "10": "é"}], "same prefix 2": {"y": true}, "same prefix 1": 0.5}`))
}

func checkAgainstReference(t *testing.T, text []byte) {
	t.Helper()
	for _, alg := range algorithms {
		want, ok := referenceForm(text, alg)
		got, err := canon.Canonicalize(text, alg)
		if ok != (err == nil) || ok && string(got) != want {
			t.Fatalf("%s of %.200q = %.200q, %v; the reference gives %.200q, %v", alg, text, got, err, want, ok)
		}
		if e, placed := errors.AsType[*canon.Error](err); !ok && (!placed || e.Line < 1 || e.Column < 1 || e.Path[0] != '$') {
			t.Fatalf("%.200q: an error without a place: %v", text, err)
		}
		if again, err := canon.Canonicalize(got, alg); ok && !bytes.Equal(again, got) {
			t.Fatalf("%s of the canonical %.200q = %.200q, %v", alg, got, again, err)
		}
	}
}

// Strings are read eight bytes at a time, so each place in a word is a case.
func TestEveryByteAtEveryPlaceInAString(t *testing.T) {
	for _, form := range []string{`{"%s":0,"padding":0}`, `{"a":"%s","padding":0}`, `["é\n%s"]`, `{"%s":0}`} {
		for place := range 18 {
			for c := range 256 {
				checkAgainstReference(t, fmt.Appendf(nil, form, append(bytes.Repeat([]byte("x"), place), byte(c))))
			}
		}
	}
}

func FuzzCanonicalize(f *testing.F) {
	addSeeds(f)
	f.Fuzz(checkAgainstReference)
}

// FuzzValue rebuilds a document through the accessors and Marshal.
func FuzzValue(f *testing.F) {
	addSeeds(f)
	f.Fuzz(func(t *testing.T, text []byte) {
		v, err := canon.Parse(text)
		if err != nil {
			return
		}
		want, wantErr := v.Append(nil, canon.RFC8785)
		got, err := canon.Marshal(rebuild(t, v))
		if !bytes.Equal(got, want) || (err == nil) != (wantErr == nil) {
			t.Fatalf("%q rebuilt is %q, %v; want %q, %v", text, got, err, want, wantErr)
		}
		checkCanonical(t, v, want)
		if cesteral, _ := v.Append(nil, canon.CesteralV1); err == nil && v.OrderSensitive() == bytes.Equal(cesteral, want) {
			t.Fatalf("OrderSensitive(%q) = %v", text, v.OrderSensitive())
		}
	})
}

// checkCanonical takes a nil want for text that has no canonical form.
func checkCanonical(t *testing.T, v canon.Value, want []byte) {
	text := v.Raw()
	got, err := v.Canonical()
	if !bytes.Equal(got.Raw(), want) || (err == nil) != (want != nil) {
		t.Fatalf("Canonical(%q) = %q, %v; want %q", text, got.Raw(), err, want)
	}
	if plain, _ := canon.Parse(want); !reflect.DeepEqual(got, plain) {
		t.Fatalf("Canonical(%q) has other nodes than Parse of its result", text)
	}
}

func rebuild(t *testing.T, v canon.Value) any {
	switch v.Kind() {
	case canon.Object:
		members := make(map[string]any)
		for name, member := range v.Members() {
			if v.Get(name) != member {
				t.Fatalf("Get(%q) and Members disagree", name)
			}
			members[name] = rebuild(t, member)
		}
		return members
	case canon.Array:
		elements := make([]any, v.Len())
		for i, element := range v.Elements() {
			if v.Index(i) != element {
				t.Fatalf("Index(%d) and Elements disagree", i)
			}
			elements[i] = rebuild(t, element)
		}
		return elements
	case canon.String:
		return v.Text()
	case canon.Bool:
		return v.Bool()
	}
	if number, ok := v.Float(); ok {
		return number
	}
	return v
}

// isPrinted reports whether %g gives a number's value at some precision up to 17.
func isPrinted(number string, written *big.Rat) bool {
	if written.IsInt() && !strings.ContainsAny(number, "eE") {
		return false
	}
	nearest, _ := written.Float64()
	for precision := 1; precision <= 17; precision++ {
		if printed, _ := new(big.Rat).SetString(fmt.Sprintf("%.*g", precision, nearest)); printed.Cmp(written) == 0 {
			return true
		}
	}
	return false
}

// FuzzNumber holds CheckExact and Int equal to exact arithmetic.
func FuzzNumber(f *testing.F) {
	for _, seed := range []string{"0.1", "-1.50E2", "1e-400", "9007199254740993", "100e-2", "1790000000123456800", "0.10000000000000001", "36028797018963968"} {
		f.Add(seed)
	}
	smallNumber := regexp.MustCompile(`^-?[0-9.]+([eE][-+]?[0-9]{1,3})?$`)
	f.Fuzz(func(t *testing.T, number string) {
		if !smallNumber.MatchString(number) || !json.Valid([]byte(number)) {
			return
		}
		v := parse(t, number)
		written, _ := new(big.Rat).SetString(number)
		text, _ := v.Append(nil, canon.RFC8785)
		canonical, finite := new(big.Rat).SetString(string(text))
		if exact := finite && (written.Cmp(canonical) == 0 || isPrinted(number, written)); exact != (v.CheckExact() == nil) {
			t.Fatalf("CheckExact(%s) = %v, with the canonical form %s", number, v.CheckExact(), text)
		}
		isInt := written.IsInt() && written.Num().CmpAbs(big.NewInt(1<<53)) <= 0
		if got, ok := v.Int(); ok != isInt || ok && got != written.Num().Int64() {
			t.Fatalf("Int(%s) = %d, %v", number, got, ok)
		}
	})
}

func FuzzAppendString(f *testing.F) {
	f.Add("plain")
	f.Add("a \"long\" one\\\x00\x1f\x7f\u2028é\n🌍")
	f.Add("caf\xe9")
	f.Fuzz(func(t *testing.T, s string) {
		text := canon.AppendString(nil, s)
		v, err := canon.Parse(text)
		if utf8.ValidString(s) != (err == nil) {
			t.Fatalf("Parse(%q): %v", text, err)
		}
		if want, _ := referenceForm(text, canon.RFC8785); err == nil && (v.Text() != s || string(text) != want) {
			t.Fatalf("AppendString(%q) = %q", s, text)
		}
	})
}
