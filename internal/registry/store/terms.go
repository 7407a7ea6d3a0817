package store

import (
	"encoding/binary"
	"iter"
	"slices"
	"sort"
)

// A Term is the hash of one fact about a record that it can be found by.
type Term uint64

const termSize = 8

// Terms is a set of terms as a row holds it: sorted and packed.
type Terms []byte

// NewTerms packs a list, which it sorts in place.
func NewTerms(list []Term) Terms {
	slices.Sort(list)
	list = slices.Compact(list)
	terms := make(Terms, 0, len(list)*termSize)
	for _, term := range list {
		terms = binary.BigEndian.AppendUint64(terms, uint64(term))
	}
	return terms
}

// All yields the terms in order.
func (t Terms) All() iter.Seq[Term] {
	return func(yield func(Term) bool) {
		for i := range t.len() {
			if !yield(t.at(i)) {
				return
			}
		}
	}
}

func (t Terms) len() int { return len(t) / termSize }

func (t Terms) at(i int) Term { return Term(binary.BigEndian.Uint64(t[i*termSize:])) }

// Has reports whether a term is in the set.
func (t Terms) Has(term Term) bool {
	i := sort.Search(t.len(), func(i int) bool { return t.at(i) >= term })
	return i < t.len() && t.at(i) == term
}

func (t Terms) hasAll(wanted []Term) bool {
	return !slices.ContainsFunc(wanted, func(term Term) bool { return !t.Has(term) })
}
