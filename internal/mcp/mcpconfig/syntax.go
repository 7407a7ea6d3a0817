package mcpconfig

import (
	"bytes"
	"encoding/json"
	"errors"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/tailscale/hujson"

	"github.com/kedge-acdp/kedge/canon"
)

type jsonDocument struct{ root hujson.Value }

func (d *jsonDocument) tree() *hujson.Value    { return &d.root }
func (d *jsonDocument) bytes() ([]byte, error) { return d.root.Pack(), nil }

var surrogate = regexp.MustCompile(`\\u[dD]([89a-fA-F])`)

func parseJSON(text []byte) (*jsonDocument, error) {
	if len(bytes.TrimSpace(text)) == 0 {
		return nil, ErrNoServers
	}
	// The parser wants a line break after a comment, also at the end.
	root, err := hujson.Parse(append(slices.Clip(text), '\n'))
	if err != nil {
		return nil, errors.New(strings.TrimPrefix(err.Error(), "hujson: "))
	}
	// Refuse what clients could read in two ways, such as a duplicate name. Half an
	// emoji, which a client's own history may hold, is not of that kind.
	_, err = canon.Parse(surrogate.ReplaceAll(standard(root), []byte(`\ue$1`)))
	root.AfterExtra = root.AfterExtra[:len(root.AfterExtra)-1]
	return &jsonDocument{root}, err
}

func standard(value hujson.Value) []byte {
	plain := value.Clone()
	plain.Standardize()
	return plain.Pack()
}

// same reports whether two values differ at most in layout and in the order of members.
func same(a, b hujson.Value) bool {
	var first, second any
	words := func(value hujson.Value) []string { return slices.Sorted(strings.FieldsSeq(string(commentsIn(value)))) }
	return json.Unmarshal(standard(a), &first) == nil && json.Unmarshal(standard(b), &second) == nil &&
		reflect.DeepEqual(first, second) && slices.Equal(words(a), words(b))
}

// commentsIn returns the comments in and around values, with their line breaks.
func commentsIn(values ...hujson.Value) (comments hujson.Extra) {
	add := func(extra hujson.Extra) {
		if len(bytes.TrimSpace(extra)) > 0 {
			comments = append(comments, bytes.TrimRight(extra, " \t")...)
		}
	}
	for _, value := range values {
		for part := range value.All() {
			add(part.BeforeExtra)
			switch composite := part.Value.(type) {
			case *hujson.Object:
				add(composite.AfterExtra)
			case *hujson.Array:
				add(composite.AfterExtra)
			}
			add(part.AfterExtra)
		}
	}
	return comments
}

func isNull(value *hujson.Value) bool { return value == nil || value.Value.Kind() == 'n' }

// textOf returns a string's value, another scalar's spelling, or "".
func textOf(value *hujson.Value) string {
	if isNull(value) {
		return ""
	}
	literal, _ := value.Value.(hujson.Literal)
	return literal.String()
}

func textsOf(value *hujson.Value) (texts []string) {
	elements, _ := elementsOf(value)
	for _, element := range elements {
		texts = append(texts, textOf(&element))
	}
	return texts
}

func membersOf(value *hujson.Value) []hujson.ObjectMember {
	if isNull(value) || value.Value.Kind() != '{' {
		return nil
	}
	return value.Value.(*hujson.Object).Members
}

func elementsOf(value *hujson.Value) (elements []hujson.Value, isArray bool) {
	if isNull(value) || value.Value.Kind() != '[' {
		return nil, false
	}
	return value.Value.(*hujson.Array).Elements, true
}

// indentation returns the line break and indent that end extra, without its
// comments; or a space where it has no line break.
func indentation(extra hujson.Extra) hujson.Extra {
	start := bytes.LastIndexByte(extra, '\n')
	if start < 0 || len(bytes.TrimSpace(extra[start:])) > 0 {
		return hujson.Extra(" ")
	}
	if start > 0 && extra[start-1] == '\r' {
		start--
	}
	return slices.Clone(extra[start:])
}

// prepend returns an array of texts followed by the elements of rest, laid out
// like them.
func prepend(texts []string, rest *hujson.Value) *hujson.Array {
	array, gap := &hujson.Array{}, hujson.Extra(" ")
	if rest != nil && rest.Value.Kind() == '[' {
		array = rest.Value.(*hujson.Array)
	}
	if len(array.Elements) > 0 {
		gap = indentation(array.Elements[0].BeforeExtra)
		if len(array.Elements[0].BeforeExtra) == 0 {
			array.Elements[0].BeforeExtra = gap
		}
	}
	added := make([]hujson.Value, len(texts))
	for i, text := range texts {
		added[i] = hujson.Value{BeforeExtra: gap, Value: hujson.String(text)}
	}
	array.Elements = append(added, array.Elements...)
	trimStart(array)
	return array
}

// trimStart removes a lone space after the opening bracket.
func trimStart(array *hujson.Array) {
	if len(array.Elements) > 0 && string(array.Elements[0].BeforeExtra) == " " {
		array.Elements[0].BeforeExtra = nil
	}
}
