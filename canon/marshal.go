package canon

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"strconv"
	"unicode/utf8"
)

// Raw is text that is already canonical. [Marshal] copies it without a check.
type Raw []byte

// Extended is an object for [Marshal]: the members of Base, with those of With added
// or put in their place. A missing Value in With leaves its member out.
type Extended struct {
	Base Value
	With map[string]any
}

// Marshal returns the RFC 8785 form of a Go value: nil, a boolean, a string, a
// number, a [Value], a [Raw], an [Extended], or a pointer to, slice of or string-keyed
// map of those. A struct, a [json.RawMessage] and a [json.Number] are written as package
// json writes them, and must pass [Value.CheckExact].
//
// A nil slice is [] and a nil map is {}. A missing Value or an empty Raw is null,
// except that a map's member that is a missing Value is left out. Other byte
// slices, integers past ±2^53, NaN, infinities and invalid UTF-8 are errors.
func Marshal(x any) ([]byte, error) {
	buffer := buffers.Get().(*buffer)
	defer buffer.release()
	var m marshaler
	if buffer.text = m.value(buffer.text, x); m.err != nil {
		return nil, m.err
	}
	return bytes.Clone(buffer.text), nil
}

// From returns a Go value as a Value, by [Marshal] and [Parse].
func From(x any) (Value, error) {
	text, err := Marshal(x)
	if err != nil {
		return Value{}, err
	}
	return Parse(text)
}

// A marshaler writes Go values, and nothing more after its first error.
type marshaler struct {
	depth int
	err   error
}

func (m *marshaler) value(dst []byte, x any) []byte {
	if m.err != nil {
		return dst
	}
	switch x := x.(type) {
	case nil:
		return append(dst, "null"...)
	case string:
		return m.string(dst, x)
	case Raw:
		if len(x) == 0 {
			return m.value(dst, nil)
		}
		return append(dst, x...)
	case Value:
		if !x.Exists() {
			return m.value(dst, nil)
		}
		dst, m.err = x.Append(dst, RFC8785)
		return dst
	case map[string]any:
		return m.extended(dst, Extended{With: x})
	case Extended:
		return m.extended(dst, x)
	case json.RawMessage, json.Number:
		return m.encoded(dst, x)
	case []any:
		return m.array(dst, len(x), func(dst []byte, i int) []byte { return m.value(dst, x[i]) })
	case []string:
		return m.array(dst, len(x), func(dst []byte, i int) []byte { return m.string(dst, x[i]) })
	}
	return m.reflected(dst, reflect.ValueOf(x))
}

func (m *marshaler) reflected(dst []byte, x reflect.Value) []byte {
	switch kind := x.Kind(); {
	case kind == reflect.Bool:
		return strconv.AppendBool(dst, x.Bool())
	case kind == reflect.String:
		return m.string(dst, x.String())
	case x.CanInt() && -maxExactInt <= x.Int() && x.Int() <= maxExactInt:
		return strconv.AppendInt(dst, x.Int(), 10)
	case x.CanUint() && x.Uint() <= maxExactInt:
		return strconv.AppendUint(dst, x.Uint(), 10)
	case x.CanInt() || x.CanUint():
		m.err = fmt.Errorf("the integer %d is past ±2^53: write it as a string", x.Interface())
	case x.CanFloat() && !math.IsNaN(x.Float()) && !math.IsInf(x.Float(), 0):
		return appendFloat(dst, x.Float())
	case x.CanFloat():
		m.err = fmt.Errorf("JSON has no number %v", x.Float())
	case kind == reflect.Pointer && x.IsNil():
		return m.value(dst, nil)
	case kind == reflect.Pointer:
		m.enter()
		dst = m.value(dst, x.Elem().Interface())
		m.depth--
	case (kind == reflect.Slice || kind == reflect.Array) && x.Type().Elem().Kind() != reflect.Uint8:
		return m.array(dst, x.Len(), func(dst []byte, i int) []byte { return m.value(dst, x.Index(i).Interface()) })
	case kind == reflect.Map && x.Type().Key().Kind() == reflect.String:
		members := make([]member, 0, x.Len())
		for name, value := range x.Seq2() {
			members = append(members, member{name.String(), value.Interface()})
		}
		return m.object(dst, Value{}, members)
	case kind == reflect.Struct:
		// Through a pointer, package json finds methods on either receiver.
		pointer := reflect.New(x.Type())
		pointer.Elem().Set(x)
		return m.encoded(dst, pointer.Interface())
	default:
		m.err = fmt.Errorf("a Go %s has no canonical form: encode it as JSON text and parse that", x.Type())
	}
	return dst
}

func (m *marshaler) encoded(dst []byte, x any) []byte {
	text, err := json.Marshal(x)
	if err != nil {
		m.err = err
		return dst
	}
	v, err := Parse(text)
	m.err = cmp.Or(err, v.CheckExact())
	return m.value(dst, v)
}

func (m *marshaler) string(dst []byte, s string) []byte {
	if !utf8.ValidString(s) {
		m.err = errors.New("a string is not valid UTF-8")
	}
	return AppendString(dst, s)
}

// enter goes one level down. The limit also ends a value that contains itself.
func (m *marshaler) enter() {
	if m.depth++; m.depth > MaxDepth {
		m.err = errors.New(tooDeep)
	}
}

func (m *marshaler) array(dst []byte, length int, element func(dst []byte, i int) []byte) []byte {
	m.enter()
	dst = append(dst, '[')
	for i := range length {
		dst = append(element(dst, i), ',')
	}
	m.depth--
	return closeWith(dst, ']')
}

type member struct {
	name  string
	value any
}

func (m *marshaler) extended(dst []byte, x Extended) []byte {
	var room [16]member
	members := room[:0]
	for name, value := range x.With {
		members = append(members, member{name, value})
	}
	return m.object(dst, x.Base, members)
}

// object merges members with those of base, which are already linked in order.
func (m *marshaler) object(dst []byte, base Value, members []member) []byte {
	m.enter()
	slices.SortFunc(members, func(a, b member) int { return CompareNames(a.name, b.name) })
	dst = append(dst, '{')
	if base.Kind() == Object {
		w := newWriter(base, RFC8785)
		for at := w.firstSorted(base.at); at != 0; at = w.nodes[at].link {
			name, replaced := w.decoded(at), false
			for ; len(members) > 0 && CompareNames(members[0].name, name) <= 0; members = members[1:] {
				dst, replaced = m.member(dst, members[0]), members[0].name == name
			}
			if !replaced {
				dst = w.member(dst, at)
			}
		}
		m.err = cmp.Or(m.err, w.err())
	}
	for _, member := range members {
		dst = m.member(dst, member)
	}
	m.depth--
	return closeWith(dst, '}')
}

func (m *marshaler) member(dst []byte, x member) []byte {
	if v, ok := x.value.(Value); ok && !v.Exists() {
		return dst
	}
	dst = append(m.string(dst, x.name), ':')
	return append(m.value(dst, x.value), ',')
}
