package toollock

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kedge-acdp/kedge/canon"
)

// Version is the version of the format that this package writes.
const Version = 1

// A File is a lock file: an entry for each server, by the name its user chose.
type File struct {
	Servers map[string]*Entry
}

// Bytes returns the file sorted and indented: the same bytes for the same pins.
func (f *File) Bytes() []byte {
	text := fmt.Appendf(nil, `{"lockVersion":%d,"servers":{`, Version)
	for _, name := range slices.Sorted(maps.Keys(f.Servers)) {
		text = append(canon.AppendString(text, name), ':')
		text = append(f.Servers[name].append(text), ',')
	}
	text = append(closeList(text, '}'), '}', '\n')
	var indented bytes.Buffer
	_ = json.Indent(&indented, text, "", "  ") // it only adds white space, and text is valid
	return indented.Bytes()
}

// Canonical returns the entry's RFC 8785 form, which [ParseEntry] reads back.
// Its SHA-256 is the digest of the anchor scheme kedge.mcp-lock.
func (e *Entry) Canonical() []byte {
	text, _ := canon.Canonicalize(e.append(nil), canon.RFC8785) // each part was written once when e was made
	return text
}

// append writes the members of each tool in the order in which a reviewer wants
// them, and instructions by line, so that a change to them makes a short diff.
func (e *Entry) append(text []byte) []byte {
	text = append(text, `{"instructions":[`...)
	for _, group := range e.instructionGroups() {
		text = appendStrings(append(text, `{"clients":`...), group)
		text = appendStrings(append(text, `,"lines":`...), strings.Split(e.instructions[group[0]], "\n"))
		text = append(text, '}', ',')
	}
	text = append(closeList(text, ']'), `,"tools":[`...)
	for _, tool := range e.tools {
		text = canon.AppendString(append(text, `{"name":`...), tool.Name)
		text = appendStrings(append(text, `,"clients":`...), tool.Clients)
		text = fmt.Appendf(text, `,"hashAlg":%q,"hash":%q,"digest":%q,"definition":`, tool.HashAlg, tool.Hash, tool.Digest)
		text, _ = tool.Definition.Append(text, canon.RFC8785)
		text = append(text, '}', ',')
	}
	return append(closeList(text, ']'), '}')
}

// instructionGroups groups the clients that have instructions by their text.
func (e *Entry) instructionGroups() [][]Client {
	groups := [][]Client{{Minimal}, {Full}}
	if e.instructions[Minimal] == e.instructions[Full] {
		groups = [][]Client{clients}
	}
	return slices.DeleteFunc(groups, func(group []Client) bool { return e.instructions[group[0]] == "" })
}

func appendStrings[S ~string](text []byte, items []S) []byte {
	text = append(text, '[')
	for _, item := range items {
		text = append(canon.AppendString(text, string(item)), ',')
	}
	return closeList(text, ']')
}

func closeList(text []byte, bracket byte) []byte {
	return append(bytes.TrimSuffix(text, []byte(",")), bracket)
}
