// Package storetest gives tests empty databases of both kinds.
package storetest

import (
	"context"
	"crypto/rand"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/kedge-acdp/kedge/internal/registry/store"
)

// OnBoth runs test once on SQLite and once on PostgreSQL, each time on an empty database.
func OnBoth(t *testing.T, test func(t *testing.T, at store.Location)) {
	t.Helper()
	t.Run("sqlite", func(t *testing.T) { test(t, SQLite(t)) })
	t.Run("postgres", func(t *testing.T) { test(t, Postgres(t)) })
}

// SQLite returns an empty folder.
func SQLite(t testing.TB) store.Location { return store.Location{Dir: t.TempDir()} }

// Postgres returns an empty schema in the database whose URL is in
// KEDGE_TEST_POSTGRES. Without that variable it skips the test.
func Postgres(t testing.TB) store.Location {
	t.Helper()
	server := os.Getenv("KEDGE_TEST_POSTGRES")
	if server == "" {
		const why = "KEDGE_TEST_POSTGRES does not hold the URL of a PostgreSQL database"
		if os.Getenv("KEDGE_TEST_REQUIRE_ALL") == "1" {
			t.Fatal(why)
		}
		t.Skip(why)
	}
	address, err := url.Parse(server)
	if err != nil {
		t.Fatalf("KEDGE_TEST_POSTGRES: %v", err)
	}
	schema := "test_" + strings.ToLower(rand.Text())
	execute(t, server, "CREATE SCHEMA "+schema)
	t.Cleanup(func() { execute(t, server, "DROP SCHEMA "+schema+" CASCADE") })
	parameters := address.Query()
	parameters.Set("search_path", schema)
	address.RawQuery = parameters.Encode()
	return store.Location{URL: address.String()}
}

func execute(t testing.TB, server, statement string) {
	t.Helper()
	ctx := context.Background() // the test's own has ended by clean-up time
	conn, err := pgx.Connect(ctx, server)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(ctx)
	if _, err := conn.Exec(ctx, statement); err != nil {
		t.Fatal(err)
	}
}

// Open opens a store until the test ends.
func Open(t testing.TB, at store.Location) *store.Store {
	t.Helper()
	s, err := store.Open(t.Context(), at)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := s.Close(); err != nil {
			t.Error(err)
		}
	})
	return s
}
