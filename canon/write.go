package canon

import (
	"bytes"
	"errors"
	"slices"
	"sync"
	"unicode/utf16"

	"github.com/kedge-acdp/kedge/internal/borrow"
)

// Canonicalize returns the canonical form of JSON text.
func Canonicalize(text []byte, alg Algorithm) ([]byte, error) {
	return AppendCanonical(nil, text, alg)
}

// AppendCanonical appends the canonical form of JSON text to dst, which must not
// overlap it. Given room in dst, it allocates only for very large documents.
func AppendCanonical(dst, text []byte, alg Algorithm) ([]byte, error) {
	err := borrow.Parse(text, func(v Value) (err error) {
		dst, err = v.Append(dst, alg)
		return err
	})
	return dst, err
}

// Append appends v's canonical form to dst, and may overwrite dst's spare capacity.
// After an error it returns dst as it was.
func (v Value) Append(dst []byte, alg Algorithm) ([]byte, error) {
	return v.AppendFiltered(dst, alg, nil)
}

var errMissing = errors.New("a missing value has no canonical form")

// AppendFiltered is like [Value.Append], but of an object it writes only the
// top-level members that keep accepts. A nil keep accepts all.
func (v Value) AppendFiltered(dst []byte, alg Algorithm, keep func(name string) bool) ([]byte, error) {
	if _, err := ParseAlgorithm(string(alg)); err != nil {
		return dst, err
	}
	if !v.Exists() {
		return dst, errMissing
	}
	w := newWriter(v, alg)
	out := slices.Grow(dst, len(v.Raw()))
	if keep != nil && v.Kind() == Object {
		out = w.filtered(out, v.at, keep)
	} else {
		out = w.value(out, v.at)
	}
	if err := w.err(); err != nil {
		return dst, err
	}
	return out, nil
}

type buffer struct{ text []byte }

var buffers = sync.Pool{New: func() any { return new(buffer) }}

func (b *buffer) release() {
	if cap(b.text) <= 2<<20 {
		b.text = b.text[:0]
		buffers.Put(b)
	}
}

// A writer writes canonical text. It notes the first value that has none.
type writer struct {
	document
	cesteral bool
	copyMask uint32 // a node's text can be copied if, of these flags, it has just verbatim

	failedAt uint32
	reason   string
}

func newWriter(v Value, alg Algorithm) writer {
	if alg == CesteralV1 {
		return writer{document: *v.doc, cesteral: true, copyMask: verbatim | anyDigitName}
	}
	return writer{document: *v.doc, copyMask: verbatim}
}

func (w *writer) err() error {
	if w.reason == "" {
		return nil
	}
	return w.errorAt(int(w.nodes[w.failedAt].start), w.reason)
}

func (w *writer) fail(at uint32, reason string) {
	if w.reason == "" {
		w.failedAt, w.reason = at, reason
	}
}

func (w *writer) value(dst []byte, at uint32) []byte {
	n := &w.nodes[at]
	if n.bits&w.copyMask == verbatim {
		return append(dst, w.text[n.start:n.end]...)
	}
	switch w.text[n.start] {
	case '{':
		if w.cesteral && n.has(digitName) {
			return w.indexesFirst(dst, at, nil)
		}
		return closeWith(w.members(append(dst, '{'), w.firstSorted(at), 0), '}')
	case '[':
		return w.array(dst, at)
	case '"':
		return w.string(dst, at)
	}
	f, ok := parseFloat(w.raw(at))
	if !ok {
		w.fail(at, tooLarge)
		return dst
	}
	return appendFloat(dst, f)
}

func (w *writer) array(dst []byte, array uint32) []byte {
	dst = append(dst, '[')
	for at, end := array+1, w.nodes[array].link; at < end; at = w.nodes[at].link {
		dst = append(w.value(dst, at), ',')
	}
	return closeWith(dst, ']')
}

// filtered writes an object with only the members that keep accepts.
func (w *writer) filtered(dst []byte, object uint32, keep func(string) bool) []byte {
	if w.cesteral && w.nodes[object].has(digitName) {
		return w.indexesFirst(dst, object, keep)
	}
	dst = append(dst, '{')
	unwritten := w.firstSorted(object)
	for name := unwritten; name != 0; name = w.nodes[name].link {
		if !keep(w.decoded(name)) {
			dst, unwritten = w.members(dst, unwritten, name), w.nodes[name].link
		}
	}
	return closeWith(w.members(dst, unwritten, 0), '}')
}

// indexesFirst writes an object in JavaScript's order. RFC 8785 order already sorts
// indexes of one length by value, so it takes a pass for each length.
func (w *writer) indexesFirst(dst []byte, object uint32, keep func(string) bool) []byte {
	dst = append(dst, '{')
	for length := 1; length <= notAnIndex; {
		nextLength := notAnIndex + 1
		for name := w.firstSorted(object); name != 0; name = w.nodes[name].link {
			switch rank := w.indexRank(name); {
			case rank > length:
				nextLength = min(nextLength, rank)
			case rank == length && (keep == nil || keep(w.decoded(name))):
				dst = w.member(dst, name)
			}
		}
		length = nextLength
	}
	return closeWith(dst, '}')
}

func (w *writer) member(dst []byte, name uint32) []byte {
	return w.members(dst, name, w.nodes[name].link)
}

// members writes the members from one name up to another, each with a comma.
func (w *writer) members(dst []byte, name, until uint32) []byte {
	for name != until {
		at := name
		v, n := &w.nodes[uint(at)+1], &w.nodes[at]
		name = n.link
		switch {
		case !n.has(verbatim) || v.start != n.end+1:
			dst = w.value(append(w.value(dst, at), ':'), at+1)
		case v.bits&w.copyMask == verbatim:
			dst = appendSpan(dst, w.text, int(n.start), int(v.end))
		default:
			dst = w.value(appendSpan(dst, w.text, int(n.start), int(v.start)), at+1)
		}
		dst = append(dst, ',')
	}
	return dst
}

// appendSpan appends text[start:end]. A short span is copied with what follows it,
// into dst's spare room, since a copy of a fixed size needs no call.
func appendSpan(dst, text []byte, start, end int) []byte {
	const size = 32
	n := len(dst)
	if end-start > size || start+size > len(text) || n+size > cap(dst) {
		return append(dst, text[start:end]...)
	}
	block := [size]byte(text[start : start+size])
	*(*[size]byte)(dst[n : n+size]) = block
	return dst[:n+end-start]
}

// closeWith ends a container, in place of the comma after its last part.
func closeWith(dst []byte, bracket byte) []byte {
	if last := len(dst) - 1; dst[last] == ',' {
		dst = dst[:last]
	}
	return append(dst, bracket)
}

func (w *writer) string(dst []byte, at uint32) []byte {
	for s := w.raw(at); ; {
		i := bytes.IndexByte(s, '\\')
		if i < 0 {
			return append(dst, s...)
		}
		r, size := decodeEscape(s[i:])
		if utf16.IsSurrogate(r) && !w.cesteral {
			w.fail(at, "the string holds half of a surrogate pair")
		}
		dst = appendRune(append(dst, s[:i]...), r)
		s = s[i+size:]
	}
}
