// Package terminal writes for people: it keeps untrusted text inert, and adds
// colour and progress only where a terminal shows them.
package terminal

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// Safe returns s on one line, with all that could hide or reorder text spelled out.
// All text that comes from a record, a tool or a server passes through it before a
// person sees it.
func Safe(s string) string {
	if !strings.ContainsFunc(s, func(r rune) bool { return r < ' ' || r > '~' }) {
		return s
	}
	// White space by itself, as in a diff, shows only if it is spelled out.
	if strings.TrimSpace(s) != "" {
		s = ordinarySpace.Replace(s)
	}
	var b strings.Builder
	for run, isHidden := range Runs(s) {
		if isHidden {
			run = Spell(run)
		}
		b.WriteString(run)
	}
	return b.String()
}

var ordinarySpace = strings.NewReplacer("\r\n", "\n", "\t", " ")

// Spell returns the escape code of each character.
func Spell(s string) string {
	var b strings.Builder
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		switch {
		case r == utf8.RuneError && size == 1:
			fmt.Fprintf(&b, `\x%02x`, s[0])
		case r == '\n':
			b.WriteString(`\n`)
		case r == '\t':
			b.WriteString(`\t`)
		default:
			fmt.Fprintf(&b, `\u{%X}`, r)
		}
		s = s[size:]
	}
	return b.String()
}
