package store

import (
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"

	"github.com/pressly/goose/v3"
	driver "modernc.org/sqlite"
	codes "modernc.org/sqlite/lib"

	"github.com/kedge-acdp/kedge/internal/sqlitefile"
)

// SQLiteFile is the name of the database in a data folder.
const SQLiteFile = "registry.db"

const busyTimeout = "busy_timeout(10000)"

// Cache sizes are for each connection, and negative ones are in KiB.
var (
	sqliteReadPragmas  = []string{busyTimeout, "query_only(1)", "cache_size(-8192)"}
	sqliteWritePragmas = []string{
		busyTimeout, "journal_mode(WAL)", "cache_size(-16384)",
		// A commit is on disk when it returns. On macOS that takes fullfsync.
		"synchronous(FULL)", "fullfsync(1)",
		// Rare checkpoints write each busy index page once instead of many times.
		"wal_autocheckpoint(16384)", fmt.Sprintf("journal_size_limit(%d)", walLimit),
	}
)

func openSQLite(ctx context.Context, dir string, mayCreate bool) (*Store, error) {
	if _, err := os.Stat(filepath.Join(dir, SQLiteFile)); os.IsNotExist(err) && !mayCreate {
		return nil, ErrNoStore
	}
	path, err := sqlitefile.Create(filepath.Join(dir, SQLiteFile))
	if err != nil {
		return nil, err
	}
	turn, err := sqlitefile.TakeTurn(ctx, path)
	if err != nil {
		return nil, err
	}
	defer turn.Close()
	writes, err := sqlitefile.Open(path, sqliteWritePragmas, "immediate", 1)
	if err != nil {
		return nil, err
	}
	reads, err := sqlitefile.Open(path, sqliteReadPragmas, "deferred", min(2*runtime.GOMAXPROCS(0), 16))
	if err != nil {
		writes.Close()
		return nil, err
	}
	s, err := newStore(ctx, sqlite{&wal{path: path + "-wal"}}, reads, writes)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return s, nil
}

func isSQLiteCorrupt(err error) bool {
	failure, ok := errors.AsType[*driver.Error](err)
	return ok && (failure.Code()&0xff == codes.SQLITE_CORRUPT || failure.Code() == codes.SQLITE_NOTADB)
}

type sqlite struct{ *wal }

func (sqlite) migrations() (string, goose.Dialect, []goose.ProviderOption) {
	return "sqlite", goose.DialectSQLite3, nil
}

// SQLite would plan a statement again on each run if it could see the values of
// its bounds. The subqueries hide them.
var sqliteMacros = strings.NewReplacer(
	"{lock}", "", // BEGIN IMMEDIATE has taken it
	"{self check}", "PRAGMA integrity_check",
	"{no time limit}", "SELECT 1",
	"{in numbers}", "IN (SELECT value FROM json_each($1))",
	"{in blobs}", "IN (SELECT unhex(value) FROM json_each($1))",
	"{in texts}", "IN (SELECT value FROM json_each($1))",
	"{postings}", `SELECT rowid AS seq FROM postings
		WHERE postings MATCH $1 AND rowid < (SELECT $2) ORDER BY rowid DESC LIMIT (SELECT $3)`,
	"{posted records}", `postings CROSS JOIN records ON seq = postings.rowid
		WHERE postings MATCH $1 AND postings.rowid < (SELECT $2) ORDER BY postings.rowid DESC LIMIT (SELECT $3)`,
)

func (sqlite) expand(q query) string { return sqliteMacros.Replace(string(q)) }

var sqlitePostings = table{"postings", []string{"rowid", "tokens"}}

func (sqlite) ownQueries() []query {
	return []query{sqliteInsert(recordsTable), sqliteInsert(bodiesTable), sqliteInsert(sqlitePostings), sqliteInsert(changesTable)}
}

func sqliteInsert(into table) query {
	return query(fmt.Sprintf("INSERT INTO %s (%s) VALUES (?%s)",
		into.name, strings.Join(into.columns, ", "), strings.Repeat(", ?", len(into.columns)-1)))
}

func (sqlite) numbers(list []int64) any {
	return jsonArray(list, func(text []byte, n int64) []byte { return strconv.AppendInt(text, n, 10) })
}

func (sqlite) blobs(list [][]byte) any {
	return jsonArray(list, func(text, blob []byte) []byte {
		return append(hex.AppendEncode(append(text, '"'), blob), '"')
	})
}

// texts takes hashes and DIDs, which JSON quotes as Go does.
func (sqlite) texts(list []string) any { return jsonArray(list, strconv.AppendQuote) }

func jsonArray[T any](list []T, appendItem func([]byte, T) []byte) string {
	text := []byte{'['}
	for i, item := range list {
		if i > 0 {
			text = append(text, ',')
		}
		text = appendItem(text, item)
	}
	return string(append(text, ']'))
}

func (sqlite) term(t Term) any { return string(appendToken(nil, t)) }

const tokenBase = 32

// appendToken spells a term as one lower-case word, which FTS5 never takes for an operator.
func appendToken(text []byte, t Term) []byte { return strconv.AppendUint(text, uint64(t), tokenBase) }

func appendTokens(text []byte, terms Terms) []byte {
	for term := range terms.All() {
		text = append(appendToken(text, term), ' ')
	}
	return text
}

// A local read is over sooner than a goroutine to watch for cancellation can start.
func (sqlite) readContext(context.Context) context.Context { return context.Background() }

func (d sqlite) commit(ctx context.Context, tx *Tx) error {
	if err := tx.tx.Commit(); err != nil {
		return err
	}
	d.committed(ctx, tx.conn)
	return nil
}

func (sqlite) insert(ctx context.Context, tx *Tx, into table, rows [][]any) error {
	statement := tx.statement(ctx, sqliteInsert(into))
	for _, row := range rows {
		if _, err := statement.Exec(row...); err != nil {
			return err
		}
	}
	return nil
}

func (d sqlite) post(ctx context.Context, tx *Tx, first int64, records []*NewRecord) error {
	rows := make([][]any, len(records))
	var text []byte
	for i, record := range records {
		text = appendTokens(text[:0], record.Terms)
		rows[i] = []any{first + int64(i), string(text)}
	}
	return d.insert(ctx, tx, sqlitePostings, rows)
}
