package store_test

import (
	"database/sql"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/mod/sumdb/tlog"
	"golang.org/x/sync/errgroup"

	"github.com/kedge-acdp/kedge/internal/registry/store"
	"github.com/kedge-acdp/kedge/internal/testing/storetest"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func claimed(t testing.TB, at store.Location) *store.Store {
	t.Helper()
	s := storetest.Open(t, at)
	_, err := s.Claim(t.Context(), store.Identity{Authority: "localhost", LogInstance: "one", Secret: []byte("secret")})
	check(t, err)
	return s
}

func newRecord(name string, terms ...store.Term) *store.NewRecord {
	return &store.NewRecord{
		Record:   store.Record{ContentHash: "hash of " + name, Receipt: []byte("receipt"), Body: []byte("body\x00" + name)},
		ID:       []byte(name),
		Terms:    store.NewTerms(terms),
		LeafHash: tlog.RecordHash([]byte(name)),
	}
}

func add(t testing.TB, s *store.Store, records ...*store.NewRecord) error {
	return s.Update(t.Context(), func(tx *store.Tx) error { return tx.Append(t.Context(), records) })
}

func TestRecordSurvivesReopening(t *testing.T) {
	storetest.OnBoth(t, func(t *testing.T, at store.Location) {
		s := claimed(t, at)
		record := newRecord("b", 1)
		record.CreatedAt, record.ExpiresAt, record.Readers = 7, sql.NullInt64{Valid: true}, "did:a did:b"
		record.Idempotency = []byte{0, 255}
		check(t, add(t, s, newRecord("a"), record))
		check(t, s.Close())

		s = storetest.Open(t, at)
		identity, err := s.Claim(t.Context(), store.Identity{Authority: "other", LogInstance: "two", Secret: []byte("x")})
		check(t, err)
		if identity.Authority != "localhost" || identity.LogInstance != "one" || string(identity.Secret) != "secret" {
			t.Errorf("a second claim changed the identity to %+v", identity)
		}
		got, err := s.ByID(t.Context(), []byte("b"))
		check(t, err)
		if diff := cmp.Diff(&record.Record, got); diff != "" {
			t.Error(diff)
		}
		if _, err := s.ByID(t.Context(), []byte("c")); !errors.Is(err, store.ErrNotFound) {
			t.Errorf("a missing record: %v", err)
		}
		for after, want := range map[int64]map[string]int64{6: {"\x00\xff": 1}, 7: {}} {
			got, err := s.ByIdempotency(t.Context(), [][]byte{{1}, {0, 255}}, after)
			check(t, err)
			if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("keys used after %d: %s", after, diff)
			}
		}
	})
}

func TestFailedUpdateLeavesNothing(t *testing.T) {
	storetest.OnBoth(t, func(t *testing.T, at store.Location) {
		s := claimed(t, at)
		failure := errors.New("changed my mind")
		err := s.Update(t.Context(), func(tx *store.Tx) error {
			return errors.Join(tx.Append(t.Context(), []*store.NewRecord{newRecord("a", 1)}), tx.SetSealed(t.Context(), true), failure)
		})
		if !errors.Is(err, failure) {
			t.Fatal(err)
		}
		check(t, add(t, s, newRecord("b", 2)))
		head, err := s.Head(t.Context())
		check(t, err)
		rows, err := s.All(t.Context(), 1)
		check(t, err)
		if head != (store.Head{LogInstance: "one", TreeSize: 1}) || len(rows) != 0 {
			t.Errorf("head %+v, rows %v", head, rows)
		}
	})
}

func TestTwoNodesWriteOneGaplessLog(t *testing.T) {
	storetest.OnBoth(t, func(t *testing.T, at store.Location) {
		nodes := []*store.Store{claimed(t, at), claimed(t, at)}
		var writers errgroup.Group
		for batch := range 12 {
			writers.Go(func() error {
				var records []*store.NewRecord
				for i := range batch {
					records = append(records, newRecord(fmt.Sprint(batch, "/", i)))
				}
				return add(t, nodes[batch%2], records...)
			})
		}
		check(t, writers.Wait())

		var leaves []tlog.Hash
		check(t, nodes[0].EachReceipt(t.Context(), 0, 100, func(r store.Record) {
			leaves = append(leaves, tlog.RecordHash([]byte(strings.TrimPrefix(r.ContentHash, "hash of "))))
		}))
		if len(leaves) != 66 {
			t.Fatalf("%d records, want 66", len(leaves))
		}
		for size := 1; size <= len(leaves); size++ {
			root, err := tlog.TreeHash(int64(size), nodes[1].Tree(t.Context()))
			check(t, err)
			if root != merkleRoot(leaves[:size]) {
				t.Errorf("wrong root at size %d", size)
			}
		}
	})
}

func merkleRoot(leaves []tlog.Hash) tlog.Hash {
	if len(leaves) == 1 {
		return leaves[0]
	}
	split := 1
	for split*2 < len(leaves) {
		split *= 2
	}
	return tlog.NodeHash(merkleRoot(leaves[:split]), merkleRoot(leaves[split:]))
}

