package toollock

import (
	"slices"

	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/contracthash"
)

// Each method here returns a new Entry, and leaves its own as it is.

// HashAlg returns the algorithm of the entry's first tool, or else the default.
func (e *Entry) HashAlg() canon.Algorithm {
	if i := slices.IndexFunc(e.pins, func(p pin) bool { return p.Category == Tools }); i >= 0 {
		return e.pins[i].alg
	}
	return contracthash.Default
}

// Repin returns the entry that accepts current, with its algorithm. Denials stay. So do
// the variants of a subject that has not drifted; those of one that has are outdated.
func (e *Entry) Repin(current *Entry) (*Entry, error) {
	drifted := map[Subject]bool{}
	for _, change := range e.differences(current) {
		drifted[change.Subject] = true
	}
	next := &Entry{denied: e.denied, complete: e.complete || current.complete}
	for _, p := range current.pins {
		if drifted[p.Subject] {
			next.pins = append(next.pins, p)
		}
	}
	alg := current.HashAlg()
	for _, p := range e.pins {
		if !drifted[p.Subject] {
			kept, err := newPin(p.Item, alg, p.clients...)
			if err != nil {
				return nil, err
			}
			next.pins = append(next.pins, kept)
		}
	}
	return next.normalized(identical)
}

// Approve adds items as variants: further definitions, beside those that are pinned.
func (e *Entry) Approve(items ...Item) (*Entry, error) {
	next, alg := &Entry{slices.Clone(e.pins), e.denied, e.complete}, e.HashAlg()
	for _, item := range items {
		if _, isPinned := e.find(item); isPinned || !e.Covers(item.Category) {
			continue
		}
		variant, err := newPin(item, alg, Other)
		if err != nil {
			return nil, err
		}
		next.pins = append(next.pins, variant)
	}
	return next.normalized(identical)
}

// Deny blocks tools by name. Their definitions stay pinned.
func (e *Entry) Deny(names ...string) *Entry {
	denied := slices.Concat(e.denied, names)
	slices.Sort(denied)
	return &Entry{e.pins, slices.Compact(denied), e.complete}
}

// Undeny undoes Deny.
func (e *Entry) Undeny(names ...string) *Entry {
	return &Entry{e.pins, slices.DeleteFunc(e.Denied(), func(name string) bool { return slices.Contains(names, name) }), e.complete}
}

// Within returns the entry without the approvals that it has beyond those of limit,
// but for the items that exempt accepts. It also returns what it has left out.
func (e *Entry) Within(limit *Entry, exempt func(Item) bool) (narrowed *Entry, leftOut []Item) {
	narrowed = &Entry{denied: e.denied, complete: e.complete || limit.complete}
	for _, p := range e.pins {
		if e.Denies(p.Subject) || limit.Allows(p.Item) || exempt(p.Item) {
			narrowed.pins = append(narrowed.pins, p)
		} else {
			leftOut = append(leftOut, p.Item)
		}
	}
	return narrowed, leftOut
}
