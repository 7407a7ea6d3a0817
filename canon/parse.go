package canon

import (
	"bytes"
	"slices"
	"sync"
	"unicode/utf8"

	"github.com/kedge-acdp/kedge/internal/borrow"
)

const (
	// MaxDepth is how many arrays and objects may nest.
	MaxDepth = 1000

	// MaxSize is the length of the longest text that can be parsed.
	MaxSize = 1<<(33-flagBits) - 1<<20

	// pooledNodes is the most that a parser keeps for its next document.
	pooledNodes = 1 << 16
)

// Parse reads one JSON value. The result keeps text, which must not change
// afterwards. Its error is an [*Error].
func Parse(text []byte) (Value, error) {
	p := parsers.Get().(*parser)
	defer p.Release()
	if err := p.parse(text); err != nil {
		return Value{}, err
	}
	nodes := p.nodes
	if cap(nodes) <= pooledNodes {
		nodes = slices.Clone(nodes)
	}
	return Value{doc: &document{text, nodes}}, nil
}

func init() { borrow.From(lend) }

// lend is Parse for package borrow: the document stays in its parser.
func lend(text []byte) (Value, borrow.Loan, error) {
	p := parsers.Get().(*parser)
	if err := p.parse(text); err != nil {
		return Value{}, p, err
	}
	return Value{doc: &p.document}, p, nil
}

// A parser builds a document by recursive descent. Each method takes an offset
// and returns the offset after what it read, or failed after setting err.
type parser struct {
	document
	names []sortName // of the objects that are still open
	depth int
	err   *Error

	// Where these were last seen. An open container holds one if it starts earlier.
	lastFlaw      int // text that is not in RFC 8785 form
	lastDigitName int // a name that may be an array index
}

const failed = -1

var parsers = sync.Pool{New: func() any { return new(parser) }}

func (p *parser) Release() {
	if cap(p.nodes) > pooledNodes {
		p.nodes, p.names = nil, nil
	}
	*p = parser{document: document{nodes: p.nodes[:0]}, names: p.names[:0]}
	parsers.Put(p)
}

func (p *parser) parse(text []byte) *Error {
	p.text = text
	switch {
	case len(text) > MaxSize:
		return p.errorAt(0, "the text is longer than the limit of 511 MiB")
	case bytes.HasPrefix(text, []byte("\ufeff")):
		return p.errorAt(0, "the text starts with a byte order mark")
	}
	p.reserve(0)
	if i := p.value(skipSpace(text, 0)); i != failed {
		if i = skipSpace(text, i); i == len(text) {
			return nil
		}
		p.fail(i, "more text after the JSON value")
	}
	if !utf8.Valid(text) { // which explains more than what it led to
		p.nodes = p.nodes[:0]
		p.fail(firstInvalidByte(text), invalidUTF8)
	}
	return p.err
}

const invalidUTF8 = "invalid UTF-8"

func (p *parser) fail(i int, reason string) int {
	p.err = p.errorAt(i, reason)
	return failed
}

func (p *parser) expected(i int, what string) int {
	if i >= len(p.text) {
		return p.fail(len(p.text), "the text ends early: expected "+what)
	}
	return p.fail(i, "expected "+what+likelyCause(p.text[:i], p.text[i:]))
}

// reserve makes sure that there is room for a name and a value at offset i.
func (p *parser) reserve(i int) {
	if len(p.nodes)+2 > cap(p.nodes) {
		p.grow(i)
	}
}

// add appends a node that contains no others, and returns end.
func (p *parser) add(start, end int, flags uint32) int {
	if flags&verbatim == 0 {
		p.lastFlaw = start
	}
	n := len(p.nodes)
	p.nodes = p.nodes[:n+1]
	p.nodes[n] = node{uint32(start), uint32(end), uint32(n + 1), flags}
	return end
}

// grow makes room for the nodes from offset i on. Those of a large document are
// counted first, so that they are allocated once and without slack.
func (p *parser) grow(i int) {
	size := max(256, 2*len(p.nodes))
	if size > pooledNodes {
		size = len(p.nodes) + maxNodes(p.text[i:]) + 2
	}
	p.nodes = append(make([]node, 0, size), p.nodes...)
}

// maxNodes bounds the nodes in text: each but the first follows punctuation, and
// takes two bytes unless it is a container that is still open.
func maxNodes(text []byte) int {
	count := 1
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case ',', ':', '[', '{':
			count++
		case '"':
			for i = skipPlain(text, i+1); is(text, i, '\\'); {
				i = skipPlain(text, i+2)
			}
		}
	}
	return min(count, len(text)/2+MaxDepth)
}

func (p *parser) value(i int) int {
	switch byteAt(p.text, i) {
	case '"':
		return p.string(i, i+1)
	case '{':
		return p.object(i)
	case '[':
		return p.array(i)
	case 't':
		if isWord(p.text, i, "true") {
			return p.add(i, i+len("true"), verbatim)
		}
	case 'f':
		if isWord(p.text, i, "false") {
			return p.add(i, i+len("false"), verbatim)
		}
	case 'n':
		if isWord(p.text, i, "null") {
			return p.add(i, i+len("null"), verbatim)
		}
	case '-', '0', '1', '2', '3', '4', '5', '6', '7', '8', '9':
		return p.number(i)
	}
	return p.expected(i, "a value")
}

func firstInvalidByte(text []byte) int {
	for i := 0; ; {
		r, size := utf8.DecodeRune(text[i:])
		if r == utf8.RuneError && size <= 1 {
			return i
		}
		i += size
	}
}
