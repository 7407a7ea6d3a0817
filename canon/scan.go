package canon

// byteAt returns text[i], or 0 past the end.
func byteAt(text []byte, i int) byte {
	if uint(i) < uint(len(text)) {
		return text[i]
	}
	return 0
}

// is reports whether text has c at offset i, which may be out of range.
func is(text []byte, i int, c byte) bool { return uint(i) < uint(len(text)) && text[i] == c }

func isWord(text []byte, i int, word string) bool {
	return i+len(word) <= len(text) && string(text[i:i+len(word)]) == word
}

var isSpace = [256]bool{' ': true, '\n': true, '\t': true, '\r': true}

func skipSpace(text []byte, i int) int {
	for uint(i) < uint(len(text)) && isSpace[text[i]] {
		i++
	}
	return i
}
