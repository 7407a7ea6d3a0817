// Package strictjson reads settings from JSON with comments, where a setting that went
// unheard would weaken a check. Unlike encoding/json it takes no member in another
// case or twice, no null for a missing value, and nothing empty.
package strictjson

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/tailscale/hujson"

	"github.com/kedge-acdp/kedge/canon"
)

// maxBrackets keeps the recursion of the parser for comments far from the stack's limit.
const maxBrackets = 100_000

// A Value is part of a document. One that is missing or wrong reads as zero, and Err has
// the document's first problem.
type Value struct {
	json    canon.Value
	path    string
	problem *error
}

// Parse reads a document, which may have comments and trailing commas.
func Parse(text []byte) Value {
	json, err := parse(text)
	return Value{json: json, problem: &err}
}

func parse(text []byte) (canon.Value, error) {
	if strings.Count(string(text), "[")+strings.Count(string(text), "{") > maxBrackets {
		return canon.Value{}, fmt.Errorf("the file has more than %d lists and objects", maxBrackets)
	}
	// A lone carriage return would show as a new line and still be part of a comment.
	lines := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text))
	standard, err := hujson.Standardize([]byte(lines + "\n"))
	if err != nil {
		return canon.Value{}, errors.New(strings.TrimPrefix(err.Error(), "hujson: "))
	}
	json, err := canon.Parse(standard)
	if err != nil {
		return canon.Value{}, err
	}
	return json, json.CheckExact()
}

// Err returns the first problem in the whole document.
func (v Value) Err() error { return *v.problem }

// Refuse files a problem, which is worded to follow the value's path.
func (v Value) Refuse(format string, args ...any) {
	*v.problem = cmp.Or(*v.problem, fmt.Errorf("%s %s", cmp.Or(v.path, "the file"), fmt.Sprintf(format, args...)))
}

// Exists reports whether the document has the value.
func (v Value) Exists() bool { return v.json.Exists() }

// JSON returns the value as it is.
func (v Value) JSON() canon.Value { return v.json }

func (v Value) is(kind canon.Kind, what string) bool {
	if v.Exists() && v.json.Kind() != kind {
		v.Refuse("must be %s", what)
	}
	return v.Exists() && v.json.Kind() == kind
}

// Allow refuses any other member of an object.
func (v Value) Allow(names ...string) {
	if !v.is(canon.Object, "an object") {
		return
	}
	for name := range v.json.Members() {
		if !slices.Contains(names, name) {
			v.Refuse("has the unknown member %q; the known ones are %s", name, strings.Join(names, ", "))
		}
	}
}

// Optional returns a member of an object, which may be missing.
func (v Value) Optional(name string) Value {
	return Value{v.json.Get(name), strings.TrimPrefix(v.path+"."+name, "."), v.problem}
}

// Member returns a member that an object must have.
func (v Value) Member(name string) Value {
	member := v.Optional(name)
	if !member.Exists() {
		member.Refuse("is missing")
	}
	return member
}

// Members yields the members of an object that is not empty.
func (v Value) Members() iter.Seq2[string, Value] {
	return func(yield func(string, Value) bool) {
		if !v.is(canon.Object, "an object") {
			return
		}
		v.refuseIf(v.json.Len() == 0)
		for name, member := range v.json.Members() {
			if !yield(name, Value{member, v.path + "." + name, v.problem}) {
				return
			}
		}
	}
}

// Items returns the items of a list that is not empty.
func (v Value) Items() (items []Value) {
	if !v.is(canon.Array, "a list") {
		return nil
	}
	v.refuseIf(v.json.Len() == 0)
	for i, item := range v.json.Elements() {
		items = append(items, Value{item, fmt.Sprintf("%s[%d]", v.path, i), v.problem})
	}
	return items
}

// Text returns a string that is not empty.
func (v Value) Text() string {
	if !v.is(canon.String, "a string") {
		return ""
	}
	v.refuseIf(v.json.Text() == "")
	return v.json.Text()
}

func (v Value) refuseIf(isEmpty bool) {
	if isEmpty {
		v.Refuse("is empty")
	}
}

// Bool returns true or false.
func (v Value) Bool() bool { return v.is(canon.Bool, "true or false") && v.json.Bool() }

// Count returns a whole number from 1.
func (v Value) Count() int64 {
	n, isWhole := v.json.Int()
	if v.Exists() && (!isWhole || n < 1) {
		v.Refuse("must be a whole number from 1")
		return 0
	}
	return n
}
