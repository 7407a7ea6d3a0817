package registry_test

import (
	"bytes"
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/registry"
	"github.com/kedge-acdp/kedge/internal/registry/store"
	"github.com/kedge-acdp/kedge/internal/testing/storetest"
)

// A harm damages the world.
type harm func(db *sql.DB, isPostgres bool)

func statement(format string, args ...any) harm {
	return func(db *sql.DB, _ bool) { must(db.Exec(fmt.Sprintf(format, args...))) }
}

func either(sqlite, postgres harm) harm {
	return func(db *sql.DB, isPostgres bool) {
		map[bool]harm{false: sqlite, true: postgres}[isPostgres](db, isPostgres)
	}
}

func set(assignment string, seq int) harm {
	return statement("UPDATE %s WHERE seq = %d", assignment, seq)
}

// rewrite changes a column of a record, or of its first event.
func rewrite(table, column string, seq int, change func([]byte) []byte) harm {
	return func(db *sql.DB, _ bool) {
		where := fmt.Sprint(" WHERE seq = ", seq)
		if table == "events" {
			where += " AND ordinal = 0"
		}
		var value []byte
		must(0, db.QueryRow("SELECT "+column+" FROM "+table+where).Scan(&value))
		must(db.Exec("UPDATE "+table+" SET "+column+" = $1"+where, change(value)))
	}
}

// after changes the byte that follows a marker, to one that is valid in hex and base64.
func after(marker string) func([]byte) []byte {
	return func(text []byte) []byte {
		at := bytes.Index(text, []byte(marker)) + len(marker)
		text[at] = map[bool]byte{false: 'a', true: 'b'}[text[at] == 'a']
		return text
	}
}

func lastByte(text []byte) []byte {
	text[len(text)-1] ^= 1
	return text
}

var damages = []struct {
	name  string
	harm  harm
	where int // the entry that must be named, or -1
	what  string
}{
	{"content", rewrite("bodies", "body", seqPrivate, after(`"title":"`)), seqPrivate, "hash_mismatch"},
	{"content by a did:web", rewrite("bodies", "body", seqWeb, after(`"title":"`)), seqWeb, "hash_mismatch"},
	{"signature", rewrite("bodies", "body", seqSecond, after(`"value":"`)), seqSecond, "invalid_signature"},
	{"signature by a did:web", rewrite("bodies", "body", seqWeb, after(`"value":"`)), seqWeb, "invalid_signature"},
	{"assigned field", rewrite("bodies", "body", seqSecond, after(`"lin:sha256:`)), seqSecond, "another lineage_id"},
	{"lineage", rewrite("bodies", "body", seqFirst, after(`"lin:sha256:`)), seqSecond, "cannot follow"},
	{"body cut short", rewrite("bodies", "body", seqP256, func(text []byte) []byte { return text[:40] }), seqP256, "bad JSON"},
	{"body respelled", rewrite("bodies", "body", seqP256, func(text []byte) []byte { return append(text, ' ') }), seqP256, "canonical"},
	{"body lost", statement("DELETE FROM bodies WHERE seq = %d", seqPrivate), seqPrivate, "body is missing"},
	{"receipt's signature", rewrite("bodies", "receipt", seqOldKey, after(`"value":"`)), seqOldKey, "invalid_receipt"},
	{"receipt's content", rewrite("bodies", "receipt", seqSecond, after(`"key_fingerprint":"sha256:`)), seqSecond, "its leaf"},
	{"row lost", statement("DELETE FROM records WHERE seq = %d", seqRestricted), seqRestricted, "missing from the log"},
	{"predecessor lost", statement("DELETE FROM records WHERE seq = %d", seqFirst), seqFirst, "missing from the log"},
	{"head too large", statement("UPDATE registry SET tree_size = tree_size + 1"), worldSize, "missing from the log"},
	{"head too small", statement("UPDATE registry SET tree_size = tree_size - 1"), worldSize - 1, "outside the log"},
	{"stray body", statement("INSERT INTO bodies SELECT 50, content_hash, receipt, readers, body FROM bodies WHERE seq = 0"), 50, "past the end"},
	{"leaf hash", rewrite("records", "tree_hashes", seqSecond, lastByte), seqSecond, "its leaf"},
	{"inner hash", rewrite("records", "tree_hashes", seqPrivate, lastByte), seqPrivate, "a hash in the tree"},
	{"id", rewrite("records", "id", seqPrivate, lastByte), seqPrivate, "stored id"},
	{"private made public", set("bodies SET readers = ''", seqPrivate), seqPrivate, "list of readers"},
	{"content hash", set("bodies SET content_hash = 'x'", seqPrivate), seqPrivate, "stored content hash"},
	{"creation", set("records SET created_at = 1", seqPrivate), seqPrivate, "time of creation"},
	{"expiry", set("records SET expires_at = NULL", seqP256), seqP256, "expiry"},
	{"period", set("records SET period_end = 1", seqRestricted), seqRestricted, "data period"},
	{"superseded without cause", set("records SET superseded = TRUE", seqSecond), seqSecond, "has no successor"},
	{"superseded no more", set("records SET superseded = FALSE", seqFirst), seqFirst, "is not marked"},
	{"retraction undone", set("records SET retracted = FALSE", seqRetracted), seqRetracted, "whether it is retracted"},
	{"event lost", statement("DELETE FROM events WHERE seq = %d AND ordinal = 1", seqRepublished), seqRepublished, "should have 2 events"},
	{"event", rewrite("events", "event", seqWeb, after(`"reason":"a `)), seqWeb, "for another event"},
	{"event's receipt", rewrite("events", "receipt", seqRetracted, after(`"value":"`)), seqRetracted, "receipt of event 0"},
	{"event's number", set("events SET ordinal = 5", seqRetracted), seqRetracted, "another number"},
	{"event's time", set("events SET accepted_at = 5", seqRetracted), seqRetracted, "another number, id or time"},
	{"terms", rewrite("records", "terms", seqPrivate, lastByte), seqPrivate, "search terms"},
	{"postings lost", either(
		statement("INSERT INTO postings (postings) VALUES ('delete-all')"), statement("DELETE FROM postings WHERE seq = 3"),
	), 3, "search index"},
	{"posting added", either(
		statement("INSERT INTO postings (rowid, tokens) VALUES (3, '7')"), statement("INSERT INTO postings VALUES (7, 3)"),
	), 3, "search index"},
	{"posting of no record", either(
		statement("INSERT INTO postings (rowid, tokens) VALUES (50, '7')"), statement("INSERT INTO postings VALUES (7, 50)"),
	), -1, "not in the log"},
	{"retired key lost", statement("DELETE FROM signing_keys WHERE ordinal = 1"), seqOldKey, "invalid_receipt"},
	{"current key", statement("UPDATE registry SET current_key = 'x'"), -1, "current key"},
	{"authority", statement("UPDATE registry SET authority = 'other.example.com'"), 0, ""},
}

