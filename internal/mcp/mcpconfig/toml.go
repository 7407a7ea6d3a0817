package mcpconfig

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
	"github.com/tailscale/hujson"
)

// tomlList is the table in which Codex lists its servers.
const tomlList = "mcp_servers"

// A tomlDocument shows its servers as JSON, and carries the edits of that back into the text.
type tomlDocument struct {
	text []byte
	root hujson.Value
}

func parseTOML(text []byte) (*tomlDocument, error) {
	servers, err := tomlServers(text)
	if err != nil {
		return nil, err
	}
	root, err := hujson.Parse(servers)
	return &tomlDocument{text, root}, err
}

func tomlServers(text []byte) (asJSON []byte, err error) {
	var settings map[string]any
	if err := toml.Unmarshal(text, &settings); err != nil {
		if syntax, ok := errors.AsType[*toml.DecodeError](err); ok {
			line, column := syntax.Position()
			err = fmt.Errorf("line %d, column %d: %w", line, column, err)
		}
		return nil, err
	}
	return json.Marshal(map[string]any{tomlList: settings[tomlList]})
}

func (d *tomlDocument) tree() *hujson.Value { return &d.root }

func (d *tomlDocument) bytes() ([]byte, error) {
	wanted := decodeServers(d.root.Pack())
	before, _ := tomlServers(d.text) // it was parsed before
	text := d.text
	for name, old := range decodeServers(before) {
		text = editTOMLTable(text, []string{tomlList, name}, old, wanted[name])
	}
	// The text is edited by position, so only a new reading shows that it is right.
	if after, err := tomlServers(text); err != nil || !reflect.DeepEqual(decodeServers(after), wanted) {
		return nil, fmt.Errorf("the file's layout cannot be edited safely: give each server a table [%s.NAME]", tomlList)
	}
	return text, nil
}

func decodeServers(asJSON []byte) map[string]map[string]any {
	var root map[string]map[string]map[string]any
	decoder := json.NewDecoder(bytes.NewReader(asJSON))
	decoder.UseNumber()
	_ = decoder.Decode(&root) // Parse has refused other shapes
	return root[tomlList]
}

func sameTOML(a, b []byte) bool {
	settings := func(text []byte) []byte {
		var all map[string]any
		_ = toml.Unmarshal(text, &all) // both were parsed before
		sorted, _ := toml.Marshal(all)
		return sorted
	}
	comments := func(text []byte) (all []string) {
		for _, statement := range tomlStatements(text) {
			all = append(all, statement.comments...)
		}
		return slices.Sorted(slices.Values(all))
	}
	return bytes.Equal(settings(a), settings(b)) && slices.Equal(comments(a), comments(b))
}

// A statement is a table's header, a key with its value, or a comment.
type statement struct {
	table, path []string // the table that it is in, and the whole path of what it defines
	span        span     // without a comment that follows it
	value       int      // where its value starts, or 0
	elements    []span   // of an array of strings
	comments    []string // in and after it
	inner       int      // how many of the comments are in it
}

type span struct{ start, end int }

func spanOf(node *unstable.Node) span {
	return span{int(node.Raw.Offset), int(node.Raw.Offset + node.Raw.Length)}
}

func tomlStatements(text []byte) (statements []statement) {
	parser := unstable.Parser{KeepComments: true}
	parser.Reset(text)
	var table []string
	for parser.NextExpression() {
		node := parser.Expression()
		s := statement{comments: tomlComments(node)}
		switch node.Kind {
		case unstable.Table, unstable.ArrayTable:
			path, keys := keyOf(node)
			table, s.path = path, path
			s.span = span{bytes.LastIndexByte(text[:keys.start], '['), keys.end + bytes.IndexByte(text[keys.end:], ']') + 1}
		case unstable.KeyValue:
			path, keys := keyOf(node)
			s.table, s.path, s.span = table, slices.Concat(table, path), spanOf(node)
			s.value = len(text) - len(bytes.TrimLeft(text[keys.end:], " \t="))
			for elements := node.Value().Children(); elements.Next(); {
				if elements.Node().Kind == unstable.String {
					s.elements = append(s.elements, spanOf(elements.Node()))
				}
			}
		}
		if s.inner = len(s.comments); node.Next().Valid() {
			s.comments = append(s.comments, tomlComments(node.Next())...)
		}
		statements = append(statements, s)
	}
	return statements
}

func keyOf(node *unstable.Node) (path []string, whole span) {
	for keys := node.Key(); keys.Next(); {
		if path == nil {
			whole = spanOf(keys.Node())
		}
		path, whole.end = append(path, string(keys.Node().Data)), spanOf(keys.Node()).end
	}
	return path, whole
}

func tomlComments(node *unstable.Node) (comments []string) {
	if node.Kind == unstable.Comment {
		comments = append(comments, string(bytes.TrimSpace(node.Data)))
	}
	for children := node.Children(); children.Next(); {
		comments = append(comments, tomlComments(children.Node())...)
	}
	return comments
}
