package feed

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/registry/store"
)

const (
	recordsPerRead = 512
	bytesPerRead   = 4 << 20
)

type pastChange struct {
	store.Change
	at int64 // in milliseconds, as receipts have it
}

// ListPast fills the feed of a store that was upgraded or restored, in order of time.
// Nodes that start together may all call it: none writes before it has returned.
func (f *Feed) ListPast(ctx context.Context) error {
	if listed, err := f.Store.ChangesListed(ctx); err != nil || listed {
		return err
	}
	past, err := f.readPast(ctx)
	if err != nil {
		return err
	}
	slices.SortStableFunc(past, func(a, b pastChange) int { return cmp.Or(cmp.Compare(a.at, b.at), cmp.Compare(a.Seq, b.Seq)) })
	return f.Store.Update(ctx, func(tx *store.Tx) error {
		if listed, err := tx.ChangesListed(ctx); err != nil || listed {
			return err
		}
		for chunk := range slices.Chunk(past, recordsPerRead) {
			changes := make([]store.Change, len(chunk))
			for i, change := range chunk {
				changes[i] = change.Change
			}
			if err := tx.AppendChanges(ctx, changes); err != nil {
				return err
			}
		}
		return tx.SetChangesListed(ctx)
	})
}

// readPast reads the log from its end. Clocks differ, so no record counts as later than
// one that follows it in the log.
func (f *Feed) readPast(ctx context.Context) (past []pastChange, err error) {
	head, err := f.Store.Head(ctx)
	if err != nil {
		return nil, err
	}
	at := int64(math.MaxInt64)
	for below := head.TreeSize; below > 0; {
		var seqs []int64
		for seq := max(0, below-recordsPerRead); seq < below; seq++ {
			seqs = append(seqs, seq)
		}
		records, err := f.Store.BySeqs(ctx, seqs, bytesPerRead)
		if err != nil {
			return nil, err
		}
		below = seqs[0]
		for _, record := range records {
			below, at = record.Seq, min(at, record.CreatedAt/1000)
			if past, err = f.appendPast(ctx, past, record, at); err != nil {
				return nil, err
			}
		}
	}
	return past, nil
}

func (f *Feed) appendPast(ctx context.Context, past []pastChange, record store.Record, at int64) ([]pastChange, error) {
	body, malformed := acdp.Parse(record.Body)
	if malformed != nil || record.Withheld {
		return past, nil //nolint:nilerr // It cannot be retrieved either, and fsck reports it.
	}
	for _, change := range OfRecord(body, record.Seq) {
		past = append(past, pastChange{change, at})
	}
	events, err := f.Store.Events(ctx, record.Row)
	for ordinal, event := range events {
		at = max(at, event.AcceptedAt/1000)
		past = append(past, pastChange{OfEvent(body, record.Seq, ordinal), at})
	}
	return past, err
}
