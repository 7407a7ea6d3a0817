package store

import (
	"context"
	"database/sql"
	"fmt"
	"strconv"
)

// A Snapshot is the whole store at one moment. Writes go on beside it.
type Snapshot struct {
	Identity Identity
	Head     Head
	Keys     []Key

	reader reader
}

const startOfSnapshot = "start"

// Snapshot begins a snapshot, which the caller closes. The database's time
// limits do not apply to it.
func (s *Store) Snapshot(ctx context.Context) (*Snapshot, error) {
	tx, err := s.pool.db.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelRepeatableRead, ReadOnly: true})
	if err != nil {
		return nil, err
	}
	snapshot := &Snapshot{reader: s.within(s.pool, tx)}
	if _, err = tx.ExecContext(ctx, s.dialect.expand("{no time limit}; SAVEPOINT "+startOfSnapshot)); err == nil {
		snapshot.Identity, err = snapshot.reader.Identity(ctx)
	}
	if err == nil {
		snapshot.Head, err = snapshot.reader.head(ctx, selectHead)
	}
	if err == nil {
		snapshot.Keys, err = snapshot.reader.Keys(ctx)
	}
	if err != nil {
		snapshot.Close()
		return nil, err
	}
	return snapshot, nil
}

// Close ends the snapshot.
func (s *Snapshot) Close() { _ = s.reader.tx.Rollback() } // it wrote nothing

const (
	selectLastParts query = `SELECT coalesce((SELECT max(seq) FROM bodies), -1), coalesce((SELECT max(seq) FROM events), -1)`
	selectPostings  query = `SELECT term, doc FROM all_postings`
)

// LastPart returns the highest Seq that has a body or an event, or -1.
func (s *Snapshot) LastPart(ctx context.Context) (int64, error) {
	var body, event int64
	err := s.reader.one(ctx, selectLastParts, nil, &body, &event)
	return max(body, event), err
}

// EachPosting visits every pair in the index of terms, in no useful order.
func (s *Store) EachPosting(ctx context.Context, visit func(term Term, seq int64)) error {
	snapshot, err := s.Snapshot(ctx)
	if err != nil {
		return err
	}
	defer snapshot.Close()
	var term postedTerm
	var seq int64
	for n, err := range snapshot.reader.rows(ctx, selectPostings, nil, &term, &seq) {
		if err == nil && n%4096 == 0 {
			err = ctx.Err()
		}
		if err != nil {
			return err
		}
		visit(Term(term), seq)
	}
	return nil
}

// A postedTerm reads a term as either database's index spells it.
type postedTerm Term

func (t *postedTerm) Scan(value any) error {
	switch value := value.(type) {
	case int64:
		*t = postedTerm(value)
	case string:
		n, _ := strconv.ParseUint(value, tokenBase, 64) // a malformed token is then a term of no record
		*t = postedTerm(n)
	default:
		return fmt.Errorf("a term of type %T", value)
	}
	return nil
}

// SelfCheck returns the faults that the database finds in its own pages and
// indexes. Only SQLite can look.
func (s *Store) SelfCheck(ctx context.Context) (faults []string, err error) {
	snapshot, err := s.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	defer snapshot.Close()
	// FTS5 checks the index by the layout that this connection last saw, and would take
	// any merge since then for damage. A search brings it up to date.
	if err := snapshot.reader.one(ctx, selectDensity, []any{s.dialect.term(0), 0, 1}, new(int64), new(int64)); err != nil {
		return nil, err
	}
	rows, err := snapshot.reader.tx.QueryContext(ctx, s.dialect.expand("{self check}"))
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var line string
		if err := rows.Scan(&line); err != nil {
			return faults, err
		}
		if line != "ok" {
			faults = append(faults, line)
		}
	}
	return faults, rows.Err()
}
