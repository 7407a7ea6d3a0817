package registry_test

import (
	"bytes"
	"compress/gzip"
	"flag"
	"io"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/registry/store"
	"github.com/kedge-acdp/kedge/internal/testing/storetest"
	"github.com/kedge-acdp/kedge/keyfile"
)

// Each folder in testdata/stores holds the world as one release wrote it. Never
// change one: a release with a new format adds its own.
var newFixture = flag.String("new-fixture", "", "write the world into this new `folder` of testdata/stores; needs PostgreSQL and pg_dump")

func TestStoresOfEarlierReleasesOpen(t *testing.T) {
	if *newFixture != "" {
		writeFixture(t, filepath.Join("testdata", "stores", *newFixture))
	}
	folders := must(filepath.Glob(filepath.Join("testdata", "stores", "*")))
	if len(folders) == 0 {
		t.Fatal("no fixtures")
	}
	for _, folder := range folders {
		t.Run(filepath.Base(folder)+"/store", func(t *testing.T) {
			storetest.OnBoth(t, func(t *testing.T, at store.Location) {
				if at.URL == "" {
					must(0, os.WriteFile(filepath.Join(at.Dir, store.SQLiteFile), unzip(filepath.Join(folder, "sqlite.db.gz")), 0o600))
				} else {
					must(storetest.SQL(t, at).Exec(string(unzip(filepath.Join(folder, "postgres.sql.gz")))))
				}
				expectFixture(t, folder, at)
			})
		})
		t.Run(filepath.Base(folder)+"/backup", func(t *testing.T) {
			storetest.OnBoth(t, func(t *testing.T, at store.Location) {
				must(0, restore(t, at, unzip(filepath.Join(folder, "backup.gz")), false))
				expectFixture(t, folder, at)
			})
		})
	}
}

func expectFixture(t *testing.T, folder string, at store.Location) {
	o := worldOptions(at)
	o.Key = must(keyfile.Read(filepath.Join(folder, "registry.key"))).Private
	n := start(t, o)
	want := strings.Split(strings.TrimSpace(string(must(os.ReadFile(filepath.Join(folder, "facts.txt"))))), "\n")
	if diff := cmp.Diff(want, n.observe()); diff != "" {
		t.Error(diff)
	}
	expect(t, n.post(idempotentRequest(), "Idempotency-Key", "once"), 200, "")
	expectRefusal(t, n.post(idempotentRequest()), 409, acdp.ReasonContentWithdrawn)
	if changed := n.copies("", signed(bob, public("Sample brought back")), "changed=true"); len(changed) != 1 {
		t.Errorf("the republished record has the changed copies %v", changed)
	}
	if revoked := must(n.Store.Revoked(t.Context(), store.Signer{Fingerprint: stolen.PublicKey().Fingerprint(), DID: webProducer})); revoked == nil {
		t.Error("the revoked key is not shut out")
	}
	// The world's clock stood still, so its changes are in the order of the log.
	if got := kindsOf(n.feed("", "")); got != "superseded retracted retracted republished retracted key_revocation" {
		t.Errorf("the past changes are %s", got)
	}
	found, _ := n.searchAll("", "/contexts/search?q=brought")
	if n.withhold(found[0]); at.URL == "" && filesWith(at, "brought back") != nil {
		t.Error("a withheld record is still in the files")
	}
	n.Publish(t, alice, public("written by this release"))
	n.expectSound()
}

func unzip(path string) []byte {
	return must(io.ReadAll(must(gzip.NewReader(bytes.NewReader(must(os.ReadFile(path)))))))
}

func writeZipped(path string, content []byte) {
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	must(w.Write(content))
	must(0, w.Close())
	must(0, os.WriteFile(path, zipped.Bytes(), 0o644))
}

func writeFixture(t *testing.T, folder string) {
	must(0, os.Mkdir(folder, 0o755))
	sqlite, postgres := storetest.SQLite(t), storetest.Postgres(t)
	n := buildWorld(t, sqlite)
	expect(t, n.manageToken("issue", n.LogIn(t, alice), object{"name": "kept"}), 200, "")
	must(0, os.WriteFile(filepath.Join(folder, "facts.txt"), []byte(strings.Join(n.observe(), "\n")+"\n"), 0o644))
	must(0, keyfile.Create(filepath.Join(folder, "registry.key"), n.Options.Key, nil))
	file := n.backup(false)
	n.Close()
	writeZipped(filepath.Join(folder, "backup.gz"), file)
	writeZipped(filepath.Join(folder, "sqlite.db.gz"), must(os.ReadFile(filepath.Join(sqlite.Dir, store.SQLiteFile))))

	must(0, restore(t, postgres, file, false))
	schema := must(url.Parse(postgres.URL)).Query().Get("search_path")
	dump := must(exec.Command("pg_dump", "--inserts", "--no-owner", "--schema", schema, os.Getenv("KEDGE_TEST_POSTGRES")).Output())
	// Without its comments, settings and schema, it loads into any schema.
	framing := regexp.MustCompile(`(?m)^(--|\\|SET |CREATE SCHEMA |SELECT pg_catalog.set_config).*\n|` + schema + `\.`)
	writeZipped(filepath.Join(folder, "postgres.sql.gz"), framing.ReplaceAll(dump, nil))
}
