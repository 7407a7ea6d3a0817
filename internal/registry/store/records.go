package store

import (
	"context"
	"database/sql"

	"golang.org/x/mod/sumdb/tlog"
)

// A Row is a record's place in the log, its state and its dates. Times are
// microseconds since 1970.
type Row struct {
	Seq        int64
	Superseded bool
	Retracted  bool
	// Events are only appended, so the first EventCount of them belong to this
	// state however late they are read.
	EventCount int
	CreatedAt  int64

	ExpiresAt, PeriodStart, PeriodEnd sql.NullInt64
}

const rowColumns = `seq, superseded, retracted, event_count, created_at, expires_at, period_start, period_end`

func (r *Row) targets(more ...any) []any {
	return append([]any{
		&r.Seq, &r.Superseded, &r.Retracted, &r.EventCount, &r.CreatedAt, &r.ExpiresAt, &r.PeriodStart, &r.PeriodEnd,
	}, more...)
}

// A Record is a row with its documents.
type Record struct {
	Row
	ContentHash string
	Readers     string // the DIDs that may read it, between spaces; empty for everyone
	Receipt     []byte
	Body        []byte
	// Withheld says that Body is only a stub. It is always read together with it.
	Withheld bool
}

const recordColumns = rowColumns + `, withheld, content_hash, readers, receipt`

func (r *Record) targets() []any {
	return r.Row.targets(&r.Withheld, &r.ContentHash, &r.Readers, &r.Receipt, &r.Body)
}

// A NewRecord is all that is written for one record.
type NewRecord struct {
	Record
	ID          []byte
	Idempotency []byte // nil without a key
	Terms       Terms
	LeafHash    tlog.Hash
}

const (
	selectByID   query = `SELECT ` + recordColumns + `, body FROM records JOIN bodies USING (seq) WHERE id = $1`
	selectBySeqs query = `SELECT ` + recordColumns + `, body FROM records JOIN bodies USING (seq)
		WHERE seq {in numbers} ORDER BY seq DESC`
	selectRangeWithoutBodies query = `SELECT ` + recordColumns + `, NULL FROM records JOIN bodies USING (seq)
		WHERE seq >= $1 AND seq < $2 ORDER BY seq`
	selectByIdempotency query = `SELECT idempotency, seq FROM records WHERE idempotency {in blobs} AND created_at > $2`
	// A publish that comes alone looks up one key, and a list costs SQLite a temporary table.
	selectByOneIdempotency query = `SELECT idempotency, seq FROM records WHERE idempotency = $1 AND created_at > $2`
)

// ByID returns a record, or ErrNotFound.
func (r reader) ByID(ctx context.Context, id []byte) (*Record, error) {
	record := new(Record)
	if err := r.one(ctx, selectByID, []any{id}, record.targets()...); err != nil {
		return nil, err
	}
	return record, nil
}

// BySeqs returns the given records, newest first. It stops early, though never
// before the first, once their bodies pass maxBytes.
func (r reader) BySeqs(ctx context.Context, seqs []int64, maxBytes int) ([]Record, error) {
	var record Record
	records := make([]Record, 0, len(seqs))
	for _, err := range r.rows(ctx, selectBySeqs, []any{r.dialect.numbers(seqs)}, record.targets()...) {
		if err != nil {
			return nil, err
		}
		records = append(records, record)
		if maxBytes -= len(record.Body); maxBytes <= 0 {
			break
		}
	}
	return records, nil
}

// EachReceipt visits the records from start up to end, oldest first, without
// their bodies. visit must not call the store.
func (r reader) EachReceipt(ctx context.Context, start, end int64, visit func(Record)) error {
	var record Record
	for _, err := range r.rows(ctx, selectRangeWithoutBodies, []any{start, end}, record.targets()...) {
		if err != nil {
			return err
		}
		visit(record)
	}
	return nil
}

// ByIdempotency maps each of the keys that was used after a time to the record that used it.
func (r reader) ByIdempotency(ctx context.Context, keys [][]byte, after int64) (map[string]int64, error) {
	var q query
	var wanted any
	switch len(keys) {
	case 0:
		return map[string]int64{}, nil
	case 1:
		q, wanted = selectByOneIdempotency, keys[0]
	default:
		q, wanted = selectByIdempotency, r.dialect.blobs(keys)
	}
	var key []byte
	var seq int64
	seqs := make(map[string]int64)
	for _, err := range r.rows(ctx, q, []any{wanted, after}, &key, &seq) {
		if err != nil {
			return nil, err
		}
		seqs[string(key)] = max(seq, seqs[string(key)])
	}
	return seqs, nil
}

var (
	recordsTable = table{"records", []string{
		"seq", "id", "idempotency", "superseded", "retracted", "event_count",
		"created_at", "expires_at", "period_start", "period_end", "tree_hashes", "terms",
	}}
	bodiesTable = table{"bodies", []string{"seq", "content_hash", "receipt", "readers", "body"}}
)

const (
	updateTreeSize query = `UPDATE registry SET tree_size = $1`
	markSuperseded query = `UPDATE records SET superseded = TRUE, ` + markChanged + ` WHERE seq = $1 AND NOT superseded`
)

// Append adds records to the log and the index, and sets their Seq.
func (tx *Tx) Append(ctx context.Context, records []*NewRecord) error {
	if len(records) == 0 {
		return nil
	}
	first := tx.Head.TreeSize
	tree, err := tx.loadEdge(ctx, first)
	if err != nil {
		return err
	}
	rows, bodies := make([][]any, len(records)), make([][]any, len(records))
	for i, r := range records {
		r.Seq = first + int64(i)
		hashes, err := tree.add(r.Seq, r.LeafHash)
		if err != nil {
			return err
		}
		rows[i] = []any{
			r.Seq, r.ID, orNull(r.Idempotency != nil, r.Idempotency), r.Superseded, r.Retracted, int64(r.EventCount), r.CreatedAt,
			nullable(r.ExpiresAt), nullable(r.PeriodStart), nullable(r.PeriodEnd), hashes, []byte(r.Terms),
		}
		bodies[i] = []any{r.Seq, r.ContentHash, r.Receipt, r.Readers, r.Body}
	}
	if err := tx.dialect.insert(ctx, tx, recordsTable, rows); err != nil {
		return err
	}
	if err := tx.dialect.insert(ctx, tx, bodiesTable, bodies); err != nil {
		return err
	}
	if err := tx.dialect.post(ctx, tx, first, records); err != nil {
		return err
	}
	tx.Head.TreeSize += int64(len(records))
	_, err = tx.exec(ctx, updateTreeSize, tx.Head.TreeSize)
	return err
}

func nullable(n sql.NullInt64) any { return orNull(n.Valid, n.Int64) }

func orNull[T any](present bool, value T) any {
	if !present {
		return nil
	}
	return value
}

// Supersede marks a record as superseded, and reports whether this call was the first to.
func (tx *Tx) Supersede(ctx context.Context, seq int64) (first bool, err error) {
	return changedOneRow(tx.exec(ctx, markSuperseded, seq))
}
