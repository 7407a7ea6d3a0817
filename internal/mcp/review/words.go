package review

import (
	"fmt"
	"iter"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/aymanbagabas/go-udiff/lcs"
	"github.com/rivo/uniseg"
	"golang.org/x/text/unicode/norm"

	"github.com/kedge-acdp/kedge/canon"
)

// A Span is a stretch of two texts: what they share, and then where they differ.
type Span struct{ Same, Removed, Added string }

// shortJSON is the length up to which two values are easier to read whole.
const shortJSON = 80

// compareValues compares two strings as text, and any other values as JSON.
func compareValues(before, after canon.Value) []Span {
	if before.Text() != "" && after.Text() != "" {
		return compareTexts(before.Text(), after.Text())
	}
	removed, added := compact(before), compact(after)
	if max(len(removed), len(added)) > shortJSON {
		return compareTexts(removed, added)
	}
	return []Span{Span{Removed: removed, Added: added}.toldApart()}
}

func compact(value canon.Value) string {
	text, _ := value.Append(nil, canon.RFC8785) // every value of a lock entry has this form
	return string(text)
}

// compareTexts finds the changed sentences, and then the changed words in them. The
// library's search is bounded, so its time is linear, and past about a hundred edits it
// marks more than has changed. The two steps keep honest texts well below that.
func compareTexts(before, after string) []Span {
	var spans []Span
	for _, bySentence := range compareTokens(sentences(before), sentences(after)) {
		spans = appendSpan(spans, Span{Same: bySentence.Same})
		for _, byWord := range compareTokens(words(bySentence.Removed), words(bySentence.Added)) {
			spans = appendSpan(spans, byWord)
		}
	}
	for i, span := range spans {
		spans[i] = span.toldApart()
	}
	return spans
}

var sentence = regexp.MustCompile(`(?s).*?(?:[.!?] |[\n。]|\},|$)`)

func sentences(text string) iter.Seq[string] { return slices.Values(sentence.FindAllString(text, -1)) }

func words(text string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for word, rest, state := "", text, -1; rest != ""; {
			if word, rest, state = uniseg.FirstWordInString(rest, state); !yield(word) {
				return
			}
		}
	}
}

// compareTokens numbers the tokens, since the library compares only characters.
func compareTokens(before, after iter.Seq[string]) (spans []Span) {
	numbers := map[string]rune{}
	number := func(tokens []string) (numbered []rune) {
		for _, token := range tokens {
			if _, known := numbers[token]; !known {
				numbers[token] = rune(len(numbers))
			}
			numbered = append(numbered, numbers[token])
		}
		return numbered
	}
	a, b, done := slices.Collect(before), slices.Collect(after), 0
	for _, edit := range lcs.DiffRunes(number(a), number(b)) {
		spans = append(spans, Span{join(a[done:edit.Start]), join(a[edit.Start:edit.End]), join(b[edit.ReplStart:edit.ReplEnd])})
		done = edit.End
	}
	return append(spans, Span{Same: join(a[done:])})
}

func join(tokens []string) string { return strings.Join(tokens, "") }

// maxPhrase bounds the changes that are joined, which keeps joining linear.
const maxPhrase = 2000

// appendSpan makes one phrase of two changes that only a space parts.
func appendSpan(spans []Span, next Span) []Span {
	if next == (Span{}) {
		return spans
	}
	if len(spans) == 0 {
		return append(spans, next)
	}
	switch last := &spans[len(spans)-1]; {
	case last.changed() == 0:
		*last = Span{last.Same + next.Same, next.Removed, next.Added}
	case next.changed() > 0 && last.changed() < maxPhrase && (next.Same == "" || next.Same == " "):
		last.Removed += next.Same + next.Removed
		last.Added += next.Same + next.Added
	default:
		spans = append(spans, next)
	}
	return spans
}

func (s Span) changed() int { return len(s.Removed) + len(s.Added) }

// toldApart spells out two sides that look the same, as with a no-break space or a
// separate accent.
func (s Span) toldApart() Span {
	if norm.NFKC.String(s.Removed) == norm.NFKC.String(s.Added) {
		s.Removed, s.Added = spellBeyondASCII(s.Removed), spellBeyondASCII(s.Added)
	}
	return s
}

func spellBeyondASCII(text string) string {
	var spelled strings.Builder
	for _, r := range text {
		if r < utf8.RuneSelf {
			spelled.WriteRune(r)
		} else {
			fmt.Fprintf(&spelled, `\u{%X}`, r)
		}
	}
	return spelled.String()
}

// shorten leaves about context shared characters on each side of a change. What has
// changed is never cut.
func shorten(spans []Span, context int) []Span {
	for i, span := range spans {
		same, head, tail := []rune(span.Same), context, context
		if i == 0 {
			head = 0
		}
		if span.changed() == 0 {
			tail = 0
		}
		if len(same) > head+tail+context/2 {
			spans[i].Same = string(same[:head]) + "…" + string(same[len(same)-tail:])
		}
	}
	return spans
}
