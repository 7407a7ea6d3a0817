package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/trust"
)

// maxUndecided bounds the entries that are kept to be verified again.
const maxUndecided = 1000

// A watcher is a Watch at one registry.
type watcher struct {
	client    *Client
	options   Watch
	authority string
	watched   acdp.ChangeFilter

	file  *placeFile
	place place

	// relied has the records of watched.IDs, and the newest version of each watched lineage.
	relied      map[acdp.ID]reliedOn
	hasLooked   bool
	nextRecheck time.Time
}

// reliedOn is empty for a record that could not be fetched.
type reliedOn struct {
	agent   string
	lineage acdp.LineageID
}

// A handler reports whether it has handled a change. If not, the watch ends.
type handler func(trust.Change) bool

func (w *watcher) catchUp(ctx context.Context, handle handler) error {
	if !w.hasLooked {
		// What is not found now is watched more widely, and the recheck reports it.
		_, _ = w.look(ctx)
		w.hasLooked = true
	}
	err := w.readFeed(ctx, handle)
	if errors.Is(err, ErrNoFeed) {
		if w.watched.Len() == 0 || len(w.watched.Agents) > 0 {
			return fmt.Errorf("%w: %w", ErrCannotWatch, err)
		}
		w.client.notifyOnce(err.Error() + ": a record's standing is reported, and not each change")
		err = nil
	}
	if now := w.client.config.Now(); err == nil && !now.Before(w.nextRecheck) {
		w.nextRecheck = now.Add(cmp.Or(w.options.Recheck, DefaultRecheck))
		err = w.recheck(ctx, handle)
	}
	return cmp.Or(err, w.file.save(w.place))
}

func (w *watcher) readFeed(ctx context.Context, handle handler) error {
	for hasMore, hasResynced := true, false; hasMore; {
		capabilities, err := w.client.Capabilities(ctx, w.authority)
		if err != nil {
			return err
		}
		page, err := w.client.ownChanges(ctx, w.authority, acdp.ChangeQuery{ChangeFilter: w.filterFor(capabilities), Since: w.place.Cursor})
		if code := acdp.CodeOf(err); (code == acdp.CursorExpired || code == acdp.InvalidCursor) && !hasResynced {
			w.resync()
			hasResynced = true
			continue
		}
		if err != nil {
			return err
		}
		if page.HasMore && page.Next == w.place.Cursor {
			return fmt.Errorf("the feed of %s does not move on", w.authority)
		}
		if hasMore, err = page.HasMore, w.takePage(ctx, page, handle); err != nil {
			return errors.Join(err, w.file.save(w.place))
		}
	}
	return nil
}

// resync follows RFC-ACDP-0018 §7: all that is watched is verified again. Only the feed
// can list what a wider watch covers, so that reads it from its start on the way to the head.
func (w *watcher) resync() {
	w.place.Cursor, w.place.Handled, w.nextRecheck = "", nil, time.Time{}
	again := "its changes come again from the start"
	if len(w.watched.IDs) > 0 && w.watched.Len() == len(w.watched.IDs) {
		w.place.Cursor, again = acdp.FeedHead, "each record is verified again"
	}
	w.client.config.Notify(fmt.Sprintf("the registry %s no longer knows this watch's place, as after a restore: %s", w.authority, again))
}

// filterFor returns what to ask a registry for: no less than is watched, and if need be everything.
func (w *watcher) filterFor(capabilities *acdp.Capabilities) acdp.ChangeFilter {
	filter := w.exactFilter()
	if length := w.options.BucketLength; length > 0 {
		lineages, agents := slices.Clone(w.watched.Lineages), slices.Clone(w.watched.Agents)
		for _, record := range w.relied {
			lineages, agents = append(lineages, record.lineage), append(agents, record.agent)
		}
		if filter = (acdp.ChangeFilter{LineageBuckets: bucketsOf(lineages, length), AgentBuckets: bucketsOf(agents, length)}); slices.Contains(agents, "") {
			return acdp.ChangeFilter{}
		}
	}
	if filter.Len() > limitOf(capabilities, "max_change_filters") || !takesBuckets(capabilities, filter) {
		return acdp.ChangeFilter{}
	}
	return filter
}

// exactFilter has each lineage's newest version, which brings the revocations of its signer.
func (w *watcher) exactFilter() acdp.ChangeFilter {
	filter := w.watched
	filter.IDs = slices.Sorted(maps.Keys(w.relied))
	return filter
}

func bucketsOf[T ~string](values []T, length int) (buckets []string) {
	for _, value := range values {
		buckets = append(buckets, acdp.Bucket(value, length))
	}
	return sortedSet(buckets)
}

func (w *watcher) mayHaveSigned(agent string) bool {
	for _, record := range w.relied {
		if record.agent == agent || record.agent == "" {
			return true
		}
	}
	return false
}

// takePage moves the cursor only when all before it is handled.
func (w *watcher) takePage(ctx context.Context, page *acdp.ChangePage, handle handler) error {
	filter := w.exactFilter()
	entries := slices.DeleteFunc(page.Changes, func(entry *acdp.Change) bool {
		return !filter.Selects(entry.Kind(), entry.ID(), entry.Lineage(), entry.Agent(), w.mayHaveSigned)
	})
	for change := range w.client.decider.VerifyChanges(ctx, w.authority, entries) {
		name := nameOf(change.Entry.JSON())
		if slices.Contains(w.place.Handled, name) {
			continue
		}
		if err := w.take(change, handle); err != nil {
			return err
		}
		w.place.Handled = append(w.place.Handled, name)
	}
	isFirst := w.place.Cursor == acdp.FeedHead
	if w.place.Cursor, w.place.Handled = page.Next, nil; len(entries) > 0 || isFirst {
		w.file.isDue = true
		return w.file.save(w.place)
	}
	return nil
}

func (w *watcher) take(change trust.Change, handle handler) error {
	err := change.Err()
	if errors.Is(err, trust.ErrOutage) {
		return err
	}
	if !handle(change) {
		return errStopped
	}
	w.file.isDue = true
	if change.Event == nil && len(w.relied) > 0 {
		w.nextRecheck = time.Time{} // another record may have fallen with it, or have taken its place
	}
	switch trust.VerdictOf(err) {
	case trust.Yes:
		w.noteReported(change)
		return nil
	case trust.Undecided:
		w.place.Undecided = append(w.place.Undecided, change.Entry.JSON())
		w.place.Undecided = w.place.Undecided[max(0, len(w.place.Undecided)-maxUndecided):]
	}
	// What the record itself shows counts, whatever was wrong with the entry.
	record := change.Record.Authentic()
	if record != nil && record.Status().IsWithdrawn() && w.exactFilter().Selects(acdp.LifecycleChange, record.ID(), record.Lineage(), record.Agent(), nil) {
		return w.reportStanding(change.Record, handle)
	}
	return nil
}
