package registry

import (
	"slices"
	"strings"

	"github.com/kedge-acdp/kedge/acdp"
)

// maxScannedBodies is how many records one page of a search by prefix reads. The index
// holds hashes of whole words, so only the other filters narrow such a search down.
const maxScannedBodies = 1000

func (q *Query) scansBodies() bool { return q.Prefix && strings.TrimSpace(q.Words) != "" }

// indexedWords are those that the index must have for a match.
func (q *Query) indexedWords() string {
	if q.Prefix {
		return ""
	}
	return q.Words
}

// textFilter returns the part of the query that only a record's body can answer.
func (q *Query) textFilter() func(*acdp.Unverified) bool {
	if !q.scansBodies() {
		return literalsOf(q.Words).areIn
	}
	asked := foldLoosely(q.Words)
	prefixes, wanted := slices.Compact(slices.Sorted(words(asked))), literalsOf(asked)
	return func(record *acdp.Unverified) bool {
		text := foldLoosely(strings.Join(searchedTexts(record), " "))
		isAbsent := func(part string) bool { return !strings.Contains(text, part) }
		return !slices.ContainsFunc(prefixes, isAbsent) && !slices.ContainsFunc(wanted, isAbsent) && startWords(prefixes, text)
	}
}

// foldLoosely also takes the Turkish ı for an i: both have the capital I.
func foldLoosely(text string) string { return strings.ReplaceAll(foldLiteral(text), "ı", "i") }

func startWords(prefixes []string, text string) bool {
	sorted := slices.Sorted(words(text))
	return !slices.ContainsFunc(prefixes, func(prefix string) bool {
		i, _ := slices.BinarySearch(sorted, prefix)
		return i == len(sorted) || !strings.HasPrefix(sorted[i], prefix)
	})
}
