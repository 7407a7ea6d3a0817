// Package store keeps a registry's state in SQLite or PostgreSQL.
//
// It holds bytes and numbers and knows nothing of the protocol. Both databases
// run the same statements; what differs is in sqlite.go and postgres.go. Reads
// run in parallel. Writes go through [Store.Update], one at a time across all
// processes that share the database. No read returns what a crash or a failover to
// a synchronous standby could still lose.
package store

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"path"

	"github.com/pressly/goose/v3"
)

// SchemaVersion is the number of the last migration.
const SchemaVersion = 5

var (
	// ErrNotFound reports that no row matches.
	ErrNotFound = errors.New("not in the store")
	// ErrNoStore reports a location without a registry.
	ErrNoStore = errors.New("there is no registry")
	// ErrNotEmpty reports a location that should have none.
	ErrNotEmpty = errors.New("it already holds a registry")

	errMalformedRow = errors.New("a row does not fit its table")
)

// A Store is an open database. It is safe for concurrent use.
type Store struct {
	reader
	// Writes have connections of their own, so that no flood of reads holds up a commit.
	writes *pool
}

// A Location names a database: a PostgreSQL URL or, without one, a folder for SQLite.
type Location struct {
	Dir string
	URL string
}

// Open opens the database at a location, and creates or upgrades its schema.
func Open(ctx context.Context, at Location) (*Store, error) {
	return open(ctx, at, true)
}

// OpenExisting is Open for a store that a registry has used. It fails with
// ErrNoStore on any other location, and creates nothing there.
func OpenExisting(ctx context.Context, at Location) (*Store, error) {
	s, err := open(ctx, at, false)
	if err != nil {
		return nil, err
	}
	if _, err = s.Identity(ctx); errors.Is(err, ErrNotFound) {
		err = ErrNoStore
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func open(ctx context.Context, at Location, mayCreate bool) (*Store, error) {
	if at.URL != "" {
		return openPostgres(ctx, at.URL, mayCreate)
	}
	return openSQLite(ctx, at.Dir, mayCreate)
}

// newStore takes ownership of both handles.
func newStore(ctx context.Context, d dialect, reads, writes *sql.DB) (*Store, error) {
	s := &Store{
		reader: reader{dialect: d, pool: &pool{db: reads}},
		writes: &pool{db: writes},
	}
	err := migrate(ctx, d, writes)
	if err == nil {
		err = s.pool.prepare(ctx, d, readQueries, scanQueries)
	}
	if err == nil {
		err = s.writes.prepare(ctx, d, readQueries, writeQueries, d.ownQueries())
	}
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// IsCorrupt reports whether err comes from a damaged page.
func IsCorrupt(err error) bool {
	return isSQLiteCorrupt(err) || isPostgresCorrupt(err) || errors.Is(err, errMalformedRow)
}

// Close closes every connection.
func (s *Store) Close() error {
	return errors.Join(s.pool.close(), s.writes.close())
}

//go:embed migrations
var migrations embed.FS

func migrate(ctx context.Context, d dialect, db *sql.DB) error {
	folder, name, options := d.migrations()
	files, err := fs.Sub(migrations, path.Join("migrations", folder))
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(name, db, files, append(options, goose.WithDisableGlobalRegistry(true))...)
	if err != nil {
		return err
	}
	if _, err := provider.Up(ctx); err != nil {
		return fmt.Errorf("preparing the database: %w", err)
	}
	current, err := provider.GetDBVersion(ctx)
	if err == nil && current > SchemaVersion {
		return fmt.Errorf("the database has schema version %d, and this release knows up to %d: upgrade kedge", current, SchemaVersion)
	}
	return err
}
