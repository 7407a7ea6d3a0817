package acdp

import (
	"errors"

	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/internal/borrow"
)

// object is a JSON object under construction.
type object = map[string]any

// parse reads text into a private copy in canonical form. Everything in this
// package reads such copies: what a caller sees is then what was hashed, not
// another spelling of it, and no caller's buffer can change it afterwards.
func parse(text []byte) (canon.Value, error) { return parseWith(text, canon.Value.Canonical) }

// parseWith is parse for a caller that also looks at the text as it was written.
func parseWith(text []byte, canonical func(written canon.Value) (canon.Value, error)) (value canon.Value, err error) {
	err = borrow.Parse(text, func(written canon.Value) (err error) {
		value, err = canonical(written)
		return err
	})
	if syntax, ok := errors.AsType[*canon.Error](err); ok {
		return canon.Value{}, Errorf(SchemaViolation, "bad JSON at line %d, column %d: %s", syntax.Line, syntax.Column, syntax.Reason)
	}
	return value, err
}

func parseAs(s shape, text []byte) (canon.Value, error) {
	value, err := parse(text)
	if err != nil {
		return canon.Value{}, err
	}
	return value, s.check(value)
}

// hashMembers hashes the members of a canonical value that keep selects, or all
// of it if keep is nil.
func hashMembers(value canon.Value, keep func(name string) bool) string {
	// Writing can only fail on text that parse would have refused.
	digest, _ := value.Sum(canon.RFC8785, keep)
	return FormatHash(digest)
}

func textsOf[T ~string](array canon.Value) []T {
	var texts []T
	for _, element := range array.Elements() {
		texts = append(texts, T(element.Text()))
	}
	return texts
}

func intOf(number canon.Value) int64 {
	n, _ := number.Int()
	return n
}

func elementsOf(array canon.Value) []canon.Value {
	elements := make([]canon.Value, array.Len())
	for i, element := range array.Elements() {
		elements[i] = element
	}
	return elements
}
