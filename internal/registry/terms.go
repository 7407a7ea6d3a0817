package registry

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/registry/store"
)

// A field names what a term is about, and a scope which records it lists. Their
// values are part of the stored index.
type (
	field byte
	scope byte
)

const (
	fieldWord         field = 'w'
	fieldType         field = 't'
	fieldDomain       field = 'd'
	fieldTag          field = 'g'
	fieldAgent        field = 'a'
	fieldSchema       field = 's'
	fieldParent       field = 'p'
	fieldAnchor       field = 'h'
	fieldSchemeAnchor field = 'H'
	fieldFinder       field = 'f' // who may find the record; Anonymous for everyone
	fieldLineage      field = 'l'
	fieldAttested     field = 'k' // whom a key attestation is for
)

// Public and hidden records have separate lists, so an anonymous search never
// meets a hidden record, not even in its timing or its page lengths.
const (
	scopePublic scope = 'P'
	scopeHidden scope = 'H'
	scopeAll    scope = '*'
)

// A termHasher is a secret key, so that nobody can make two terms collide.
type termHasher [16]byte

func (h *termHasher) term(s scope, f field, value string) store.Term {
	input := append(make([]byte, 0, 192), h[:]...)
	digest := sha256.Sum256(append(append(input, byte(s), byte(f)), value...))
	return store.Term(binary.BigEndian.Uint64(digest[:]))
}

func (h *termHasher) ofLineage(lineage acdp.LineageID) store.Term {
	return h.term(scopeAll, fieldLineage, string(lineage))
}

// A termList gathers the terms of one record or one query.
type termList struct {
	hasher *termHasher
	scope  scope
	terms  []store.Term
}

func (l *termList) add(f field, values ...string) {
	for _, value := range values {
		if value != "" {
			l.terms = append(l.terms, l.hasher.term(l.scope, f, value))
		}
	}
}

func (l *termList) addWords(texts ...string) {
	for _, text := range texts {
		for word := range words(text) {
			l.add(fieldWord, word)
		}
	}
}

func (l *termList) addFinder(reader string) {
	l.terms = append(l.terms, l.hasher.term(l.scope, fieldFinder, reader))
}

// ofRecord returns everything that a record can be found by.
func (h *termHasher) ofRecord(record *acdp.Unverified) store.Terms {
	list := termList{h, scopeHidden, append(make([]store.Term, 0, 64), h.ofLineage(record.Lineage()))}
	switch record.Visibility() {
	case acdp.Public:
		list.scope = scopePublic
		list.addFinder(Anonymous)
	case acdp.Restricted:
		list.add(fieldFinder, append(record.Audience(), record.Agent())...)
	default:
		list.addFinder(record.Agent())
	}
	list.addWords(searchedTexts(record)...)
	list.add(fieldTag, record.Tags()...)
	list.add(fieldType, record.Type())
	list.add(fieldDomain, record.Domain())
	list.add(fieldAgent, record.Agent())
	list.add(fieldSchema, record.SchemaURI())
	list.add(fieldAttested, attestedNames(record)...)
	for _, parent := range record.DerivedFrom() {
		list.add(fieldParent, string(parent))
	}
	for _, anchor := range record.Anchors() {
		list.add(fieldAnchor, anchor.Hash)
		list.add(fieldSchemeAnchor, anchor.Scheme+" "+anchor.Hash)
	}
	return store.NewTerms(list.terms)
}

// ofQuery returns the terms of the public records that match, for the finder
// Anonymous, or else of the hidden ones. Likely rare terms come first.
func (h *termHasher) ofQuery(q *Query, finder string) []store.Term {
	list := termList{hasher: h, scope: scopePublic}
	if finder != Anonymous {
		// First of all, because most readers have few hidden records, and then nobody else's are touched.
		list.scope = scopeHidden
		list.addFinder(finder)
	}
	if q.AnchorScheme != "" {
		list.add(fieldSchemeAnchor, q.AnchorScheme+" "+q.AnchorHash)
	} else {
		list.add(fieldAnchor, q.AnchorHash)
	}
	list.add(fieldParent, string(q.DerivedFrom))
	list.add(fieldType, q.Type)
	list.addWords(q.indexedWords())
	list.add(fieldTag, q.Tags...)
	list.add(fieldAgent, q.Agent)
	list.add(fieldSchema, q.SchemaURI)
	list.add(fieldDomain, q.Domain)
	if len(list.terms) == 0 {
		list.addFinder(Anonymous)
	}
	if q.Lineage != "" {
		// It lists hidden versions too, so it must never be the only term.
		return slices.Insert(list.terms, 0, h.ofLineage(q.Lineage))
	}
	return list.terms
}
