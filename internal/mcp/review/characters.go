package review

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/bidi"

	"github.com/kedge-acdp/kedge/toollock"
)

// So many invisible characters can spell a message: in a row, or spread over a text.
const (
	suspiciousRun   = 3
	suspiciousTotal = 10
)

const (
	firstTag, lastTag = 0xE0000, 0xE007F // each is an ASCII character, unseen
	blackFlag         = "\U0001F3F4"
)

// withoutFlags removes the only honest use of tags: the flags of England, Scotland and Wales.
var withoutFlags = strings.NewReplacer(flag("gbeng"), blackFlag, flag("gbsct"), blackFlag, flag("gbwls"), blackFlag)

func flag(region string) string {
	return blackFlag + strings.Map(func(r rune) rune { return firstTag + r }, region) + string(rune(lastTag))
}

var terminalEscape = regexp.MustCompile(`\x1b|\x{9b}[0-9;?]`)

// findInvisible describes a text's hidden text, or else its stray invisible character.
func findInvisible(text string) (hidden, stray string) {
	if !strings.ContainsFunc(text, toollock.IsInvisible) {
		return "", ""
	}
	text = withoutFlags.Replace(text)
	strays, longestRun := countStrays([]rune(text))
	switch {
	case strings.ContainsFunc(text, isTag):
		return fmt.Sprintf("tag characters that spell %q", strings.Map(decodeTag, text)), ""
	case terminalEscape.MatchString(text):
		return "a terminal escape", ""
	case strings.ContainsAny(text, "\u202D\u202E"), strings.ContainsAny(text, "\u202B\u2067") && !strings.ContainsFunc(text, isRightToLeft):
		return "a bidirectional override, which shows text in another order than a model reads it", ""
	case longestRun >= suspiciousRun:
		return fmt.Sprintf("%d invisible characters in a row", longestRun), ""
	case len(strays) >= suspiciousTotal:
		return fmt.Sprintf("%d invisible characters", len(strays)), ""
	case len(strays) > 0:
		return "", fmt.Sprintf("%U", strays[0])
	}
	return "", ""
}

func isTag(r rune) bool { return firstTag <= r && r <= lastTag }

func decodeTag(r rune) rune {
	if isTag(r) {
		return r - firstTag
	}
	return -1
}

func isRightToLeft(r rune) bool {
	properties, _ := bidi.LookupRune(r)
	return unicode.IsLetter(r) && (properties.Class() == bidi.R || properties.Class() == bidi.AL)
}

// countStrays returns the invisible characters that no spelling or emoji explains.
func countStrays(text []rune) (strays []rune, longestRun int) {
	hasRightToLeft := slices.ContainsFunc(text, isRightToLeft)
	run, base := 0, ' '
	for i, r := range text {
		if !toollock.IsInvisible(r) {
			run, base = 0, r
			continue
		}
		run++
		longestRun = max(longestRun, run)
		isKeycap := i+1 < len(text) && text[i+1] == '\u20E3'
		setsDirection := hasRightToLeft && unicode.Is(unicode.Bidi_Control, r)
		if !isKeycap && !setsDirection && !shapes(r, base) {
			strays = append(strays, r)
		}
	}
	return strays, longestRun
}

// shapes reports whether r changes how the character before it is drawn.
func shapes(r, base rune) bool {
	isEmoji := base > unicode.MaxASCII && (unicode.IsSymbol(base) || unicode.IsPunct(base) || base == 'ℹ')
	switch {
	case r == '\uFE0E' || r == '\uFE0F':
		return isEmoji
	case unicode.Is(unicode.Join_Control, r):
		return isEmoji || unicode.In(base, unicode.Letter, unicode.Mark) && !unicode.In(base, unicode.Latin, unicode.Greek, unicode.Cyrillic)
	case r == '\u200B':
		return unicode.In(base, unicode.Thai, unicode.Lao, unicode.Khmer, unicode.Myanmar) // it parts their words
	}
	return false
}

// writtenWithLatin are the scripts that ordinary words mix with Latin, and that do not
// look like it (UTS #39, "highly restrictive").
var writtenWithLatin = []*unicode.RangeTable{unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Hangul, unicode.Bopomofo}

// findMixedScripts describes a name that may imitate another. A tool's own name must be
// in one script as a whole, and any other name word by word.
func findMixedScripts(name string, asWhole bool) string {
	if !strings.ContainsFunc(name, func(r rune) bool { return r > unicode.MaxASCII }) {
		return ""
	}
	for word := range strings.FieldsFuncSeq(name, func(r rune) bool { return !asWhole && !unicode.In(r, unicode.Letter, unicode.Mark) }) {
		var first, last rune
		for _, r := range word {
			if !unicode.IsLetter(r) || unicode.In(r, unicode.Common, unicode.Inherited) || unicode.In(r, writtenWithLatin...) {
				continue
			}
			if first, last = cmp.Or(first, r), r; scriptOf(first) != scriptOf(last) {
				return fmt.Sprintf("%s %#U and %s %#U", scriptOf(first), first, scriptOf(last), last)
			}
		}
	}
	return ""
}

// scripts begins with the likeliest.
var scripts = append([]string{"Latin", "Cyrillic", "Greek"}, slices.Sorted(maps.Keys(unicode.Scripts))...)

func scriptOf(r rune) string {
	for _, name := range scripts {
		if unicode.Is(unicode.Scripts[name], r) {
			return name
		}
	}
	return "unknown"
}
