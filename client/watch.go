package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/trust"
)

// The defaults of a Watch.
const (
	DefaultWatchInterval = 5 * time.Second
	DefaultRecheck       = 5 * time.Minute
)

// A Watch says which changes to follow. Its zero value follows all that the reader may
// see at Config.Registry, from the oldest on.
type Watch struct {
	// IDs are followed at their own registries, and Lineages and Signers at Config.Registry.
	// Each brings the revocations of its signer's keys too.
	IDs      []acdp.ID
	Lineages []acdp.LineageID
	Signers  []string

	// Folder keeps the watch's place across runs. Watches of other things, by other readers
	// or under another Name each have their own place in it.
	Folder string
	Name   string
	// FromNow has a watch without a saved place skip the feed's past.
	FromNow bool
	// Once ends the watch when it has reached the present.
	Once bool

	// Interval is the time between two looks at the feed.
	Interval time.Duration
	// Hints, if set, cuts that time short. Send it what acdp.VerifyHint returns.
	Hints <-chan acdp.Hint
	// Recheck is how often what is named above is verified again, for what no feed tells:
	// an expiry, a withheld record, a withdrawn copy, a revocation at another registry.
	Recheck time.Duration
	// BucketLength, if set, tells the registry only so many hex digits of the hash of each
	// lineage and signer. A registry that does not take them is told nothing.
	BucketLength int
}

// Watch yields each change at least once, in the order of its registry's feed. A change
// counts as handled when the loop goes on after it. After a break, a crash or an expired
// cursor, some come again.
//
// An error loses nothing: if the loop goes on, the watch tries again after Interval. An
// entry that does not verify is no error of the watch, but a change with an Err of its
// own. If that is undecided, it comes again once it is decided.
//
// The sequence ends with ctx, or after an error that is ErrCannotWatch.
func (c *Client) Watch(ctx context.Context, watch Watch) iter.Seq2[trust.Change, error] {
	return func(yield func(trust.Change, error) bool) {
		watchers, err := c.watchersOf(watch)
		defer func() {
			for _, w := range watchers {
				w.file.close()
			}
		}()
		if err != nil {
			yield(trust.Change{}, fmt.Errorf("%w: %w", ErrCannotWatch, err))
			return
		}
		for {
			for _, w := range watchers {
				err := w.catchUp(ctx, func(change trust.Change) bool { return ctx.Err() == nil && yield(change, nil) })
				if errors.Is(err, errStopped) || ctx.Err() != nil || err != nil && !yield(trust.Change{}, err) || errors.Is(err, ErrCannotWatch) {
					return
				}
			}
			if watch.Once {
				return
			}
			select {
			case <-ctx.Done():
				return
			case _, isOpen := <-watch.Hints:
				if !isOpen {
					watch.Hints = nil
				}
			case <-time.After(cmp.Or(watch.Interval, DefaultWatchInterval)):
			}
		}
	}
}

// ErrCannotWatch marks an error that waiting does not mend.
var ErrCannotWatch = errors.New("cannot watch")

var errStopped = errors.New("the loop has ended")

// watchersOf returns one watcher for each registry. Beside an error it returns those to close.
func (c *Client) watchersOf(watch Watch) (watchers []*watcher, err error) {
	whole := acdp.ChangeFilter{IDs: sortedSet(watch.IDs), Lineages: sortedSet(watch.Lineages), Agents: sortedSet(watch.Signers)}
	if err := whole.Check(); err != nil {
		return nil, err
	}
	if min(watch.Interval, watch.Recheck) < 0 || watch.BucketLength < 0 || watch.BucketLength > acdp.MaxBucketLength {
		return nil, fmt.Errorf("its times must not be negative, and a bucket has at most %d digits", acdp.MaxBucketLength)
	}
	filters := map[string]acdp.ChangeFilter{}
	if len(whole.IDs) == 0 || whole.Len() > len(whole.IDs) {
		filters[c.home] = acdp.ChangeFilter{Lineages: whole.Lineages, Agents: whole.Agents}
	}
	for _, id := range whole.IDs {
		filter := filters[id.Authority()]
		filter.IDs = append(filter.IDs, id)
		filters[id.Authority()] = filter
	}
	for _, authority := range slices.Sorted(maps.Keys(filters)) {
		w := &watcher{client: c, options: watch, authority: authority, watched: filters[authority], relied: map[acdp.ID]reliedOn{}}
		if err := w.open(); err != nil {
			return watchers, err
		}
		watchers = append(watchers, w)
	}
	return watchers, nil
}

func sortedSet[T cmp.Ordered](values []T) []T {
	return slices.Compact(slices.Sorted(slices.Values(values)))
}
