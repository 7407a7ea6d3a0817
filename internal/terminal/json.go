package terminal

import (
	"fmt"
	"io"
	"slices"
	"unicode/utf16"
	"unicode/utf8"
)

// A JSONWriter writes JSON text with hidden characters as \u escapes: the same
// value for a program, and nothing that a terminal obeys. Each write must hold
// whole characters.
type JSONWriter struct{ To io.Writer }

func (w JSONWriter) Write(text []byte) (int, error) {
	if !slices.ContainsFunc(text, func(b byte) bool { return b > '~' }) {
		return w.To.Write(text)
	}
	escaped := make([]byte, 0, len(text))
	for run, isHidden := range Runs(string(text)) {
		for _, r := range run {
			// In JSON text, controls below the space are white space between tokens.
			if r < ' ' || !isHidden {
				escaped = utf8.AppendRune(escaped, r)
				continue
			}
			for _, unit := range utf16.AppendRune(nil, r) {
				escaped = fmt.Appendf(escaped, `\u%04x`, unit)
			}
		}
	}
	if _, err := w.To.Write(escaped); err != nil {
		return 0, err
	}
	return len(text), nil
}
