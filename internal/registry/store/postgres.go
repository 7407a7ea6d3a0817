package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"
)

func openPostgres(ctx context.Context, url string, mayCreate bool) (*Store, error) {
	config, err := pgx.ParseConfig(url)
	if err != nil {
		// The parser's own message may quote the password.
		return nil, errors.New("the database URL is not of the form postgres://USER:PASSWORD@HOST:PORT/NAME")
	}
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, 10*time.Second)
	if !mayCreate {
		if err := findPostgresStore(ctx, config); err != nil {
			return nil, err
		}
	}
	// Nodes that start together take turns at the migrations.
	locker, err := lock.NewPostgresSessionLocker(lock.WithLockTimeout(1, 300))
	if err != nil {
		return nil, err
	}
	writes := stdlib.OpenDB(*config, onConnect(indexPlans+durableWrites))
	writes.SetMaxOpenConns(2)
	reads := stdlib.OpenDB(*config, onConnect(indexPlans))
	connections := min(4*runtime.GOMAXPROCS(0), 24)
	reads.SetMaxOpenConns(connections)
	reads.SetMaxIdleConns(connections)
	s, err := newStore(ctx, postgres{patientLocker{locker}}, reads, writes)
	if err != nil {
		return nil, fmt.Errorf("PostgreSQL: %w", err)
	}
	s.pool.gate = &replicationGate{
		db:            stdlib.OpenDB(*config, onConnect(indexPlans)),
		commitNothing: func(ctx context.Context) error { return s.transact(ctx, func(*Tx) error { return nil }) },
	}
	return s, nil
}

// A patientLocker lets a migration take longer than the database's statement_timeout.
type patientLocker struct{ lock.SessionLocker }

func (l patientLocker) SessionLock(ctx context.Context, conn *sql.Conn) error {
	if _, err := conn.ExecContext(ctx, "SET statement_timeout = 0"); err != nil {
		return err
	}
	return l.SessionLocker.SessionLock(ctx, conn)
}

func (l patientLocker) SessionUnlock(ctx context.Context, conn *sql.Conn) error {
	_, err := conn.ExecContext(ctx, "RESET statement_timeout")
	return errors.Join(err, l.SessionLocker.SessionUnlock(ctx, conn))
}

func findPostgresStore(ctx context.Context, config *pgx.ConnConfig) error {
	conn, err := pgx.ConnectConfig(ctx, config)
	if err != nil {
		return fmt.Errorf("PostgreSQL: %w", err)
	}
	defer conn.Close(ctx)
	var exists bool
	if err := conn.QueryRow(ctx, "SELECT to_regclass('signing_keys') IS NOT NULL").Scan(&exists); err != nil || exists {
		return err
	}
	return ErrNoStore
}

func isPostgresCorrupt(err error) bool {
	const dataCorrupted, indexCorrupted = "XX001", "XX002"
	failure, ok := errors.AsType[*pgconn.PgError](err)
	return ok && (failure.Code == dataCorrupted || failure.Code == indexCorrupted)
}

const (
	// Every statement is a short walk of an index. Left to choose, the planner would
	// keep a full scan that it picked while a table was still small.
	indexPlans = `
		SET enable_seqscan = off; SET enable_bitmapscan = off; SET enable_hashjoin = off; SET enable_mergejoin = off;
		SET jit = off; SET plan_cache_mode = force_generic_plan;`
	// Commits are durable whatever the server's default, the warning about a
	// cancelled one is sent, and a frozen node loses the log's lock.
	durableWrites = `
		SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off';
		SET client_min_messages = warning;
		SET default_transaction_isolation = 'read committed';
		SET idle_in_transaction_session_timeout = '30s';`
)

func onConnect(statements string) stdlib.OptionOpenDB {
	return stdlib.OptionAfterConnect(func(ctx context.Context, conn *pgx.Conn) error {
		_, err := conn.Exec(ctx, statements)
		return err
	})
}

type postgres struct{ migrationLock lock.SessionLocker }

func (p postgres) migrations() (string, goose.Dialect, []goose.ProviderOption) {
	return "postgres", goose.DialectPostgres, []goose.ProviderOption{goose.WithSessionLocker(p.migrationLock)}
}

const postgresPostings = "SELECT seq FROM postings WHERE term = $1 AND seq < $2 ORDER BY seq DESC LIMIT $3"

var postgresMacros = strings.NewReplacer(
	"{lock}", "FOR UPDATE",
	"{self check}", "SELECT 'ok'",
	"{no time limit}", `SELECT set_config(name, '0', true) FROM pg_settings
		WHERE name IN ('statement_timeout', 'idle_in_transaction_session_timeout', 'transaction_timeout')`,
	"{in numbers}", "= ANY($1)",
	"{in blobs}", "= ANY($1)",
	"{in texts}", "= ANY($1)",
	"{postings}", postgresPostings,
	// OFFSET 0 holds the planner to one index probe for each posting.
	"{posted records}", `(`+postgresPostings+`) AS posted (posted_seq),
		LATERAL (SELECT * FROM records WHERE seq = posted_seq OFFSET 0) AS records ORDER BY posted_seq DESC`,
)

func (postgres) expand(q query) string { return postgresMacros.Replace(string(q)) }

func (postgres) ownQueries() []query { return []query{countMade} }

func (postgres) numbers(list []int64) any { return list }

func (postgres) blobs(list [][]byte) any { return list }

func (postgres) texts(list []string) any { return list }

func (postgres) term(t Term) any { return int64(t) }

func (postgres) readContext(ctx context.Context) context.Context { return ctx }

func (postgres) insert(ctx context.Context, tx *Tx, into table, rows [][]any) error {
	return tx.conn.Raw(func(conn any) error {
		_, err := conn.(*stdlib.Conn).Conn().CopyFrom(ctx, pgx.Identifier{into.name}, into.columns, pgx.CopyFromRows(rows))
		return err
	})
}

func (postgres) post(ctx context.Context, tx *Tx, first int64, records []*NewRecord) error {
	var terms, seqs []int64
	for i, record := range records {
		for term := range record.Terms.All() {
			terms, seqs = append(terms, int64(term)), append(seqs, first+int64(i))
		}
	}
	_, err := tx.tx.ExecContext(ctx, "INSERT INTO postings SELECT * FROM unnest($1::bigint[], $2::bigint[])", terms, seqs)
	return err
}
