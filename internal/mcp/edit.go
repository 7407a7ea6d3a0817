package mcp

import (
	"bytes"
	"slices"

	"github.com/kedge-acdp/kedge/canon"
)

// The functions here edit JSON text in place of encoding it again, so that
// every byte outside the edit stays as the sender wrote it.

// Replace returns the text of outer with text in the place of inner, a value
// within it.
func Replace(outer, inner canon.Value, text []byte) []byte {
	origin, _ := outer.Span()
	start, end := inner.Span()
	return slices.Concat(outer.Raw()[:start-origin], text, outer.Raw()[end-origin:])
}

// WithMember returns the text of an object with a new last member.
func WithMember(object canon.Value, name string, value []byte) []byte {
	text := object.Raw()
	comma := []byte(",")
	if object.Len() == 0 {
		comma = nil
	}
	return slices.Concat(text[:len(text)-1], comma, canon.AppendString(nil, name), []byte(":"), value, []byte("}"))
}

// WithoutMember returns the text of an object without the named member.
func WithoutMember(object canon.Value, name string) []byte {
	return rewrite(object, object.Members(), func(member string, _ canon.Value) bool { return member != name })
}

// KeepElements returns the text of an array with only the elements that keep accepts.
func KeepElements(array canon.Value, keep func(int, canon.Value) bool) []byte {
	return rewrite(array, array.Elements(), keep)
}

func rewrite[K any](container canon.Value, items func(func(K, canon.Value) bool), keep func(K, canon.Value) bool) []byte {
	text := container.Raw()
	origin, _ := container.Span()
	var kept [][]byte
	next := 1 // after the opening bracket
	for key, value := range items {
		_, end := value.Span()
		item := text[next : end-origin]
		if next > 1 {
			_, item, _ = bytes.Cut(item, []byte(","))
		}
		if keep(key, value) {
			kept = append(kept, item)
		}
		next = end - origin
	}
	return slices.Concat(text[:1], bytes.Join(kept, []byte(",")), text[next:])
}

// With returns the frame's line with texts in the place of its messages, one
// for each. A nil text drops its message; if none is left, the result is nil.
func (f Frame) With(texts [][]byte) []byte {
	if slices.EqualFunc(f.Messages, texts, func(m Message, text []byte) bool { return bytes.Equal(m.Raw(), text) }) {
		return f.Line
	}
	kept := slices.DeleteFunc(slices.Clone(texts), func(text []byte) bool { return text == nil })
	switch {
	case len(kept) == 0:
		return nil
	case f.batch:
		return slices.Concat([]byte("["), bytes.Join(kept, []byte(",")), []byte("]\n"))
	}
	start, end := f.Messages[0].Span()
	return slices.Concat(f.Line[:start], kept[0], f.Line[end:])
}

// Only returns the frame with just these of its messages.
func (f Frame) Only(messages []Message) Frame {
	if len(messages) < len(f.Messages) {
		texts := make([][]byte, len(messages))
		for i, message := range messages {
			texts[i] = message.Raw()
		}
		f.Line = f.With(texts)
	}
	f.Messages = messages
	return f
}

// WithID returns a response as the answer to the request with this id.
func (m Message) WithID(id canon.Value) Message {
	if Key(m.ID) == Key(id) {
		return m
	}
	var text []byte
	if m.ID.Exists() {
		text = Replace(m.Value, m.ID, id.Raw())
	} else {
		text = WithMember(m.Value, "id", id.Raw())
	}
	value, _ := canon.Parse(text) // both parts have been parsed
	m, _ = ParseMessage(value)
	return m
}