func TestFindEqualsAScanWithinAnyBudget(t *testing.T) {
	storetest.OnBoth(t, func(t *testing.T, at store.Location) {
		s := claimed(t, at)
		random := rand.New(rand.NewPCG(1, 2))
		vocabulary := []store.Term{0, 1, 31, 32, 1 << 63, 1<<64 - 1}
		pick := func() (terms []store.Term) {
			for i, term := range vocabulary {
				if random.IntN(i+2) == 0 {
					terms = append(terms, term)
				}
			}
			return terms
		}
		var sets [][]store.Term
		for range 6 {
			var batch []*store.NewRecord
			for range 50 {
				sets = append(sets, pick())
				batch = append(batch, newRecord(fmt.Sprint(len(sets)), sets[len(sets)-1]...))
			}
			check(t, add(t, s, batch...))
		}
		for range 60 {
			examined := 0
			q := store.Query{
				Terms: append(pick(), vocabulary[random.IntN(len(vocabulary))]), Below: store.Newest,
				Limit: 1 + random.IntN(20), Budget: 1 + random.IntN(100),
				Keep: func(row *store.Row, _ store.Terms) bool { examined++; return row.Seq%3 != 1 },
			}
			var want, got []int64
			for seq, set := range slices.Backward(sets) {
				lacks := func(term store.Term) bool { return !slices.Contains(set, term) }
				if seq%3 != 1 && !slices.ContainsFunc(q.Terms, lacks) {
					want = append(want, int64(seq))
				}
			}
			for q.Below > 0 {
				examined = 0
				found, err := s.Find(t.Context(), q)
				check(t, err)
				if len(found.Rows) > q.Limit || examined > q.Budget {
					t.Fatalf("%d rows after examining %d, for %+v", len(found.Rows), examined, q)
				}
				for _, row := range found.Rows {
					got = append(got, row.Seq)
				}
				q.Below = found.Below
			}
			if !slices.Equal(got, want) {
				t.Fatalf("terms %v: got %v, want %v", q.Terms, got, want)
			}
		}
	})
}

func TestRareTermDrivesTheSearch(t *testing.T) {
	storetest.OnBoth(t, func(t *testing.T, at store.Location) {
		const common, rare = 1, 2
		s := claimed(t, at)
		records := []*store.NewRecord{newRecord("oldest", common, rare)}
		for i := range 200 {
			records = append(records, newRecord(fmt.Sprint(i), common))
		}
		check(t, add(t, s, records...))
		found, err := s.Find(t.Context(), store.Query{Terms: []store.Term{common, rare}, Below: store.Newest, Limit: 5, Budget: 5})
		check(t, err)
		if len(found.Rows) != 1 || found.Below != 0 {
			t.Errorf("found %+v", found)
		}
	})
}

func TestEventsBelongToTheRowThatWasRead(t *testing.T) {
	storetest.OnBoth(t, func(t *testing.T, at store.Location) {
		s := claimed(t, at)
		record := newRecord("a")
		check(t, add(t, s, record))
		var reads []*store.Record
		for _, id := range []string{"first", "second"} {
			check(t, s.Update(t.Context(), func(tx *store.Tx) error {
				return tx.AppendEvent(t.Context(), &record.Row, store.Event{ID: id, Event: []byte("e"), Receipt: []byte("r")}, id == "first")
			}))
			read, err := s.ByID(t.Context(), record.ID)
			check(t, err)
			reads = append(reads, read)
		}
		for i, read := range reads {
			events, err := s.Events(t.Context(), read.Row)
			check(t, err)
			if len(events) != i+1 || read.Retracted != (i == 0) {
				t.Errorf("read %d: retracted %t with %d events", i, read.Retracted, len(events))
			}
		}
	})
}

func TestNonceIsSpentOnceAndForgottenLater(t *testing.T) {
	storetest.OnBoth(t, func(t *testing.T, at store.Location) {
		s, expires := claimed(t, at), time.Now()
		for _, step := range []struct {
			after time.Duration
			want  bool
		}{{-time.Minute, true}, {-time.Minute, false}, {time.Minute, false}, {time.Hour, true}} {
			first, err := s.SpendNonce(t.Context(), "nonce", expires, expires.Add(step.after))
			if err != nil || first != step.want {
				t.Errorf("%v after expiry: %t, %v", step.after, first, err)
			}
		}
	})
}

func TestSQLiteFilesArePrivateInAnyFolder(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "a b#c%41é")
	check(t, add(t, claimed(t, store.Location{Dir: dir}), newRecord("a")))
	for _, suffix := range []string{"", "-wal"} {
		info, err := os.Stat(filepath.Join(dir, store.SQLiteFile+suffix))
		check(t, err)
		if runtime.GOOS != "windows" && info.Mode().Perm() != 0o600 {
			t.Errorf("%s has mode %v", info.Name(), info.Mode())
		}
	}
}

func TestNewerSchemaIsRefused(t *testing.T) {
	at := storetest.SQLite(t)
	check(t, claimed(t, at).Close())
	db, err := sql.Open("sqlite", filepath.Join(at.Dir, store.SQLiteFile))
	check(t, err)
	_, err = db.Exec("INSERT INTO goose_db_version (version_id, is_applied) VALUES (999, TRUE)")
	check(t, errors.Join(err, db.Close()))
	if _, err := store.Open(t.Context(), at); err == nil || !strings.Contains(err.Error(), "upgrade kedge") {
		t.Errorf("got %v", err)
	}
}

func TestBadURLDoesNotEchoItsPassword(t *testing.T) {
	_, err := store.Open(t.Context(), store.Location{URL: "postgres://user:hunter2%zz@localhost:port/db"})
	if err == nil || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v", err)
	}
}
