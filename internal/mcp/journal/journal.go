// Package journal keeps the calls that a user's guards have seen, in one SQLite file
// that they share. A call is written before it is forwarded, and its signed record
// waits here until the registry has it.
//
// Each call belongs to a Session, and only the process that holds the session's lock
// file changes it. The system frees that lock when a guard dies, and so another
// process knows when to finish its work.
package journal

import (
	"context"
	"database/sql"
	_ "embed"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/kedge-acdp/kedge/internal/sqlitefile"
)

const (
	// File is the name of the database in its folder.
	File = "journal.db"
	// Retention is how long a call is kept once it is published. No other is ever dropped.
	Retention = 90 * 24 * time.Hour

	schemaVersion = 1
)

//go:embed schema.sql
var schema string

var pragmas = []string{
	"busy_timeout(30000)",
	// A commit outlives its process. Session.Flush makes it outlive the power, so that
	// calls need not wait for the disk.
	"synchronous(NORMAL)", "fullfsync(1)",
	"wal_autocheckpoint(1000)", "journal_size_limit(33554432)",
	// A record that embeds a result must leave nothing behind.
	"secure_delete(1)",
}

// A Journal is safe for concurrent use.
type Journal struct {
	db   *sql.DB
	path string

	addPending, settlePending, removePending, addPublished *sql.Stmt
}

// Open opens the journal in a folder, and makes it if there is none.
func Open(ctx context.Context, folder string) (*Journal, error) {
	path, err := sqlitefile.Create(filepath.Join(folder, File))
	if err != nil {
		return nil, fmt.Errorf("the journal: %w", err)
	}
	j := &Journal{path: path}
	if j.db, err = sqlitefile.Open(path, pragmas, "immediate", 1); err != nil {
		return nil, j.named(err)
	}
	if err := j.prepare(ctx); err != nil {
		j.db.Close()
		return nil, j.named(err)
	}
	return j, nil
}

func (j *Journal) prepare(ctx context.Context) error {
	turn, err := sqlitefile.TakeTurn(ctx, j.path)
	if err != nil {
		return err
	}
	defer turn.Close()
	var version int
	switch err = j.db.QueryRow("PRAGMA user_version").Scan(&version); {
	case err != nil:
	case version == 0:
		// At this size a pending call and its record need no overflow page.
		_, err = j.db.Exec("PRAGMA page_size = 16384; PRAGMA journal_mode = WAL; BEGIN;" + schema + "COMMIT")
	case version > schemaVersion:
		err = fmt.Errorf("it has version %d, and this release knows up to %d: upgrade kedge", version, schemaVersion)
	}
	if err != nil {
		return err
	}
	for statement, text := range map[**sql.Stmt]string{
		&j.addPending: addPending, &j.settlePending: settlePending, &j.removePending: removePending, &j.addPublished: addPublished,
	} {
		if *statement, err = j.db.Prepare(text); err != nil {
			break
		}
	}
	return err
}

// Close comes after that of each Session.
func (j *Journal) Close() error { return j.named(j.db.Close()) }

// Prune drops the published calls that are past Retention, a few at a time so that
// no guard waits long.
func (j *Journal) Prune(ctx context.Context, now time.Time) error {
	const few = `DELETE FROM published WHERE (started_at, id) IN
		(SELECT started_at, id FROM published WHERE started_at < ? ORDER BY started_at, id LIMIT 200)`
	for {
		if dropped, err := changed(j.db.Exec(few, now.Add(-Retention).UnixMilli())); !dropped {
			return j.named(err)
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// sync puts all commits on the disk without holding a lock. SQLite keeps none on this
// file, so closing it drops none.
func (j *Journal) sync() error {
	log, err := os.OpenFile(j.path+"-wal", os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer log.Close()
	return log.Sync()
}

func (j *Journal) named(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("the journal %s: %w", j.path, err)
}

func changed(result sql.Result, err error) (bool, error) {
	if err != nil {
		return false, err
	}
	rows, err := result.RowsAffected()
	return rows > 0, err
}
