package client

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/trust"
)

// look verifies the records that are relied on, and notes whose they are.
func (w *watcher) look(ctx context.Context) (results []trust.Result, unfinished error) {
	ids := slices.Clone(w.watched.IDs)
	for _, lineage := range w.watched.Lineages {
		versions, err := w.client.Lineage(ctx, w.authority, lineage)
		if len(versions) > 0 {
			ids = append(ids, versions[len(versions)-1].ID)
		} else {
			unfinished = errors.Join(unfinished, fmt.Errorf("%s: %w", lineage, cmp.Or(err, errors.New("the registry shows no version of it"))))
		}
	}
	before := w.relied
	if unfinished == nil {
		w.relied = map[acdp.ID]reliedOn{}
	}
	for result := range w.client.VerifyAll(ctx, slices.Values(sortedSet(ids))) {
		w.relied[result.ID] = before[result.ID]
		if record := result.Authentic(); record != nil {
			result.Abridge()
			w.relied[result.ID] = reliedOn{record.Agent(), record.Lineage()}
		}
		results = append(results, result)
	}
	return results, unfinished
}

// recheck reports what the feed has not. Its error names what could not be checked.
func (w *watcher) recheck(ctx context.Context, handle handler) (unfinished error) {
	w.file.isDue = true // which also keeps the saved cursor young
	for _, step := range []func(context.Context, handler) error{w.retryUndecided, w.recheckKeys, w.recheckRecords} {
		if unfinished = errors.Join(unfinished, step(ctx, handle)); errors.Is(unfinished, errStopped) {
			break
		}
	}
	return unfinished
}

func (w *watcher) retryUndecided(ctx context.Context, handle handler) error {
	entries := make([]*acdp.Change, len(w.place.Undecided))
	for i, text := range w.place.Undecided {
		entries[i] = acdp.ParseChange(text)
	}
	var left []json.RawMessage
	waiting := w.place.Undecided
	defer func() { w.place.Undecided = slices.Concat(left, waiting) }()
	for change := range w.client.decider.VerifyChanges(ctx, w.authority, entries) {
		if trust.VerdictOf(change.Err()) == trust.Undecided {
			left = append(left, waiting[0])
		} else if err := w.take(change, handle); err != nil {
			return err
		}
		waiting = waiting[1:]
	}
	return nil
}

// recheckKeys searches anew for every signer's revocations, and reports those of the watched signers.
func (w *watcher) recheckKeys(ctx context.Context, handle handler) (unfinished error) {
	ctx, signers := operation(ctx), slices.Clone(w.watched.Agents)
	for _, record := range w.relied {
		if record.agent != "" {
			signers = append(signers, record.agent)
		}
	}
	for _, signer := range sortedSet(signers) {
		revocations, err := w.client.decider.Rediscover(ctx, w.authority, signer)
		if !slices.Contains(w.watched.Agents, signer) {
			continue // its records' standings will tell
		}
		if err != nil {
			unfinished = errors.Join(unfinished, fmt.Errorf("the keys of %s: %w", signer, err))
		}
		for _, revocation := range revocations {
			record := revocation.Record()
			if slices.Contains(w.place.Revocations, record.ContentHash()) || record.CreatedAt().Before(w.place.Since) {
				continue
			}
			change := trust.Change{Record: trust.Result{ID: record.ID(), Report: w.client.Verify(ctx, record.ID())}, Revocation: revocation}
			if !handle(change) {
				return errStopped
			}
			w.noteReported(change)
		}
	}
	return unfinished
}

func (w *watcher) recheckRecords(ctx context.Context, handle handler) error {
	results, unfinished := w.look(ctx)
	for _, result := range results {
		if trust.StandingOf(result.Report) == trust.Unknown {
			unfinished = errors.Join(unfinished, fmt.Errorf("%s: %w", result.ID, result.Err()))
		} else if err := w.reportStanding(result, handle); err != nil {
			return err
		}
	}
	return unfinished
}

// reportStanding reports a record unless it stands as was reported last.
func (w *watcher) reportStanding(result trust.Result, handle handler) error {
	change, standing := trust.Change{Record: result}, trust.StandingOf(result.Report)
	if standing == trust.Unknown || standing == cmp.Or(w.place.Standings[result.ID], trust.Standing(acdp.Active)) {
		return nil
	}
	if !handle(change) {
		return errStopped
	}
	w.noteReported(change)
	return nil
}

// noteReported keeps a recheck from repeating a change.
func (w *watcher) noteReported(change trust.Change) {
	if _, isRelied := w.relied[change.Record.ID]; isRelied {
		if standing := trust.StandingOf(change.Record.Report); standing != trust.Unknown {
			w.place.Standings[change.Record.ID] = standing
		}
	}
	if revocation := change.Revocation; revocation != nil && slices.Contains(w.watched.Agents, revocation.Controller()) {
		w.place.Revocations = sortedSet(append(w.place.Revocations, revocation.Record().ContentHash()))
	}
}
