// Package sqlitefile opens SQLite databases that only their owner may read.
package sqlitefile

import (
	"context"
	"database/sql"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
	_ "modernc.org/sqlite" // the driver
)

// Create makes an empty database if there is none, since SQLite would let everyone
// read it. It returns the absolute path.
func Create(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return "", err
	}
	// Closing a file that SQLite has open in this process would drop its locks.
	file, err := os.OpenFile(path, os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if os.IsExist(err) {
		return path, nil
	}
	if err != nil {
		return "", err
	}
	return path, file.Close()
}

// TakeTurn makes processes that start together set a database up one after another.
// Closing the lock ends the turn.
func TakeTurn(ctx context.Context, path string) (*flock.Flock, error) {
	turn := flock.New(path + "-lock")
	_, err := turn.TryLockContext(ctx, 10*time.Millisecond)
	return turn, err
}

// Open returns a pool of connections to the database at an absolute path.
func Open(path string, pragmas []string, txLock string, connections int) (*sql.DB, error) {
	source := url.URL{
		Scheme:   "file",
		Path:     "/" + strings.TrimPrefix(filepath.ToSlash(path), "/"),
		RawQuery: url.Values{"_pragma": pragmas, "_txlock": {txLock}}.Encode(),
	}
	db, err := sql.Open("sqlite", source.String())
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(connections)
	db.SetMaxIdleConns(connections)
	return db, nil
}
