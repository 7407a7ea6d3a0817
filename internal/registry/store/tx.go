package store

import (
	"cmp"
	"context"
	"database/sql"
)

// A Head is the state that every write locks.
type Head struct {
	LogInstance string
	TreeSize    int64
	CurrentKey  string
	Sealed      bool // the store has moved elsewhere and takes no more records or events
}

const (
	selectHead   query = `SELECT log_instance, tree_size, current_key, is_sealed FROM registry`
	lockHead           = selectHead + ` {lock}`
	updateSealed query = `UPDATE registry SET is_sealed = $1`
)

// Head returns the committed head.
func (s *Store) Head(ctx context.Context) (Head, error) { return s.head(ctx, selectHead) }

func (r reader) head(ctx context.Context, q query) (Head, error) {
	var head Head
	err := r.one(ctx, q, nil, &head.LogInstance, &head.TreeSize, &head.CurrentKey, &head.Sealed)
	return head, err
}

// A Tx is a write in progress. Its reads see its own writes. What they return is
// known to be durable only once [Store.Update] has returned.
type Tx struct {
	reader
	conn *sql.Conn
	Head Head
}

// Update runs change under the lock on the head, and commits unless it fails.
// When Update returns nil the change is durable. After an error it may be
// saved or lost, whole; nothing is kept in memory, so the next write finds out.
func (s *Store) Update(ctx context.Context, change func(*Tx) error) error {
	var refusal error
	err := s.transact(ctx, func(tx *Tx) (err error) {
		if tx.Head, err = tx.head(ctx, lockHead); err != nil {
			return err
		}
		refusal = change(tx)
		return refusal
	})
	if refusal != nil {
		// It tells what change read, as in "that is done already", and no commit has confirmed that.
		return cmp.Or(s.pool.awaitDurable(ctx), refusal)
	}
	return err
}

// Fill gives an empty store its identity and its content in one transaction,
// however long that takes. It fails with ErrNotEmpty on any other store.
func (s *Store) Fill(ctx context.Context, identity Identity, fill func(*Tx) error) error {
	return s.transact(ctx, func(tx *Tx) error {
		if _, err := tx.tx.ExecContext(ctx, s.dialect.expand("{no time limit}")); err != nil {
			return err
		}
		isFirst, err := changedOneRow(tx.exec(ctx, insertIdentity, identity.Authority, identity.LogInstance, identity.Secret))
		if err != nil {
			return err
		}
		if !isFirst {
			return ErrNotEmpty
		}
		return fill(tx)
	})
}

func (s *Store) transact(ctx context.Context, change func(*Tx) error) error {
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

	tx := &Tx{reader: s.within(s.writes, inner), conn: conn}
	if err := change(tx); err != nil {
		return err
	}
	return s.dialect.commit(ctx, tx)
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
