package trust

import (
	"context"
	"iter"
	"slices"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
)

// findingsLifetime is how long Findings stand in for a search.
const findingsLifetime = 30 * time.Second

// Findings are the whole answers to look-ups at one registry, which came in bulk. What
// they have no entry for is searched as usual.
type Findings struct {
	Authority string
	// Asked is when the request was sent.
	Asked time.Time

	// Copies has, by content hash, all the copies that Among selects.
	Copies map[string][]acdp.ID
	Among  Among
	// Revocations has, by signer, all their records of both types of revocation.
	Revocations map[string][]*acdp.Unverified
}

// With returns a Decider that fetches nothing again that came with a listing, and
// shares all else. It is for the operation in which the listing was made.
func (d *Decider) With(listed Listing) *Decider {
	knowing := *d
	knowing.atHand = listed
	return &knowing
}

// search is Source.Find, unless the findings at hand have the answer.
func (d *Decider) search(ctx context.Context, authority string, query Query) iter.Seq2[Listing, error] {
	for _, findings := range d.atHand.Findings {
		if findings.Authority != authority || findings.Asked.Before(operationStart(ctx)) || time.Since(findings.Asked) > findingsLifetime {
			continue
		}
		if listings, known := findings.answer(query); known {
			return func(yield func(Listing, error) bool) {
				for _, listed := range listings {
					if !yield(listed, nil) {
						return
					}
				}
			}
		}
	}
	return d.config.Source.Find(ctx, authority, query)
}

func (f *Findings) answer(query Query) (listings []Listing, known bool) {
	switch {
	case query.ContentHash != "" && query.Among >= f.Among:
		ids, known := f.Copies[query.ContentHash]
		if f.Among == All && query.Among != All && len(ids) > 0 {
			return nil, false // too many: each would be fetched
		}
		for _, id := range ids {
			listings = append(listings, Listed(id))
		}
		return listings, known
	case query.ContentHash == "" && query.AnchorHash == "" && query.Public &&
		slices.Contains([]string{acdp.TypeKeyRevocation, acdp.TypeInterimKeyRevocation}, query.Type):
		documents, known := f.Revocations[query.Signer]
		for _, document := range documents {
			if document.Type() == query.Type {
				listings = append(listings, Listing{Match: acdp.Match{ID: document.ID()}, Document: document})
			}
		}
		return listings, known
	}
	return nil, false
}
