package registry

import (
	"iter"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

// words yields the words of a text, for the index and for queries alike. Stored
// terms depend on it: a change needs a migration that indexes every record again.
//
// A word is a run of letters, digits and marks, folded to one case. A symbol,
// such as an emoji, is a word by itself, and so is punctuation that stands
// alone. Scripts without spaces yield each character and each pair of neighbours.
func words(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for token := range strings.FieldsSeq(fold(text)) {
			found := false
			for word := range wordsInToken(token) {
				if found = true; !yield(word) {
					return
				}
			}
			if !found && !yield(token) {
				return
			}
		}
	}
}

func wordsInToken(token string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for rest, previous := token, ""; rest != ""; {
			first, size := utf8.DecodeRuneInString(rest)
			class := classOf(first)
			if class == spaced {
				if size = strings.IndexFunc(rest, func(c rune) bool { return classOf(c) != spaced }); size < 0 {
					size = len(rest)
				}
			}
			word := rest[:size]
			if class != separator && !yield(word) || class == unspaced && previous != "" && !yield(previous+word) {
				return
			}
			if rest, previous = rest[size:], ""; class == unspaced {
				previous = word
			}
		}
	}
}

type runeClass int

const (
	separator runeClass = iota
	spaced              // part of a word that ends at a separator
	unspaced            // of a script that does not mark where words end
	symbol
)

var unspacedScripts = []*unicode.RangeTable{
	unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar,
}

func classOf(c rune) runeClass {
	switch {
	case c < utf8.RuneSelf:
		if 'a' <= c && c <= 'z' || '0' <= c && c <= '9' {
			return spaced
		}
	case unicode.Is(unicode.So, c):
		return symbol
	case unicode.In(c, unicode.Letter, unicode.Number, unicode.Mark) && !unicode.Is(unicode.Variation_Selector, c):
		if unicode.In(c, unspacedScripts...) {
			return unspaced
		}
		return spaced
	}
	return separator
}

func fold(text string) string {
	if !strings.ContainsFunc(text, func(c rune) bool { return c >= utf8.RuneSelf }) {
		return strings.ToLower(text)
	}
	folded := norm.NFKC.String(cases.Fold().String(norm.NFKC.String(text)))
	// The Turkish capital İ folds to an i with a second dot.
	return strings.ReplaceAll(folded, "i\u0307", "i")
}
