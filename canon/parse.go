package canon

import (
	"bytes"
	"slices"
	"sync"
	"unicode/utf8"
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
	defer p.release()
	if err := p.parse(text); err != nil {
		return Value{}, err
	}
	nodes := p.nodes
	if cap(nodes) <= pooledNodes {
		nodes = slices.Clone(nodes)
	}
	return Value{doc: &document{text, nodes}}, nil
}

// Borrow is [Parse] without an allocation, for a document that is needed only
// briefly. The Value and its parts must not be used after use returns; strings and
// text taken from them stay valid.
func Borrow(text []byte, use func(Value) error) error {
	p := parsers.Get().(*parser)
	defer p.release()
	if err := p.parse(text); err != nil {
		return err
	}
	return use(Value{doc: &p.document})
}

// A parser builds a document by recursive descent. Each method takes an offset
// and returns the offset after what it read, or failed after setting err.
type parser struct {
	document
	names []sortName // of the objects that are still open
	depth int
	err   *Error
}

const failed = -1

var parsers = sync.Pool{New: func() any { return new(parser) }}

func (p *parser) release() {
	if cap(p.nodes) > pooledNodes {
		p.nodes, p.names = nil, nil
	}
	p.text, p.nodes, p.names, p.depth, p.err = nil, p.nodes[:0], p.names[:0], 0, nil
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
			for i = skipPlain(text, i+1); byteAt(text, i) == '\\'; {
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
		return p.literal(i, "true")
	case 'f':
		return p.literal(i, "false")
	case 'n':
		return p.literal(i, "null")
	case '-', '0', '1', '2', '3', '4', '5', '6', '7', '8', '9':
		return p.number(i)
	}
	return p.expected(i, "a value")
}

func (p *parser) literal(i int, word string) int {
	end := i + len(word)
	if end > len(p.text) || string(p.text[i:end]) != word {
		return p.expected(i, "a value")
	}
	return p.add(i, end, verbatim)
}

// A container is an array or an object that is being parsed.
type container struct {
	at, count uint32
	all, any  uint32 // the flags that all, and that any, of its parts have
}

func (c *container) include(n *node) {
	c.all &= n.bits
	c.any |= n.bits
}

// skipSpace skips white space, which canonical text does not have.
func (c *container) skipSpace(text []byte, i int) int {
	if uint(i) < uint(len(text)) && text[i] > ' ' {
		return i
	}
	c.all = 0
	return skipSpace(text, i)
}

func (p *parser) open(i int) (c container, ok bool) {
	if p.depth++; p.depth > MaxDepth {
		p.fail(i, tooDeep)
		return c, false
	}
	p.add(i, 0, 0)
	return container{at: uint32(len(p.nodes) - 1), all: verbatim}, true
}

const tooDeep = "nesting is deeper than the limit of 1000 levels"

func (p *parser) close(c *container, end int, flags uint32) int {
	p.depth--
	n := &p.nodes[c.at]
	n.end, n.link = uint32(end), uint32(len(p.nodes))
	n.bits = c.count<<flagBits | c.all&verbatim | c.any&anyDigitName | flags
	return end
}

func (p *parser) array(i int) int {
	text := slices.Clip(p.text)
	c, ok := p.open(i)
	if !ok {
		return failed
	}
	if i = c.skipSpace(text, i+1); byteAt(text, i) == ']' {
		return p.close(&c, i+1, 0)
	}
	for {
		p.reserve(i)
		element := len(p.nodes)
		if i = p.value(i); i == failed {
			return failed
		}
		c.include(&p.nodes[element])
		c.count++
		switch i = c.skipSpace(text, i); byteAt(text, i) {
		case ',':
			i = c.skipSpace(text, i+1)
		case ']':
			return p.close(&c, i+1, 0)
		default:
			return p.expected(i, "',' or ']'")
		}
	}
}

// object reads most names and strings without a call: those of plain ASCII.
func (p *parser) object(i int) int {
	text := slices.Clip(p.text)
	c, ok := p.open(i)
	if !ok {
		return failed
	}
	if i = c.skipSpace(text, i+1); byteAt(text, i) == '}' {
		return p.close(&c, i+1, 0)
	}
	for {
		if byteAt(text, i) != '"' {
			return p.expected(i, "a member name in double quotes")
		}
		p.reserve(i)
		name := uint32(len(p.nodes))
		if end := skipASCIIWords(text, i+1); byteAt(text, end) == '"' && i+9 <= len(text) {
			p.names = append(p.names, sortName{asciiPrefix(text[i+1:i+9], end-i-1), name})
			i = p.add(i, end+1, verbatim)
		} else if i = p.string(i, end); i != failed {
			p.names = append(p.names, sortName{p.namePrefix(name, 0), name})
			c.include(&p.nodes[name])
		} else {
			return failed
		}

		if byteAt(text, i) != ':' {
			if i = c.skipSpace(text, i); byteAt(text, i) != ':' {
				return p.expected(i, "':' after the member name")
			}
		}
		if i = c.skipSpace(text, i+1); byteAt(text, i) != '"' {
			i = p.value(i)
		} else if end := skipASCIIWords(text, i+1); byteAt(text, end) == '"' {
			i = p.add(i, end+1, verbatim)
		} else {
			i = p.string(i, end)
		}
		if i == failed {
			return failed
		}
		c.include(&p.nodes[name+1])
		c.count++

		switch i = c.skipSpace(text, i); byteAt(text, i) {
		case ',':
			i = c.skipSpace(text, i+1)
		case '}':
			return p.closeObject(&c, i+1)
		default:
			return p.expected(i, "',' or '}'")
		}
	}
}

// closeObject sorts an object's names, which brings duplicates together, and
// links them in that order for writing.
func (p *parser) closeObject(c *container, end int) int {
	first := len(p.names) - int(c.count)
	names := p.names[first:]
	p.names = p.names[:first]
	if len(names) > fewNames || !sortFewNames(names) {
		p.sortByPrefixes(names, 0)
		if name := p.lastDuplicate(names); name != 0 {
			return p.fail(int(p.nodes[name].start), "duplicate member name")
		}
	}
	var flags, next uint32
	for k, nodes := len(names)-1, p.nodes; k >= 0; k-- {
		name := names[k]
		if isDigit(byte(name.prefix >> 56)) {
			flags = digitName | anyDigitName
		}
		if next-1 < name.at { // out of order; the last name's 0 wraps around
			c.all = 0
		}
		nodes[name.at].link, next = next, name.at
	}
	p.nodes[c.at+1].bits |= next << flagBits
	return p.close(c, end, flags)
}

// byteAt returns text[i], or 0 past the end.
func byteAt(text []byte, i int) byte {
	if uint(i) < uint(len(text)) {
		return text[i]
	}
	return 0
}

var isSpace = [256]bool{' ': true, '\n': true, '\t': true, '\r': true}

func skipSpace(text []byte, i int) int {
	for uint(i) < uint(len(text)) && isSpace[text[i]] {
		i++
	}
	return i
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
