package canon

import (
	"bytes"
	"fmt"
	"strings"
	"unicode/utf8"
)

// An Error says where and why JSON text was refused.
type Error struct {
	// Line and Column count from 1; Column counts characters.
	Line, Column int

	// Path is a JSON path such as $.tools[2].name, shortened if it is very long.
	// It holds names from the input.
	Path string

	// Reason never quotes the input, so a server can send it to a client.
	Reason string
}

func (e *Error) Error() string {
	if e.Path == "$" {
		return fmt.Sprintf("line %d, column %d: %s", e.Line, e.Column, e.Reason)
	}
	return fmt.Sprintf("line %d, column %d, at %s: %s", e.Line, e.Column, e.Path, e.Reason)
}

func (d *document) errorAt(offset int, reason string) *Error {
	before := d.text[:offset]
	line := before[bytes.LastIndexByte(before, '\n')+1:]
	return &Error{
		Line:   1 + bytes.Count(before, []byte("\n")),
		Column: 1 + utf8.RuneCountInString(view(line)),
		Path:   d.pathTo(uint32(offset)),
		Reason: reason,
	}
}

// likelyCause names what a looser format would allow between before and after.
func likelyCause(before, after []byte) string {
	switch {
	case after[0] == '/' || after[0] == '#':
		return ": JSON has no comments"
	case after[0] == '`':
		return ": remove the Markdown fence"
	case bytes.HasPrefix(after, []byte("NaN")) || bytes.HasPrefix(after, []byte("Infinity")):
		return ": JSON has no NaN or Infinity"
	case (after[0] == '}' || after[0] == ']') && bytes.HasSuffix(bytes.TrimSpace(before), []byte(",")):
		return ": JSON allows no trailing comma"
	}
	return ""
}

// pathTo names the innermost value at offset, in a document that may be unfinished.
func (d *document) pathTo(offset uint32) string {
	const maxLength = 200
	path := "$"
	for at := uint32(0); int(at) < len(d.nodes) && d.holds(at, offset); {
		if len(path) > maxLength {
			return path + "..."
		}
		step, child := d.stepTo(at, offset)
		if path += step; child == 0 {
			break
		}
		at = child
	}
	return path
}

func (d *document) holds(at, offset uint32) bool {
	return d.nodes[at].end == 0 || offset < d.nodes[at].end
}

// stepTo returns the part of a container that holds offset, and its node if it has one.
func (d *document) stepTo(parent, offset uint32) (step string, child uint32) {
	end := uint32(len(d.nodes))
	switch (Value{d, parent}).Kind() {
	case Array:
		index := 0
		for child = parent + 1; child < end; child = d.nodes[child].link {
			if d.holds(child, offset) {
				return fmt.Sprintf("[%d]", index), child
			}
			index++
		}
		return fmt.Sprintf("[%d]", index), 0
	case Object:
		for name := parent + 1; name < end; name = d.nodes[name+1].link {
			if name+1 == end || offset < d.nodes[name].end {
				return memberStep(d.decoded(name)), 0
			}
			if d.holds(name+1, offset) {
				return memberStep(d.decoded(name)), name + 1
			}
		}
	}
	return "", 0
}

func memberStep(name string) string {
	const maxLength = 64
	needsQuotes := func(r rune) bool {
		return r != '_' && (r < '0' || r > '9') && (r|0x20 < 'a' || r|0x20 > 'z')
	}
	if name == "" || len(name) > maxLength || isDigit(name[0]) || strings.ContainsFunc(name, needsQuotes) {
		return fmt.Sprintf("[%.*q]", maxLength, name)
	}
	return "." + name
}
