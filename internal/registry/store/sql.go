package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"

	"github.com/pressly/goose/v3"
)

// A query is SQL for both databases. Its {macros} are expanded by the dialect.
type query string

// A dialect is all that differs between the databases.
type dialect interface {
	migrations() (folder string, name goose.Dialect, options []goose.ProviderOption)
	// expand replaces the macros, such as {lock} and {in numbers}.
	expand(q query) string
	// ownQueries lists the statements that commit, insert and post need prepared.
	ownQueries() []query

	// numbers, blobs, texts and term make the argument $1 of the macros.
	numbers(list []int64) any
	blobs(list [][]byte) any
	texts(list []string) any
	term(t Term) any
	// readContext returns the context to run a read under.
	readContext(ctx context.Context) context.Context

	// commit returns nil once tx is as durable as the database is set up to make it.
	commit(ctx context.Context, tx *Tx) error

	insert(ctx context.Context, tx *Tx, into table, rows [][]any) error
	// post indexes the terms of records, which are numbered from first.
	post(ctx context.Context, tx *Tx, first int64, records []*NewRecord) error
	// erase takes a record's terms out of the index, and leaves the rest for scrub.
	erase(ctx context.Context, tx *Tx, seq int64, terms Terms) error
	scrub(ctx context.Context, writes *sql.DB) error
}

// A table is a target of bulk inserts.
type table struct {
	name    string
	columns []string
}

// A pool is a set of connections with its prepared statements.
type pool struct {
	db       *sql.DB
	prepared map[query]*sql.Stmt
	gate     *replicationGate // nil where all that a read can see is durable
}

func (p *pool) awaitDurable(ctx context.Context) error {
	if p.gate == nil {
		return nil
	}
	return p.gate.await(ctx)
}

func (p *pool) close() error {
	if p.gate == nil {
		return p.db.Close()
	}
	return errors.Join(p.db.Close(), p.gate.db.Close())
}

func (p *pool) prepare(ctx context.Context, d dialect, lists ...[]query) error {
	p.prepared = make(map[query]*sql.Stmt)
	for _, q := range slices.Concat(lists...) {
		statement, err := p.db.PrepareContext(ctx, d.expand(q))
		if err != nil {
			return fmt.Errorf("preparing %q: %w", q, err)
		}
		p.prepared[q] = statement
	}
	return nil
}

// A reader has the reads that work both on a store and inside a transaction.
type reader struct {
	dialect dialect
	pool    *pool
	tx      *sql.Tx // nil outside a transaction
	// bound has the statements of tx, which keeps each one that it hands out until its end.
	bound map[query]*sql.Stmt
}

func (s *Store) within(p *pool, tx *sql.Tx) reader {
	return reader{s.dialect, p, tx, make(map[query]*sql.Stmt)}
}

func (r reader) statement(ctx context.Context, q query) *sql.Stmt {
	if r.tx == nil {
		return r.pool.prepared[q]
	}
	if r.bound[q] == nil {
		r.bound[q] = r.tx.StmtContext(ctx, r.pool.prepared[q])
	}
	return r.bound[q]
}

// one reads a query's first row into targets.
func (r reader) one(ctx context.Context, q query, args []any, targets ...any) error {
	for _, err := range r.rows(ctx, q, args, targets...) {
		return err
	}
	return ErrNotFound
}

// rows reads each row of a query into targets and then yields its number. It
// holds a connection until the loop ends, so the loop must not call the store.
func (r reader) rows(ctx context.Context, q query, args []any, targets ...any) func(yield func(int, error) bool) {
	return func(yield func(int, error) bool) {
		ctx := r.dialect.readContext(ctx)
		rows, err := r.statement(ctx, q).QueryContext(ctx, args...)
		if err != nil {
			yield(0, err)
			return
		}
		defer rows.Close()
		// The query has begun, so what it will see is settled.
		if err := r.pool.awaitDurable(ctx); err != nil {
			yield(0, err)
			return
		}
		for n := 0; rows.Next(); n++ {
			err := rows.Scan(targets...)
			if err != nil && ctx.Err() == nil {
				err = fmt.Errorf("%w: %w", errMalformedRow, err)
			}
			if !yield(n, err) {
				return
			}
		}
		if err := rows.Err(); err != nil {
			yield(0, err)
		}
	}
}

// collect returns a copy of *item for each row. The targets point into *item.
func collect[T any](ctx context.Context, r reader, q query, args []any, item *T, targets ...any) ([]T, error) {
	var items []T
	for _, err := range r.rows(ctx, q, args, targets...) {
		if err != nil {
			return nil, err
		}
		items = append(items, *item)
	}
	return items, nil
}

var readQueries = []query{
	selectIdentity, selectHead, selectKeys,
	selectByID, selectBySeqs, selectByIdempotency, selectByOneIdempotency, selectRangeWithoutBodies,
	selectEvents, selectTreeHashes, selectPosted, selectDensity,
	selectToken, selectTokens, selectLastParts,
	selectCopies, selectChangedCopies, selectWithdrawn, selectRevoked, selectRevocationsListed,
	selectFeedHead, selectMark, selectChanges, selectEvidence, selectIndexed, selectChangesListed, selectSubscription,
}

// scanQueries read a whole table.
var scanQueries = []query{selectEntries, selectEntryRow, selectEntryDocuments, selectPostings, selectSubscriptions, selectDue}

var writeQueries = []query{
	insertIdentity, lockHead, updateTreeSize, updateSealed, insertKey, updateCurrentKey,
	markSuperseded, insertEvent, updateLifecycle, deleteExpiredNonces, insertNonce,
	updateLogInstance, insertToken, deleteToken,
	insertRevoked, deleteRevokedTokens, updateRevocationsListed,
	updateStolenKey, updateReceipt, updateEvent, deleteRevoked,
	selectTerms, markWithheld, blankRow, replaceBody, deleteEvents,
	updateChangesListed, updateMarks, blankChanges,
	countSubscriptions, insertSubscription, deleteSubscription, updateDelivery, deleteRevokedSubscriptions,
}
