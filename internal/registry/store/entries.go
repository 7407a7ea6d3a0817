package store

import (
	"context"
	"database/sql"
	"errors"
	"iter"
	"math"
)

// An Entry is all that the store holds of one record, sound or not.
type Entry struct {
	Record
	ID, Idempotency []byte
	Terms           Terms
	TreeHashes      []byte
	ChangedContent  string // its content hash if it is listed among the changed copies
	Events          []Event
	EventOrdinals   []int64

	// Unreadable says which parts lie on damaged pages. Their fields are zero.
	Unreadable Parts
}

// Parts are the three places where the store keeps a record.
type Parts struct {
	Row       bool // all that the others are not
	Documents bool // the body, its receipt, its content hash and its readers
	Events    bool
}

const (
	entryColumns    = rowColumns + `, id, idempotency, terms, tree_hashes, withheld, coalesce(changed_content, '')`
	documentColumns = `coalesce(content_hash, ''), coalesce(readers, ''), bodies.receipt, body`

	selectEntries query = `SELECT ` + entryColumns + `, ` + documentColumns + `,
			ordinal, coalesce(event_id, ''), coalesce(accepted_at, 0), event, events.receipt
		FROM records LEFT JOIN bodies USING (seq) LEFT JOIN events USING (seq) WHERE seq >= $1 ORDER BY seq, ordinal`
	selectEntryRow       query = `SELECT ` + entryColumns + ` FROM records WHERE seq = $1`
	selectEntryDocuments query = `SELECT ` + documentColumns + ` FROM bodies WHERE seq = $1`
)

func (e *Entry) rowTargets() []any {
	return e.Row.targets(&e.ID, &e.Idempotency, (*[]byte)(&e.Terms), &e.TreeHashes, &e.Withheld, &e.ChangedContent)
}

func (e *Entry) documentTargets() []any {
	return []any{&e.ContentHash, &e.Readers, &e.Receipt, &e.Body}
}

// Entries streams every record in the order of the log, and reads on past damaged
// pages. It ends after an error. The loop may call the store, but not the snapshot.
func (s *Snapshot) Entries(ctx context.Context) iter.Seq2[*Entry, error] {
	return func(yield func(*Entry, error) bool) {
		for next := int64(math.MinInt64); ; next++ {
			var failure error
			for entry, err := range s.entriesFrom(ctx, next) {
				if failure = err; err == nil && !yield(entry, nil) {
					return
				}
				if err == nil && entry.Seq < s.Head.TreeSize { // a damaged one can have any Seq
					next = max(next, entry.Seq+1)
				}
			}
			damaged, err := s.isDamage(ctx, failure)
			if err != nil {
				yield(nil, err)
			}
			if next = max(next, 0); !damaged || next >= s.Head.TreeSize {
				return
			}
			if entry, err := s.readByParts(ctx, next); !yield(entry, err) || err != nil {
				return
			}
		}
	}
}

func (s *Snapshot) entriesFrom(ctx context.Context, first int64) iter.Seq2[*Entry, error] {
	return func(yield func(*Entry, error) bool) {
		var row Entry
		var ordinal sql.NullInt64
		var event Event
		targets := append(append(row.rowTargets(), row.documentTargets()...), &ordinal, &event.ID, &event.AcceptedAt, &event.Event, &event.Receipt)
		var entry *Entry
		for _, err := range s.reader.rows(ctx, selectEntries, []any{first}, targets...) {
			if err = errors.Join(err, ctx.Err()); err != nil {
				yield(nil, err)
				return
			}
			if entry == nil || entry.Seq != row.Seq {
				if entry != nil && !yield(entry, nil) {
					return
				}
				entry = new(row)
			}
			if ordinal.Valid {
				entry.Events, entry.EventOrdinals = append(entry.Events, event), append(entry.EventOrdinals, ordinal.Int64)
			}
		}
		if entry != nil {
			yield(entry, nil)
		}
	}
}

// readByParts reads as much of one record as can be read.
func (s *Snapshot) readByParts(ctx context.Context, seq int64) (_ *Entry, failure error) {
	isLost := func(err error) bool {
		damaged, err := s.isDamage(ctx, err)
		if !errors.Is(err, ErrNotFound) {
			failure = errors.Join(failure, err)
		}
		return damaged || err != nil
	}
	entry := new(Entry)
	if isLost(s.reader.one(ctx, selectEntryRow, []any{seq}, entry.rowTargets()...)) {
		// Without the row's count, any number of events may be there.
		entry = &Entry{Record: Record{Row: Row{Seq: seq, EventCount: math.MaxInt32}}, Unreadable: Parts{Row: true}}
	}
	if isLost(s.reader.one(ctx, selectEntryDocuments, []any{seq}, entry.documentTargets()...)) {
		entry.Record, entry.Unreadable.Documents = Record{Row: entry.Row, Withheld: entry.Withheld}, true
	}
	events, err := s.reader.Events(ctx, entry.Row)
	entry.Events, entry.Unreadable.Events = events, isLost(err)
	for ordinal := range events {
		entry.EventOrdinals = append(entry.EventOrdinals, int64(ordinal))
	}
	if entry.Unreadable.Row {
		entry.EventCount = len(events)
	}
	return entry, failure
}

// isDamage reports whether a read failed on a damaged page, and then lets the
// snapshot go on: PostgreSQL takes nothing more in a transaction that has failed.
// It returns any other error.
func (s *Snapshot) isDamage(ctx context.Context, err error) (bool, error) {
	if !IsCorrupt(err) {
		return false, err
	}
	_, err = s.reader.tx.ExecContext(ctx, "ROLLBACK TO "+startOfSnapshot)
	return err == nil, err
}
