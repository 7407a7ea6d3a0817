package storetest

import (
	"database/sql"
	"path/filepath"
	"testing"

	"github.com/kedge-acdp/kedge/internal/registry/store"
)

// SQL opens a database behind the store's back, until the test ends.
func SQL(t testing.TB, at store.Location) *sql.DB {
	t.Helper()
	driver, source := "pgx", at.URL
	if source == "" {
		driver, source = "sqlite", filepath.Join(at.Dir, store.SQLiteFile)
	}
	db, err := sql.Open(driver, source)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { db.Close() })
	return db
}
