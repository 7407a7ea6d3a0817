package mcpconfig

import (
	"bytes"
	"errors"
	"slices"

	"github.com/tailscale/hujson"

	"github.com/kedge-acdp/kedge/canon"
)

// checkSyntax refuses what hujson accepts and clients could read in two ways,
// such as a duplicate name.
func checkSyntax(root hujson.Value) error {
	plain := root.Clone()
	plain.Standardize()
	_, err := canon.Parse(plain.Pack())
	return err
}

// textOf returns a string's value, another scalar's spelling, or "".
func textOf(value *hujson.Value) string {
	if value == nil {
		return ""
	}
	literal, ok := value.Value.(hujson.Literal)
	if !ok || literal.Kind() == 'n' {
		return ""
	}
	return literal.String()
}

func membersOf(value *hujson.Value) []hujson.ObjectMember {
	if value == nil {
		return nil
	}
	if object, ok := value.Value.(*hujson.Object); ok {
		return object.Members
	}
	return nil
}

func elementsOf(value *hujson.Value) ([]hujson.Value, error) {
	if value == nil || value.Value.Kind() == 'n' {
		return nil, nil
	}
	if array, ok := value.Value.(*hujson.Array); ok {
		return array.Elements, nil
	}
	return nil, errors.New("is not an array")
}

func pairsOf(value *hujson.Value) []pair {
	var pairs []pair
	for _, member := range membersOf(value) {
		pairs = append(pairs, pair{textOf(&member.Name), textOf(&member.Value)})
	}
	return pairs
}

func (s *Server) index(name string) int {
	return slices.IndexFunc(s.entry.Members, func(m hujson.ObjectMember) bool { return textOf(&m.Name) == name })
}

func (s *Server) get(name string) *hujson.Value {
	if i := s.index(name); i >= 0 {
		return &s.entry.Members[i].Value
	}
	return nil
}

func (s *Server) rename(from, to string) {
	s.entry.Members[s.index(from)].Name.Value = hujson.String(to)
}

func (s *Server) remove(name string) {
	if i := s.index(name); i >= 0 {
		s.entry.Members = slices.Delete(s.entry.Members, i, i+1)
	}
}

// set replaces a member's value, or adds the member, indented like the last.
func (s *Server) set(name string, value hujson.ValueTrimmed) {
	if existing := s.get(name); existing != nil {
		existing.Value = value
		return
	}
	last := s.entry.Members[len(s.entry.Members)-1]
	s.entry.Members = append(s.entry.Members, hujson.ObjectMember{
		Name:  hujson.Value{BeforeExtra: indentation(last.Name.BeforeExtra), Value: hujson.String(name)},
		Value: hujson.Value{BeforeExtra: indentation(last.Value.BeforeExtra), Value: value},
	})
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
