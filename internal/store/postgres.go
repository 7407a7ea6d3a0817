package store

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"
)

func openPostgres(ctx context.Context, url string) (*Store, error) {
	config, err := pgx.ParseConfig(url)
	if err != nil {
		// The parser's own message may quote the password.
		return nil, errors.New("the database URL is not of the form postgres://USER:PASSWORD@HOST:PORT/NAME")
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
	s, err := newStore(ctx, postgres{locker}, reads, writes)
	if err != nil {
		return nil, fmt.Errorf("PostgreSQL: %w", err)
	}
	return s, nil
}

const (
	// Every statement is a short walk of an index. Left to choose, the planner would
	// keep a full scan that it picked while a table was still small.
	indexPlans = `
		SET enable_seqscan = off; SET enable_bitmapscan = off; SET enable_hashjoin = off; SET enable_mergejoin = off;
		SET jit = off; SET plan_cache_mode = force_generic_plan;`
	// Commits are durable whatever the server's default, and a frozen node loses the log's lock.
	durableWrites = `
		SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off';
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
	"{in numbers}", "= ANY($1)",
	"{in blobs}", "= ANY($1)",
	"{postings}", postgresPostings,
	// OFFSET 0 holds the planner to one index probe for each posting.
	"{posted records}", `(`+postgresPostings+`) AS posted (posted_seq),
		LATERAL (SELECT * FROM records WHERE seq = posted_seq OFFSET 0) AS records ORDER BY posted_seq DESC`,
)

func (postgres) expand(q query) string { return postgresMacros.Replace(string(q)) }

func (postgres) ownQueries() []query { return nil }

func (postgres) numbers(list []int64) any { return list }

func (postgres) blobs(list [][]byte) any { return list }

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
