package mcpconfig

import (
	"bytes"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/kedge-acdp/kedge/canon"
)

// editTOMLTable changes the table at path from old to wanted, key by key. It adds
// before it removes, since a new key takes its place from one that is there.
func editTOMLTable(text []byte, path []string, old, wanted map[string]any) []byte {
	if reflect.DeepEqual(old, wanted) {
		return text
	}
	if inline, ok := statementAt(text, path); ok {
		return inline.replaceValue(text, wanted)
	}
	anchor := slices.Concat(path, []string{"command"})
	if old["command"] == nil {
		anchor[len(path)] = "url"
	}
	for _, key := range slices.Backward(keysInOrder(wanted)) {
		if !reflect.DeepEqual(old[key], wanted[key]) {
			text = setTOML(text, anchor, key, old[key], wanted[key])
		}
	}
	for key := range old {
		if wanted[key] == nil {
			text = removeTOML(text, slices.Concat(path, []string{key}))
		}
	}
	return text
}

// setTOML sets a key of the table that has the key at anchor.
func setTOML(text []byte, anchor []string, key string, old, wanted any) []byte {
	path := slices.Concat(anchor[:len(anchor)-1], []string{key})
	if s, ok := statementAt(text, path); ok {
		return s.editValue(text, old, wanted)
	}
	text = removeTOML(text, path)
	s, ok := statementAt(text, anchor)
	if !ok {
		return text
	}
	var keys []string
	for _, key := range path[len(s.table):] {
		keys = append(keys, tomlKey(key))
	}
	line := s.line(text)
	added := lineBreakOf(text) + string(text[line.start:s.span.start]) + strings.Join(keys, ".") + " = " + tomlValue(wanted)
	return splice(text, span{line.end, line.end}, added)
}

// removeTOML removes all that is defined at or below path, apart from comments.
func removeTOML(text []byte, path []string) []byte {
	for _, s := range slices.Backward(tomlStatements(text)) {
		if len(s.path) < len(path) || !slices.Equal(s.path[:len(path)], path) {
			continue
		}
		line := s.line(text)
		if len(s.comments) == 0 {
			line.start = len(bytes.TrimSuffix(bytes.TrimSuffix(text[:line.start], []byte("\n")), []byte("\r")))
		}
		text = splice(text, line, strings.Join(s.comments, lineBreakOf(text)))
	}
	return text
}

// editValue leaves the end that two arrays share as it is written.
func (s statement) editValue(text []byte, old, wanted any) []byte {
	before, _ := old.([]any)
	after, _ := wanted.([]any)
	shared := 0
	for shared < min(len(before), len(after)) && reflect.DeepEqual(before[len(before)-1-shared], after[len(after)-1-shared]) {
		shared++
	}
	if shared == 0 || len(s.elements) != len(before) {
		return s.replaceValue(text, wanted)
	}
	dropped := s.elements[:len(before)-shared]
	for _, element := range slices.Backward(dropped) {
		element.end += len(afterElement.Find(text[element.end:]))
		text = splice(text, element, "")
	}
	var added strings.Builder
	for _, element := range after[:len(after)-shared] {
		added.WriteString(tomlValue(element) + ", ")
	}
	return splice(text, span{s.elements[0].start, s.elements[0].start}, added.String())
}

var afterElement = regexp.MustCompile(`^\s*,\s*`)

// replaceValue moves the comments of the old value above the statement.
func (s statement) replaceValue(text []byte, wanted any) []byte {
	text = splice(text, span{s.value, s.span.end}, tomlValue(wanted))
	for _, comment := range slices.Backward(s.comments[:s.inner]) {
		text = splice(text, span{s.span.start, s.span.start}, comment+lineBreakOf(text))
	}
	return text
}

// line returns the statement's lines, without the last line break.
func (s statement) line(text []byte) span {
	length := bytes.IndexAny(text[s.span.end:], "\r\n")
	if length < 0 {
		length = len(text) - s.span.end
	}
	return span{bytes.LastIndexByte(text[:s.span.start], '\n') + 1, s.span.end + length}
}

// statementAt returns the key and value that define path.
func statementAt(text []byte, path []string) (statement, bool) {
	for _, s := range tomlStatements(text) {
		if s.value > 0 && slices.Equal(s.path, path) {
			return s, true
		}
	}
	return statement{}, false
}

func splice(text []byte, at span, replacement string) []byte {
	return slices.Concat(text[:at.start], []byte(replacement), text[at.end:])
}

func lineBreakOf(text []byte) string {
	if bytes.Contains(text, []byte("\r\n")) {
		return "\r\n"
	}
	return "\n"
}

// keysInOrder puts first what says which server this is.
func keysInOrder(table map[string]any) []string {
	rank := func(key string) int { return -slices.Index([]string{"args", "command", "url"}, key) }
	keys := slices.Sorted(maps.Keys(table))
	slices.SortStableFunc(keys, func(a, b string) int { return rank(a) - rank(b) })
	return keys
}

var bareKey = regexp.MustCompile(`^[\w-]+$`)

func tomlKey(key string) string {
	if bareKey.MatchString(key) {
		return key
	}
	return tomlValue(key)
}

// tomlValue writes a decoded JSON value on one line.
func tomlValue(value any) string {
	var parts []string
	switch value := value.(type) {
	case string:
		return string(canon.AppendString(nil, value))
	case []any:
		for _, element := range value {
			parts = append(parts, tomlValue(element))
		}
		return "[" + strings.Join(parts, ", ") + "]"
	case map[string]any:
		for _, key := range keysInOrder(value) {
			parts = append(parts, tomlKey(key)+" = "+tomlValue(value[key]))
		}
		return "{ " + strings.Join(parts, ", ") + " }"
	}
	return fmt.Sprint(value)
}
