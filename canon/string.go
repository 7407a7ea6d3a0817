package canon

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"slices"
	"unicode/utf16"
	"unicode/utf8"
)

const (
	eachByte = 0x0101010101010101
	highBits = eachByte * 0x80
)

// masks is a variable because an instruction can read one from memory, where a
// 64-bit constant takes another instruction in every turn of a loop.
var masks = struct{ two, pastSpace, backslash, one, high uint64 }{
	eachByte * 2, eachByte * 0x21, eachByte * '\\', eachByte, highBits,
}

// specials sets the high bit of the first quote, backslash or control character among
// a word's ASCII bytes, and of no ASCII byte before it. It sets only high bits.
func specials(word uint64) uint64 {
	// Flipping bit 1 turns the quote into 0x20 and keeps the controls below it.
	return ((word ^ masks.two - masks.pastSpace) | (word ^ masks.backslash - masks.one)) & masks.high
}

// skipPlain returns the offset of the next quote, backslash or control character,
// or one at or past the end.
func skipPlain(text []byte, i int) int {
	for ; i+8 <= len(text); i += 8 {
		word := binary.LittleEndian.Uint64(text[i : i+8])
		if found := specials(word) &^ word; found != 0 {
			return i + bits.TrailingZeros64(found)/8
		}
	}
	for i < len(text) && text[i] >= ' ' && text[i] != '"' && text[i] != '\\' {
		i++
	}
	return i
}

// skipASCIIWords is skipPlain, small enough to be inlined. It also stops at a byte
// that is not ASCII, and where no more than eight are left.
func skipASCIIWords(text []byte, i int) int {
	for ; i >= 0 && i < len(text)-8; i += 8 { // so written, it needs no bounds check
		// One of the two differences is negative for every byte past ASCII.
		if found := specials(binary.LittleEndian.Uint64(text[i:])); found != 0 {
			return i + bits.TrailingZeros64(found)>>3
		}
	}
	return i
}

// string reads the string at start, which is known to be plain ASCII before offset i.
func (p *parser) string(start, i int) int {
	text, flags := slices.Clip(p.text), uint32(verbatim)
	for {
		if i = skipASCIIWords(text, i); !is(text, i, '"') && !is(text, i, '\\') {
			rest := i
			if i = skipPlain(text, i); !utf8.Valid(text[rest:i]) {
				return p.fail(rest, invalidUTF8)
			}
		}
		switch {
		case i >= len(text):
			return p.expected(i, "the string's closing quote")
		case text[i] == '"':
			return p.add(start, i+1, flags)
		case text[i] != '\\':
			return p.fail(i, "a control character in a string must be escaped")
		}
		flags |= escaped
		switch byteAt(text, i+1) {
		case '"', '\\', 'b', 'f', 'n', 'r', 't':
			i += 2
		case '/':
			i, flags = i+2, escaped
		case 'u':
			if hex4(text[i+2:]) < 0 {
				return p.fail(i, `\u must be followed by four hexadecimal digits`)
			}
			i, flags = i+6, escaped
		default:
			return p.fail(i, "invalid escape in a string")
		}
	}
}

// hex4 reads four hexadecimal digits, or returns -1.
func hex4(s []byte) rune {
	if len(s) < 4 {
		return -1
	}
	var r rune
	for _, c := range s[:4] {
		switch lower := c | 0x20; {
		case isDigit(c):
			r = r<<4 | rune(c-'0')
		case 'a' <= lower && lower <= 'f':
			r = r<<4 | rune(lower-'a'+10)
		default:
			return -1
		}
	}
	return r
}

var (
	unescapes = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}
	escapes   = [utf8.RuneSelf]byte{'"': '"', '\\': '\\', '\b': 'b', '\f': 'f', '\n': 'n', '\r': 'r', '\t': 't'}
)

// decodeEscape reads the valid escape, or the surrogate pair, that starts s.
// A lone surrogate is returned as it is.
func decodeEscape(s []byte) (r rune, size int) {
	if s[1] != 'u' {
		return rune(unescapes[s[1]]), 2
	}
	r = hex4(s[2:])
	if utf16.IsSurrogate(r) && len(s) >= 12 && s[6] == '\\' && s[7] == 'u' {
		if pair := utf16.DecodeRune(r, hex4(s[8:])); pair != utf8.RuneError {
			return pair, 12
		}
	}
	return r, 6
}

func appendUnescaped(dst, s []byte) []byte {
	for {
		i := bytes.IndexByte(s, '\\')
		if i < 0 {
			return append(dst, s...)
		}
		dst = append(dst, s[:i]...)
		r, size := decodeEscape(s[i:])
		if utf16.IsSurrogate(r) {
			dst = append(dst, 0xe0|byte(r>>12), 0x80|byte(r>>6)&0x3f, 0x80|byte(r)&0x3f)
		} else {
			dst = utf8.AppendRune(dst, r)
		}
		s = s[i+size:]
	}
}

// appendRune appends r as a canonical string spells it.
func appendRune(dst []byte, r rune) []byte {
	const hex = "0123456789abcdef"
	switch {
	case r < utf8.RuneSelf && escapes[r] != 0:
		return append(dst, '\\', escapes[r])
	case r < ' ' || utf16.IsSurrogate(r):
		return append(dst, '\\', 'u', hex[r>>12], hex[r>>8&15], hex[r>>4&15], hex[r&15])
	}
	return utf8.AppendRune(dst, r)
}

// AppendString appends s as a canonical JSON string. Bytes that are not UTF-8 are
// copied, so that [Parse] refuses the result instead of reading another string.
func AppendString(dst []byte, s string) []byte {
	dst = append(dst, '"')
	for text := bytesOf(s); ; {
		i := skipPlain(text, 0)
		dst = append(dst, text[:i]...)
		if i == len(text) {
			return append(dst, '"')
		}
		dst = appendRune(dst, rune(text[i]))
		text = text[i+1:]
	}
}