func TestCheckFindsEachKindOfDamage(t *testing.T) {
	for _, damage := range damages {
		t.Run(damage.name, func(t *testing.T) {
			t.Parallel()
			storetest.OnBoth(t, func(t *testing.T, at store.Location) {
				n := buildWorld(t, at)
				damage.harm(storetest.SQL(t, at), at.URL != "")
				problems := n.check(n.Options.Resolver).Problems
				for _, problem := range problems {
					isThere := damage.where < 0 || strings.HasPrefix(problem.Where+" ", fmt.Sprintf("entry %d ", damage.where))
					if isThere && strings.Contains(problem.What, damage.what) {
						return
					}
				}
				t.Errorf("want %q at entry %d, got %+v", damage.what, damage.where, problems)
			})
		})
	}
}

func TestCheckFindsASecondSuccessor(t *testing.T) {
	storetest.OnBoth(t, func(t *testing.T, at store.Location) {
		n := start(t, options{At: at})
		first := n.Publish(t, alice, public("first"))
		n.Publish(t, alice, successor("one branch", first, 2))
		set("records SET superseded = FALSE", 0)(storetest.SQL(t, at), false)
		n.Publish(t, alice, successor("another", first, 2))
		if problems := n.check(nil).Problems; len(problems) != 1 || !strings.Contains(problems[0].What, "second successor of entry 0") {
			t.Errorf("got %+v", problems)
		}
	})
}

func TestCheckFindsADamagedPage(t *testing.T) {
	at := storetest.SQLite(t)
	buildWorld(t, at).Close()
	var page, pageSize int
	db := storetest.SQL(t, at)
	must(0, db.QueryRow("SELECT rootpage, page_size FROM sqlite_schema, pragma_page_size WHERE name = 'records_idempotency'").Scan(&page, &pageSize))
	db.Close()
	path := filepath.Join(at.Dir, store.SQLiteFile)
	file := must(os.ReadFile(path))
	file[page*pageSize-5] ^= 1
	must(0, os.WriteFile(path, file, 0o600))
	findings := must(registry.Check(t.Context(), storetest.Open(t, at), registry.CheckOptions{}))
	if findings.ProblemCount == 0 || findings.Problems[0].Where != "the database" {
		t.Errorf("got %+v", findings)
	}
}

func TestAKeyThatIsGoneIsNoDamage(t *testing.T) {
	storetest.OnBoth(t, func(t *testing.T, at store.Location) {
		n := buildWorld(t, at)
		successor := must(did.NewSigner(fixedKey("successor")))
		rotated := must(documentsFor(webAgent)[webProducer].Rotate(must(successor.As(webProducer, "two")).Method()))
		for name, test := range map[string]struct {
			resolver  did.Resolver
			unchecked int // of two records and one event
		}{
			"current":               {documentsFor(webAgent), 0},
			"retired":               {did.Documents{webProducer: rotated}, 0},
			"out of reach":          {did.Documents{}, 3},
			"offline":               {nil, 3},
			"dropped":               {documentsFor(must(successor.As(webProducer, "two"))), 3},
			"its name was given on": {documentsFor(must(successor.As(webProducer, "one"))), 3},
		} {
			got := n.check(test.resolver)
			if got.ProblemCount > 0 || got.UncheckedCount != test.unchecked || got.Unchecked[webProducer] != test.unchecked || got.Events != 4 {
				t.Errorf("%s: %+v", name, got)
			}
		}
	})
}
