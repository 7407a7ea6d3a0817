package feed

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/registry/store"
)

const (
	recordsPerRead = 512
	bytesPerRead   = 4 << 20
)

// A pastChange only points to its record. With their texts, a large store's changes
// would not fit in the registry's memory.
type pastChange struct {
	at           int64 // in milliseconds, as receipts have it
	seq, ordinal int64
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
	slices.SortStableFunc(past, func(a, b pastChange) int { return cmp.Or(cmp.Compare(a.at, b.at), cmp.Compare(a.seq, b.seq)) })
	return f.Store.Update(ctx, func(tx *store.Tx) error {
		if listed, err := tx.ChangesListed(ctx); err != nil || listed {
			return err
		}
		for chunk := range slices.Chunk(past, recordsPerRead) {
			if err := writePast(ctx, tx, chunk); err != nil {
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
	note := func(record store.Record, body *acdp.Unverified) error {
		if at = min(at, record.CreatedAt/1000); body == nil {
			return nil
		}
		if len(OfRecord(body, record.Seq)) > 0 {
			past = append(past, pastChange{at, record.Seq, store.NoEvent})
		}
		events, err := f.Store.Events(ctx, record.Row)
		acceptedAt := at
		for ordinal, event := range events {
			acceptedAt = max(acceptedAt, event.AcceptedAt/1000)
			past = append(past, pastChange{acceptedAt, record.Seq, int64(ordinal)})
		}
		return err
	}
	for below := head.TreeSize; below > 0; below -= recordsPerRead {
		var seqs []int64
		for seq := max(0, below-recordsPerRead); seq < below; seq++ {
			seqs = append(seqs, seq)
		}
		if err := eachBody(ctx, f.Store, seqs, note); err != nil {
			return nil, err
		}
	}
	return past, nil
}

func writePast(ctx context.Context, tx *store.Tx, past []pastChange) error {
	placesOf := map[int64][]int{}
	for place, change := range past {
		placesOf[change.seq] = append(placesOf[change.seq], place)
	}
	changes := make([][]store.Change, len(past))
	err := eachBody(ctx, tx, slices.Sorted(maps.Keys(placesOf)), func(record store.Record, body *acdp.Unverified) error {
		for _, place := range placesOf[record.Seq] {
			switch ordinal := past[place].ordinal; {
			case body == nil:
			case ordinal == store.NoEvent:
				changes[place] = OfRecord(body, record.Seq)
			default:
				changes[place] = []store.Change{OfEvent(body, record.Seq, int(ordinal))}
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return tx.AppendChanges(ctx, slices.Concat(changes...))
}

type recordReader interface {
	BySeqs(ctx context.Context, seqs []int64, maxBytes int) ([]store.Record, error)
}

// eachBody visits the records of ascending seqs, newest first. The body is nil if it is
// withheld, or malformed, which fsck reports.
func eachBody(ctx context.Context, from recordReader, seqs []int64, visit func(store.Record, *acdp.Unverified) error) error {
	for len(seqs) > 0 {
		records, err := from.BySeqs(ctx, seqs, bytesPerRead)
		if len(records) == 0 {
			return err
		}
		for _, record := range records {
			body, malformed := acdp.Parse(record.Body)
			if malformed != nil || record.Withheld {
				body = nil
			}
			if err := visit(record, body); err != nil {
				return err
			}
		}
		unread, _ := slices.BinarySearch(seqs, records[len(records)-1].Seq)
		seqs = seqs[:unread]
	}
	return nil
}
