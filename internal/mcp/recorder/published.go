package recorder

import (
	"context"
	"errors"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/internal/format/trail"
	"github.com/kedge-acdp/kedge/trust"
)

// maxClockLead is how far a guard's clock may be ahead of its registry's.
const maxClockLead = 24 * time.Hour

// A PublishedCall is a call as a registry has it.
type PublishedCall struct {
	trail.Call
	Record trust.Result
	// Flaw is why the record says nothing that can be shown.
	Flaw error
}

// ReadTrail yields the calls that guards have published, the latest to arrive first.
// An error ends it, and means that it is incomplete.
func ReadTrail(ctx context.Context, c *client.Client, filter trail.Filter, signers ...string) iter.Seq2[PublishedCall, error] {
	query := client.Query{Tags: filter.Tags()}
	if !filter.Since.IsZero() {
		query.CreatedAfter = filter.Since.Add(-maxClockLead)
	}
	if filter.Outcome != "" && filter.Outcome != trail.OK && filter.Outcome != trail.ToolError {
		query.Type = trail.Type
	}
	return func(yield func(PublishedCall, error) bool) {
		// Whoever can read a record can publish a copy of it, which is no second call.
		seen := map[string]bool{}
		for result, err := range search(ctx, c, query, signers...) {
			if err != nil {
				yield(PublishedCall{}, err)
				return
			}
			call := PublishedCall{Record: result, Flaw: trust.FlawOf(result.Report)}
			if call.Flaw == nil {
				record := result.Authentic()
				call.Call, call.Flaw = trail.Read(record)
				if errors.Is(call.Flaw, trail.ErrNoCall) || call.Flaw == nil && !filter.Fits(call.Call) || seen[record.ContentHash()] {
					continue
				}
				seen[strings.Clone(record.ContentHash())] = true
			}
			if !yield(call, nil) {
				return
			}
		}
	}
}

// search finds the signers' records in every status, newest first: a retraction takes
// no call out of the trail.
func search(ctx context.Context, c *client.Client, query client.Query, signers ...string) iter.Seq2[trust.Result, error] {
	var searches []iter.Seq2[trust.Result, error]
	query.Status = "any"
	for _, query.Agent = range signers {
		searches = append(searches, c.Search(ctx, query))
	}
	return newestFirst(searches)
}

// newestFirst merges searches that are each in that order.
func newestFirst(searches []iter.Seq2[trust.Result, error]) iter.Seq2[trust.Result, error] {
	type head struct {
		result trust.Result
		err    error
		next   func() (trust.Result, error, bool)
	}
	arrival := func(h head) time.Time {
		if h.err != nil || h.result.Authentic() == nil {
			return time.Now().Add(maxClockLead) // what cannot be placed goes first
		}
		return h.result.Authentic().CreatedAt()
	}
	return func(yield func(trust.Result, error) bool) {
		var heads []head
		advance := func(next func() (trust.Result, error, bool)) {
			if result, err, ok := next(); ok {
				heads = append(heads, head{result, err, next})
			}
		}
		for _, search := range searches {
			next, stop := iter.Pull2(search)
			defer stop()
			advance(next)
		}
		for len(heads) > 0 {
			slices.SortFunc(heads, func(a, b head) int { return arrival(b).Compare(arrival(a)) })
			newest := heads[0]
			if heads = heads[1:]; !yield(newest.result, newest.err) {
				return
			}
			advance(newest.next)
		}
	}
}
