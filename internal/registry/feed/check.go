package feed

import (
	"context"
	"fmt"
	"hash/maphash"
	"maps"
	"slices"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/registry/store"
)

// A Checker compares a feed with the records that it follows from. It keeps one number
// for each record with a change: a hash of its changes in their order.
type Checker struct {
	seed maphash.Seed
	want map[int64]uint64
}

// NewChecker returns a Checker that expects an empty feed.
func NewChecker() *Checker { return &Checker{maphash.MakeSeed(), map[int64]uint64{}} }

func (c *Checker) add(sums map[int64]uint64, change store.Change) {
	type link struct {
		before uint64
		store.Change
	}
	sums[change.Seq] = maphash.Comparable(c.seed, link{sums[change.Seq], change})
}

// Expect notes the changes of a record that is not withheld.
func (c *Checker) Expect(body *acdp.Unverified, seq int64, events int) {
	for _, change := range OfRecord(body, seq) {
		c.add(c.want, change)
	}
	for ordinal := range events {
		c.add(c.want, OfEvent(body, seq, ordinal))
	}
}

// Compare reports each difference from what is expected, and each broken subscription.
func (c *Checker) Compare(ctx context.Context, stored store.FeedReader, problem func(where, format string, args ...any)) error {
	if listed, err := stored.ChangesListed(ctx); err != nil || !listed {
		return err
	}
	head, err := stored.FeedHead(ctx)
	if err != nil {
		return err
	}
	got := map[int64]uint64{}
	for after := int64(0); after < head.Place; after += recordsPerRead {
		rows, err := stored.Changes(ctx, after, after+recordsPerRead)
		if err != nil {
			return err
		}
		if int64(len(rows)) != min(recordsPerRead, head.Place-after) {
			problem("the feed", "it has a gap after change %d", after)
			return nil
		}
		for _, row := range rows {
			if row.Kind != "" {
				c.add(got, row.Change)
			}
		}
	}
	for _, seq := range slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(got)), maps.Keys(c.want))))) {
		if got[seq] != c.want[seq] {
			problem(fmt.Sprint("entry ", seq), "its changes in the feed are not those that its documents give")
		}
	}
	subscriptions, err := stored.Subscriptions(ctx)
	for _, subscription := range subscriptions {
		if _, err := acdp.ParseSubscriptionRequest(subscription.Request); err != nil {
			problem("subscription "+subscription.ID, "its request cannot be read")
		} else if subscription.Place < 0 || subscription.Place > head.Place {
			problem("subscription "+subscription.ID, "its place is outside the feed")
		}
	}
	return err
}
