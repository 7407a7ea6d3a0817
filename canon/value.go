package canon

import (
	"bytes"
	"iter"
)

// A Kind is the type of a JSON value.
type Kind uint8

// The kinds. Missing is that of a member or an element that is not there.
const (
	Missing Kind = iota
	Null
	Bool
	Number
	String
	Array
	Object
)

// String returns the kind's name in lower case, such as "object".
func (k Kind) String() string {
	if k > Object {
		return "invalid"
	}
	return [...]string{"missing", "null", "boolean", "number", "string", "array", "object"}[k]
}

// A Value is a part of a parsed document. It is small, immutable and safe for
// concurrent use, and it keeps the whole document in memory.
//
// The zero Value is [Missing]. Every method is safe on it and on the wrong kind, so
// look-ups can be chained: v.Get("tools").Index(0).Get("name").Text().
type Value struct {
	doc *document
	at  uint32
}

func (v Value) node() *node { return &v.doc.nodes[v.at] }

var kindByFirstByte = [256]Kind{
	'n': Null, 't': Bool, 'f': Bool, '"': String, '[': Array, '{': Object, '-': Number,
	'0': Number, Number, Number, Number, Number, Number, Number, Number, Number, Number,
}

// Kind returns the type of v.
func (v Value) Kind() Kind {
	if v.doc == nil {
		return Missing
	}
	return kindByFirstByte[v.doc.text[v.node().start]]
}

// Exists reports whether v is there at all. A null exists.
func (v Value) Exists() bool { return v.doc != nil }

// Get returns the member of an object with exactly this name. It scans the
// members: to read many of a large object's, use [Value.Members].
func (v Value) Get(name string) Value {
	if v.Kind() != Object {
		return Value{}
	}
	nodes := v.doc.nodes[:v.node().link]
	for at := uint(v.at) + 1; at+1 < uint(len(nodes)); at = uint(nodes[at+1].link) {
		switch n := &nodes[at]; {
		case n.has(escaped):
			if v.doc.decoded(uint32(at)) != name {
				continue
			}
		case int(n.end-n.start) != len(name)+2 || string(v.doc.text[n.start+1:n.end-1]) != name:
			continue
		}
		return Value{v.doc, uint32(at + 1)}
	}
	return Value{}
}

// Index returns element i of an array. It may scan the elements before it: to read
// them all, use [Value.Elements].
func (v Value) Index(i int) Value {
	if v.Kind() != Array || i < 0 || i >= v.Len() {
		return Value{}
	}
	at := v.at + 1
	if flat := v.node().link-at == v.node().count(); flat {
		return Value{v.doc, at + uint32(i)}
	}
	for range i {
		at = v.doc.nodes[at].link
	}
	return Value{v.doc, at}
}

// Len returns the number of an array's elements or an object's members, else 0.
func (v Value) Len() int {
	if v.doc == nil {
		return 0
	}
	return int(v.node().count())
}

// Depth returns how many steps lead from v to its deepest part: 0 for a number or
// an empty array, and 2 for {"a":[1]}.
func (v Value) Depth() int {
	if v.Len() == 0 {
		return 0
	}
	step := uint32(0)
	if v.Kind() == Object {
		step = 1 // over the name
	}
	depth := 0
	for at, end := v.at+1+step, v.node().link; at < end; at = v.doc.nodes[at].link + step {
		if v.doc.nodes[at].link > at+1 {
			depth = max(depth, Value{v.doc, at}.Depth())
		}
	}
	return depth + 1
}

// NestsDeeperThan reports whether more than this many arrays and objects nest in v.
// As for [MaxDepth], and unlike in [Value.Depth], an empty one counts.
func (v Value) NestsDeeperThan(levels int) bool {
	if v.Kind() < Array || len(v.Raw()) < 2*(levels+1) { // a level takes two brackets
		return false
	}
	deeper := levels <= 0
	for _, member := range v.Members() {
		deeper = deeper || member.NestsDeeperThan(levels-1)
	}
	for _, element := range v.Elements() {
		deeper = deeper || element.NestsDeeperThan(levels-1)
	}
	return deeper
}

// Members yields an object's members in the order of the text. Names are decoded
// as by [Value.Text].
func (v Value) Members() iter.Seq2[string, Value] {
	return func(yield func(string, Value) bool) {
		if v.Kind() != Object {
			return
		}
		for at, end := v.at+1, v.node().link; at < end; at = v.doc.nodes[at+1].link {
			if !yield(v.doc.decoded(at), Value{v.doc, at + 1}) {
				return
			}
		}
	}
}

// Elements yields an array's elements.
func (v Value) Elements() iter.Seq2[int, Value] {
	return func(yield func(int, Value) bool) {
		if v.Kind() != Array {
			return
		}
		for i, at := 0, v.at+1; at < v.node().link; i, at = i+1, v.doc.nodes[at].link {
			if !yield(i, Value{v.doc, at}) {
				return
			}
		}
	}
}

// Text returns a string's contents, and "" for other kinds. Without escapes the
// result shares the parsed text's memory: clone it to keep it in a cache.
//
// A lone surrogate becomes three bytes that are not valid UTF-8, never U+FFFD, so
// that different strings stay different.
func (v Value) Text() string {
	if v.Kind() != String {
		return ""
	}
	return v.doc.decoded(v.at)
}

// Bool reports whether v is true.
func (v Value) Bool() bool { return v.doc != nil && v.doc.text[v.node().start] == 't' }

// Raw returns v's text as it was received, which must not be changed.
func (v Value) Raw() []byte {
	if v.doc == nil {
		return nil
	}
	return v.doc.raw(v.at)
}

// Span returns the offsets of [Value.Raw] in the parsed text.
func (v Value) Span() (start, end int) {
	if v.doc == nil {
		return 0, 0
	}
	return int(v.node().start), int(v.node().end)
}

// MarshalJSON returns a copy of [Value.Raw], or null for a missing value.
func (v Value) MarshalJSON() ([]byte, error) {
	if v.doc == nil {
		return []byte("null"), nil
	}
	return bytes.Clone(v.Raw()), nil
}

// Filter returns an object with only the members that keep accepts, each spelled as
// it was received. If it drops any, the result is a document of its own. Other
// kinds are returned unchanged.
func (v Value) Filter(keep func(name string) bool) Value {
	if v.Kind() != Object {
		return v
	}
	text, kept := append(make([]byte, 0, len(v.Raw())), '{'), 0
	for name, value := range v.Members() {
		if keep(name) {
			text = append(append(text, v.doc.raw(value.at-1)...), ':')
			text = append(append(text, value.Raw()...), ',')
			kept++
		}
	}
	if kept == v.Len() {
		return v
	}
	filtered, _ := Parse(closeWith(text, '}')) // parts of valid text are valid
	return filtered
}
