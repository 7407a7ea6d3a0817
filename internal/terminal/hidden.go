package terminal

import (
	"iter"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Hidden reports whether a reader would not see r by itself, or a terminal would obey it.
func Hidden(r rune) bool {
	if r < utf8.RuneSelf {
		return r < ' ' || r == 0x7f
	}
	return !unicode.IsGraphic(r) && !unicode.Is(unicode.Prepended_Concatenation_Mark, r) ||
		unicode.In(r, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point)
}

// Runs splits s into runs, and says of each whether it is hidden. An invisible
// character is not hidden where it shapes its neighbours, as in an emoji or a Persian
// word. A second one beside it shapes nothing, so no message fits between two letters.
func Runs(s string) iter.Seq2[string, bool] {
	return func(yield func(string, bool) bool) {
		start, inHidden := 0, false
		for i := 0; i < len(s); {
			size, isHidden := next(s[:i], s[i:], inHidden)
			if isHidden != inHidden && i > start {
				if !yield(s[start:i], inHidden) {
					return
				}
				start = i
			}
			i, inHidden = i+size, isHidden
		}
		if start < len(s) {
			yield(s[start:], inHidden)
		}
	}
}

// next measures the first character of rest.
func next(before, rest string, followsHidden bool) (size int, isHidden bool) {
	r, size := utf8.DecodeRuneInString(rest)
	if r == blackFlag {
		for _, flag := range taggedFlags {
			if strings.HasPrefix(rest, flag) {
				return len(flag), false
			}
		}
	}
	if !Hidden(r) {
		return size, r == utf8.RuneError && size == 1
	}
	previous, _ := utf8.DecodeLastRuneInString(before)
	following, _ := utf8.DecodeRuneInString(rest[size:])
	return size, followsHidden || !shapes(previous, r, following)
}

const (
	wordBreak  = '\u200b'
	nonJoiner  = '\u200c'
	joiner     = '\u200d'
	keycap     = '\u20e3'
	textStyle  = '\ufe0e'
	emojiStyle = '\ufe0f'
	blackFlag  = '\U0001f3f4'
)

// Tag characters can spell any text, so only the flags of England, Scotland and Wales keep them.
var taggedFlags = []string{
	"\U0001f3f4\U000e0067\U000e0062\U000e0065\U000e006e\U000e0067\U000e007f",
	"\U0001f3f4\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f",
	"\U0001f3f4\U000e0067\U000e0062\U000e0077\U000e006c\U000e0073\U000e007f",
}

var (
	joiningScripts = []*unicode.RangeTable{
		unicode.Arabic, unicode.Syriac, unicode.Nko, unicode.Mongolian, unicode.Devanagari, unicode.Bengali, unicode.Gurmukhi,
		unicode.Gujarati, unicode.Oriya, unicode.Tamil, unicode.Telugu, unicode.Kannada, unicode.Malayalam, unicode.Sinhala,
		unicode.Khmer, unicode.Myanmar,
	}
	scriptsWithoutSpaces = []*unicode.RangeTable{unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar}
)

func shapes(previous, r, following rune) bool {
	switch r {
	case textStyle, emojiStyle:
		return isPictograph(previous) || following == keycap && strings.ContainsRune("0123456789#*", previous)
	case joiner:
		return (isPictograph(previous) || previous == emojiStyle) && isPictograph(following) || joins(previous)
	case nonJoiner:
		return joins(previous)
	case wordBreak:
		return unicode.In(previous, scriptsWithoutSpaces...) && unicode.In(following, scriptsWithoutSpaces...)
	}
	return false
}

func joins(r rune) bool {
	const firstArabicVowel, lastArabicVowel = '\u064b', '\u0655' // of no script of their own
	return !Hidden(r) && unicode.In(r, joiningScripts...) || firstArabicVowel <= r && r <= lastArabicVowel
}

func isPictograph(r rune) bool {
	return r >= utf8.RuneSelf && r != utf8.RuneError && unicode.IsSymbol(r) || strings.ContainsRune("‼⁉ℹ〰〽", r)
}
