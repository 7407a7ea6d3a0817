package registry

import (
	"context"
	"slices"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/internal/registry/store"
)

// entriesPerReissue is how many records share a commit, which other writes wait for.
const entriesPerReissue = 512

// A reissue is what changes in one record.
type reissue struct {
	seq     int64
	id      acdp.ID
	receipt []byte // nil if it stays
	events  []store.Event

	// isRevived is set if it stands by a republication that may be the thief's.
	isRevived bool
	// isRetracted is set if the registry has retracted it since the theft.
	isRetracted bool
}

// reissueLog signs anew the receipts and the events of the log. Those that come
// later are by the current key.
func (c *recovery) reissueLog(ctx context.Context) error {
	head, err := c.Head(ctx)
	for start := int64(0); err == nil && start < head.TreeSize; start += entriesPerReissue {
		end := min(start+entriesPerReissue, head.TreeSize)
		err = c.reissueRange(ctx, start, end)
		c.theft.Progress.report(end, head.TreeSize)
	}
	return err
}

func (c *recovery) reissueRange(ctx context.Context, start, end int64) error {
	var records []store.Record
	if err := c.store.EachReceipt(ctx, start, end, func(record store.Record) { records = append(records, record) }); err != nil {
		return err
	}
	if int64(len(records)) != end-start {
		return damaged("the log has a gap after entry %d", start)
	}
	inputs := func(yield func(store.Record, error) bool) {
		_ = slices.ContainsFunc(records, func(record store.Record) bool { return !yield(record, ctx.Err()) })
	}
	var changes []*reissue
	for change, err := range inParallel(inputs, func(record store.Record) (*reissue, error) { return c.reissueOf(ctx, record) }) {
		if err == nil && change.isRevived {
			err = c.retractAgain(ctx, change.id)
		}
		if err != nil {
			return err
		}
		if change.isRevived || change.isRetracted {
			c.result.Retracted = append(c.result.Retracted, change.id)
		}
		if change.receipt != nil || change.events != nil {
			changes = append(changes, change)
		}
	}
	if changes == nil {
		return nil
	}
	return c.update(ctx, func(tx *store.Tx) error { return c.save(ctx, tx, changes) })
}

func (c *recovery) save(ctx context.Context, tx *store.Tx, changes []*reissue) error {
	for _, change := range changes {
		if change.receipt != nil {
			if err := tx.ReplaceReceipt(ctx, change.seq, change.receipt); err != nil {
				return err
			}
			c.result.Receipts++
		}
		for _, event := range change.events {
			if err := tx.ReplaceEvent(ctx, change.seq, event); err != nil {
				return err
			}
			c.result.Events++
		}
	}
	return nil
}

func (c *recovery) isByStolenKey(statement canon.Value) bool { return keyIDOf(statement) == c.keyID }

func keyIDOf(statement canon.Value) string { return statement.Get("signature").Get("key_id").Text() }

func (c *recovery) reissueOf(ctx context.Context, record store.Record) (*reissue, error) {
	events, err := c.store.Events(ctx, record.Row)
	if err != nil {
		return nil, err
	}
	receipt, err := canon.Parse(record.Receipt)
	change := &reissue{seq: record.Seq, id: acdp.ID(receipt.Get("ctx_id").Text())}
	if err == nil && c.isByStolenKey(receipt) {
		change.receipt, err = c.issuer.Reissue(receipt, c.public)
	}
	if err != nil {
		return nil, damaged("the receipt of entry %d: %v", record.Seq, err)
	}
	for i, event := range events {
		if err := c.reissueEvent(change, event); err != nil {
			return nil, damaged("event %d of entry %d: %v", i, record.Seq, err)
		}
	}
	return change, nil
}

// reissueEvent takes a record's events in order. What the stolen key retracted stays
// retracted, whoever held it. What it republished after the theft gets no new signature.
func (c *recovery) reissueEvent(change *reissue, stored store.Event) error {
	event, err := canon.Parse(stored.Event)
	if err != nil {
		return err
	}
	receipt, err := canon.Parse(stored.Receipt)
	if err != nil {
		return err
	}
	retracts := acdp.EventType(event.Get("event_type").Text()) == acdp.Retraction
	isDoubtful := event.Get("actor").Text() == c.DID() && c.isSinceTheft(stored.AcceptedAt)
	change.isRetracted, change.isRevived = isDoubtful && retracts, isDoubtful && !retracts && c.isByStolenKey(event)
	switch {
	case !c.isByStolenKey(receipt):
		return nil
	case c.isByStolenKey(event) && !change.isRevived:
		if stored.Event, err = c.issuer.Reissue(event, c.public); err != nil {
			return err
		}
		stored.KeyFingerprint = c.signer.PublicKey().Fingerprint()
		stored.Receipt, err = c.issuer.ReissueEventReceipt(receipt, c.public, stored.Event)
	default:
		stored.Receipt, err = c.issuer.Reissue(receipt, c.public)
	}
	change.events = append(change.events, stored)
	return err
}

func (c *recovery) retractAgain(ctx context.Context, id acdp.ID) error {
	event, err := acdp.SignEvent(c.signer, id, acdp.Retraction, "Its republication was signed with a stolen key of the registry", c.now())
	if err == nil {
		_, err = c.AppendEvent(ctx, EventSubmission{ID: id, Kind: acdp.Retraction, Request: event, Reader: c.DID()})
	}
	return err
}
