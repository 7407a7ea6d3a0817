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

// Version is the newest version of the format. A file that needs nothing of it is
// written as version 1, which earlier releases can read.
const Version = 2

// A File is a lock file: an entry for each server, by the name its user chose.
type File struct {
	Servers map[string]*Entry
}

// Bytes returns the file sorted and indented: the same bytes for the same pins.
func (f *File) Bytes() []byte {
	text := fmt.Appendf(nil, `{"lockVersion":%d,"servers":{`, f.version())
	for _, name := range slices.Sorted(maps.Keys(f.Servers)) {
		text = append(canon.AppendString(text, name), ':')
		text = append(f.Servers[name].append(text), ',')
	}
	text = append(closeList(text, '}'), '}', '\n')
	var indented bytes.Buffer
	_ = json.Indent(&indented, text, "", "  ") // it only adds white space, and text is valid
	return indented.Bytes()
}

func (f *File) version() int {
	for _, entry := range f.Servers {
		if entry.complete || len(entry.denied) > 0 || slices.ContainsFunc(entry.pins, func(p pin) bool { return p.isFor(Other) }) {
			return Version
		}
	}
	return 1
}

// Canonical returns the entry's RFC 8785 form, which [ParseEntry] reads back.
// Its SHA-256 is the digest of the anchor scheme kedge.mcp-lock.
func (e *Entry) Canonical() []byte {
	text, _ := canon.Canonicalize(e.append(nil), canon.RFC8785) // each part was written once when e was made
	return text
}

// append leaves out each member that version 1 lacks unless the entry needs it, so
// that an entry of that version keeps its digest.
func (e *Entry) append(text []byte) []byte {
	text = append(text, '{')
	if len(e.denied) > 0 {
		text = append(appendStrings(append(text, `"denied":`...), e.denied), ',')
	}
	for _, category := range categories {
		if !e.Covers(category) {
			continue
		}
		text = fmt.Appendf(text, `%q:[`, category)
		for _, p := range e.pins {
			if p.Category == category {
				text = append(p.append(text), ',')
			}
		}
		text = append(closeList(text, ']'), ',')
	}
	return closeList(text, '}')
}

// append writes the members in the order in which a reviewer wants them, and
// instructions by line, so that a change to them makes a short diff.
func (p pin) append(text []byte) []byte {
	if p.Category == Instructions {
		text = appendStrings(append(text, `{"clients":`...), p.clients)
		return append(appendStrings(append(text, `,"lines":`...), strings.Split(p.Definition.Text(), "\n")), '}')
	}
	text = canon.AppendString(append(text, `{"name":`...), p.Name)
	text = appendStrings(append(text, `,"clients":`...), p.clients)
	if p.Category == Tools {
		text = fmt.Appendf(text, `,"hashAlg":%q,"hash":%q`, p.alg, p.hash)
	}
	text, _ = p.Definition.Append(fmt.Appendf(text, `,"digest":%q,"definition":`, p.Digest), canon.RFC8785)
	return append(text, '}')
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
