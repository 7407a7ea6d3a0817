package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
)

const (
	selectTerms  query = `SELECT terms FROM records WHERE seq = $1`
	markWithheld query = `UPDATE records SET withheld = TRUE, ` + markChanged + ` WHERE seq = $1`
	blankRow     query = `UPDATE records SET terms = $2, idempotency = CASE WHEN $3 THEN idempotency END, retracted = FALSE, event_count = 0,
		expires_at = NULL, period_start = NULL, period_end = NULL WHERE seq = $1`
	replaceBody  query = `UPDATE bodies SET body = $2 WHERE seq = $1`
	deleteEvents query = `DELETE FROM events WHERE seq = $1`
)

// Withhold replaces a record's body and terms, and deletes all else that its producer
// chose: its events, its changes, its dates and, unless it is to be kept, its idempotency key.
// Its place in the log stays, and so does whether it is superseded. The old bytes
// remain in the database's files until [Store.Scrub].
func (tx *Tx) Withhold(ctx context.Context, seq int64, stub []byte, terms Terms, keepsIdempotency bool) error {
	var old Terms
	if err := tx.one(ctx, selectTerms, []any{seq}, (*[]byte)(&old)); err != nil {
		return err
	}
	if err := tx.dialect.erase(ctx, tx, seq, old); err != nil {
		return err
	}
	if err := tx.dialect.post(ctx, tx, seq, []*NewRecord{{Terms: terms}}); err != nil {
		return err
	}
	if _, err := tx.exec(ctx, blankRow, seq, []byte(terms), keepsIdempotency); err != nil {
		return err
	}
	if _, err := tx.exec(ctx, replaceBody, seq, stub); err != nil {
		return err
	}
	if _, err := tx.exec(ctx, deleteEvents, seq); err != nil {
		return err
	}
	if _, err := tx.exec(ctx, blankChanges, seq); err != nil {
		return err
	}
	return tx.MarkWithheld(ctx, seq)
}

// MarkWithheld notes that a record's body is a stub.
func (tx *Tx) MarkWithheld(ctx context.Context, seq int64) error {
	_, err := tx.exec(ctx, markWithheld, seq)
	return err
}

// ErrCannotScrub reports a database whose files are out of the store's reach.
var ErrCannotScrub = errors.New("only the database's operator can rewrite its files")

// Scrub removes from the database's files what Withhold has replaced. Writes wait for it.
func (s *Store) Scrub(ctx context.Context) error { return s.dialect.scrub(ctx, s.writes.db) }

func (postgres) erase(ctx context.Context, tx *Tx, seq int64, terms Terms) error {
	var list []int64
	for term := range terms.All() {
		list = append(list, int64(term))
	}
	_, err := tx.tx.ExecContext(ctx, "DELETE FROM postings WHERE term = ANY($1) AND seq = $2", list, seq)
	return err
}

func (postgres) scrub(context.Context, *sql.DB) error { return ErrCannotScrub }

func (sqlite) erase(ctx context.Context, tx *Tx, seq int64, terms Terms) error {
	_, err := tx.tx.ExecContext(ctx, "INSERT INTO postings (postings, rowid, tokens) VALUES ('delete', ?, ?)", seq, string(appendTokens(nil, terms)))
	if err == nil {
		_, err = tx.tx.ExecContext(ctx, "UPDATE registry SET erasures = erasures + 1")
	}
	return err
}

var errStillRead = errors.New("a backup or a check is still reading the old pages")

// scrub rewrites the whole file. Zeroing freed pages would not do: SQLite leaves
// copies of a row behind in live pages whenever it moves one.
func (sqlite) scrub(ctx context.Context, db *sql.DB) error {
	conn, err := db.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	var erasures, scrubbed int64
	if err := conn.QueryRowContext(ctx, "SELECT erasures, scrubbed FROM registry").Scan(&erasures, &scrubbed); err != nil {
		return err
	}
	if scrubbed < erasures {
		// The index keeps a deleted term until its segments are merged.
		rewrite := fmt.Sprintf("INSERT INTO postings (postings) VALUES ('optimize'); VACUUM; UPDATE registry SET scrubbed = %d", erasures)
		if _, err := conn.ExecContext(ctx, rewrite); err != nil {
			return err
		}
	}
	var isBusy bool
	if err := conn.QueryRowContext(ctx, "PRAGMA wal_checkpoint(TRUNCATE)").Scan(&isBusy, new(int), new(int)); err != nil || !isBusy {
		return err
	}
	return errStillRead
}
