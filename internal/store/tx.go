package store

import (
	"context"
	"database/sql"
)

// A Head is the state that every write locks.
type Head struct {
	TreeSize   int64
	CurrentKey string
	Sealed     bool // the store has moved elsewhere and takes no more records or events
}

const (
	selectHead   query = `SELECT tree_size, current_key, sealed FROM registry`
	lockHead           = selectHead + ` {lock}`
	updateSealed query = `UPDATE registry SET sealed = $1`
)

// Head returns the committed head.
func (s *Store) Head(ctx context.Context) (Head, error) { return s.head(ctx, selectHead) }

func (r reader) head(ctx context.Context, q query) (Head, error) {
	var head Head
	err := r.one(ctx, q, nil, &head.TreeSize, &head.CurrentKey, &head.Sealed)
	return head, err
}

// A Tx is a write in progress. Its reads see its own writes.
type Tx struct {
	reader
	conn *sql.Conn
	Head Head
}

// Update runs change under the lock on the head, and commits unless it fails.
// When Update returns nil the change is on disk. After an error it may be
// saved or lost, whole; nothing is kept in memory, so the next write finds out.
func (s *Store) Update(ctx context.Context, change func(*Tx) error) error {
	conn, err := s.writes.db.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	inner, err := conn.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer inner.Rollback() //nolint:errcheck // after a commit there is nothing to undo

	tx := &Tx{reader: reader{dialect: s.dialect, pool: s.writes, tx: inner}, conn: conn}
	if tx.Head, err = tx.head(ctx, lockHead); err != nil {
		return err
	}
	if err := change(tx); err != nil {
		return err
	}
	return inner.Commit()
}

// SetSealed sets or clears the mark that [Head] reports.
func (tx *Tx) SetSealed(ctx context.Context, sealed bool) error {
	_, err := tx.exec(ctx, updateSealed, sealed)
	tx.Head.Sealed = sealed
	return err
}

func (tx *Tx) exec(ctx context.Context, q query, args ...any) (sql.Result, error) {
	return tx.statement(ctx, q).ExecContext(ctx, args...)
}

func changedOneRow(result sql.Result, err error) (bool, error) {
	if err != nil {
		return false, err
	}
	n, err := result.RowsAffected()
	return n == 1, err
}
