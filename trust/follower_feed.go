package trust

import (
	"cmp"
	"context"

	"github.com/kedge-acdp/kedge/acdp"
)

// A FeedSource is a Source that can read registries' feeds of changes.
type FeedSource interface {
	Source
	// PublicChanges fetches a page that has at least the entries which anyone may see.
	PublicChanges(ctx context.Context, authority string, query acdp.ChangeQuery) (*acdp.ChangePage, error)
}

// hearRevocations brings what is known of the signers' keys up to date, so that a
// Follower does not wait for "none found" to grow old. That takes one request while a
// feed has nothing new. In any other case, and without a feed, it searches again.
//
// The first Fetch is spared this, since for many callers it is the only one.
func (f *Follower) hearRevocations(ctx context.Context) {
	if f.cursors == nil || len(f.policy.Signers) == 0 {
		f.cursors = map[string]string{}
		return
	}
	for _, authority := range f.decider.registriesFor(ctx, f.ref.Authority) {
		if f.isFeedSilent(ctx, authority) {
			continue
		}
		for _, signer := range f.policy.Signers {
			// Verification finds the answer, or the failure, in the Decider.
			_, _ = f.decider.Revocations(ctx, authority, signer)
		}
	}
}

func (f *Follower) isFeedSilent(ctx context.Context, authority string) bool {
	source, hasFeeds := f.decider.config.Source.(FeedSource)
	if !hasFeeds {
		return false
	}
	cursor := f.cursors[authority]
	delete(f.cursors, authority)
	page, err := source.PublicChanges(ctx, authority, acdp.ChangeQuery{
		ChangeFilter: acdp.ChangeFilter{Agents: f.policy.Signers, Kinds: []acdp.ChangeKind{acdp.RevocationChange}},
		Since:        cmp.Or(cursor, acdp.FeedHead),
	})
	if err != nil {
		return false
	}
	for range f.decider.VerifyChanges(ctx, authority, page.Changes) {
		f.entry = nil // any of its parts may have been signed with that key
	}
	if !page.HasMore {
		f.cursors[authority] = page.Next
	}
	return cursor != "" && len(page.Changes) == 0 && !page.HasMore
}
