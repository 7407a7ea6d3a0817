package canon

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"slices"
	"sync"
	"unicode/utf16"
)

// Canonicalize returns the canonical form of JSON text.
func Canonicalize(text []byte, alg Algorithm) ([]byte, error) {
	return AppendCanonical(nil, text, alg)
}

// AppendCanonical appends the canonical form of JSON text to dst, which must not
// overlap it. Given room in dst, it allocates only for very large documents.
func AppendCanonical(dst, text []byte, alg Algorithm) ([]byte, error) {
	err := Borrow(text, func(v Value) (err error) {
		dst, err = v.Append(dst, alg)
		return err
	})
	return dst, err
}

// Append appends v's canonical form to dst. After an error it returns dst as it was.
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
		out = w.object(out, v.at, keep)
	} else {
		out = w.value(out, v.at)
	}
	if err := w.err(); err != nil {
		return dst, err
	}
	return out, nil
}

// Sum returns the SHA-256 of what [Value.AppendFiltered] writes.
func (v Value) Sum(alg Algorithm, keep func(name string) bool) (sum [sha256.Size]byte, err error) {
	buffer := buffers.Get().(*buffer)
	defer buffer.release()
	if buffer.text, err = v.AppendFiltered(buffer.text, alg, keep); err != nil {
		return sum, err
	}
	return sha256.Sum256(buffer.text), nil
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
		return w.object(dst, at, nil)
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

func (w *writer) object(dst []byte, object uint32, keep func(string) bool) []byte {
	dst = append(dst, '{')
	if w.cesteral && w.nodes[object].has(digitName) {
		return closeWith(w.indexesFirst(dst, object, keep), '}')
	}
	return closeWith(w.members(dst, w.firstSorted(object), 0, keep), '}')
}

// indexesFirst writes members in JavaScript's order. RFC 8785 order already sorts
// indexes of one length by value, so it takes a pass for each length.
func (w *writer) indexesFirst(dst []byte, object uint32, keep func(string) bool) []byte {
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
	return dst
}

func (w *writer) member(dst []byte, name uint32) []byte {
	return w.members(dst, name, w.nodes[name].link, nil)
}

// members writes the members from one name up to another, each with a comma.
func (w *writer) members(dst []byte, name, until uint32, keep func(string) bool) []byte {
	for ; name != until; name = w.nodes[name].link {
		if keep != nil && !keep(w.decoded(name)) {
			continue
		}
		n, v := &w.nodes[name], &w.nodes[name+1]
		switch {
		case !n.has(verbatim) || v.start != n.end+1:
			dst = w.value(append(w.value(dst, name), ':'), name+1)
		case v.bits&w.copyMask == verbatim:
			dst = append(dst, w.text[n.start:v.end]...)
		default:
			dst = w.value(append(dst, w.text[n.start:v.start]...), name+1)
		}
		dst = append(dst, ',')
	}
	return dst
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
