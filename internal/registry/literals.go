package registry

import (
	"slices"
	"strings"
	"unicode"

	"github.com/kedge-acdp/kedge/acdp"
)

// literals are the parts of a query that the index can only narrow down, since it
// holds words without punctuation: C++ is listed under c. RFC-ACDP-0005 §2.5.2
// splits a query at spaces alone, so a match must also have each of them as typed.
type literals []string

func literalsOf(query string) (list literals) {
	for part := range strings.FieldsSeq(foldLiteral(query)) {
		if !slices.Equal(slices.Collect(wordsInToken(part)), []string{part}) {
			list = append(list, part)
		}
	}
	return list
}

func (l literals) areIn(record *acdp.Unverified) bool {
	if len(l) == 0 {
		return true
	}
	text := foldLiteral(strings.Join(searchedTexts(record), " "))
	return !slices.ContainsFunc(l, func(literal string) bool { return !strings.Contains(text, literal) })
}

// foldLiteral also drops the invisible marks that choose how an emoji is drawn.
func foldLiteral(text string) string {
	return strings.Map(func(c rune) rune {
		if unicode.Is(unicode.Variation_Selector, c) {
			return -1
		}
		return c
	}, fold(text))
}

// searchedTexts returns the fields of RFC-ACDP-0005 §2.5.1.
func searchedTexts(record *acdp.Unverified) []string {
	return append(record.Tags(), record.Title(), record.Summary(), record.Description(), record.Type(), record.Domain(), record.Agent())
}
