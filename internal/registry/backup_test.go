package registry_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/registry"
	"github.com/kedge-acdp/kedge/internal/registry/backup"
	"github.com/kedge-acdp/kedge/internal/registry/store"
	"github.com/kedge-acdp/kedge/internal/testing/storetest"
)

func (n node) backup(final bool) []byte {
	var file bytes.Buffer
	must(registry.Backup(n.t.Context(), n.Store, &file, registry.BackupOptions{Final: final}))
	return file.Bytes()
}

func restore(t *testing.T, at store.Location, file []byte, keepLogID bool) error {
	reader, err := backup.NewReader(bytes.NewReader(file))
	if err == nil {
		_, err = registry.Restore(t.Context(), storetest.Open(t, at), reader, registry.RestoreOptions{KeepLogID: keepLogID})
	}
	return err
}

func TestRestoredRegistryAnswersAsItsSourceDid(t *testing.T) {
	storetest.OnBoth(t, func(t *testing.T, from store.Location) {
		source := buildWorld(t, from)
		oldLogin, want := source.LogIn(t, alice), source.observe()
		for _, final := range []bool{false, true} {
			file := source.backup(final)
			if secret := must(source.Store.Identity(t.Context())).Secret; bytes.Contains(file, fmt.Appendf(nil, "%x", secret)) {
				t.Error("the backup holds the store's secret")
			}
			storetest.OnBoth(t, func(t *testing.T, to store.Location) {
				must(0, restore(t, to, file, final))
				n := start(t, worldOptions(to))
				if diff := cmp.Diff(want, n.observe()); diff != "" {
					t.Error(diff)
				}
				if kept := n.LogID() == source.LogID(); kept != final {
					t.Errorf("final: %t, log id kept: %t", final, kept)
				}
				expect(t, n.Read(t, oldLogin, "/contexts/search"), 403, acdp.NotAuthorized)
				expect(t, n.post(idempotentRequest(), "Idempotency-Key", "once"), 200, "")
				n.Publish(t, alice, public("life goes on"))
				n.expectSound()
			})
		}
		expect(t, source.post(signed(alice, public("too late"))), 403, acdp.NotAuthorized)
	})
}

func TestRestoreIsAllOrNothing(t *testing.T) {
	file := buildWorld(t, storetest.SQLite(t)).backup(false)
	storetest.OnBoth(t, func(t *testing.T, at store.Location) {
		for name, damaged := range map[string][]byte{
			"cut in the last line": file[:len(file)-1],
			"cut between records":  file[:bytes.LastIndex(file, []byte("\nrecord "))+1],
			"changed":              after(`"title":"`)(bytes.Clone(file)),
		} {
			if err := restore(t, at, damaged, false); !errors.Is(err, backup.ErrDamaged) {
				t.Errorf("%s: %v", name, err)
			}
		}
		if restore(t, at, file, true) == nil {
			t.Error("a backup that is not final kept its log id")
		}
		must(0, restore(t, at, file, false))
		if err := restore(t, at, file, false); !errors.Is(err, store.ErrNotEmpty) {
			t.Errorf("a second restore: %v", err)
		}
		start(t, worldOptions(at)).expectSound()
	})
}

func TestBackupAndCheckAreConsistentUnderWrites(t *testing.T) {
	onBoth(t, options{}, func(t *testing.T, n node) {
		stop := make(chan struct{})
		var writers sync.WaitGroup
		defer writers.Wait()
		defer close(stop)
		// Each has its own title: what one has retracted, another could not publish.
		for _, title := range []string{"north", "east", "south", "west"} {
			writers.Go(func() {
				head := n.Publish(t, alice, public(title))
				for version := 2; version < 200; version++ {
					select {
					case <-stop:
						return
					default:
						n.act(alice, head, acdp.Retraction)
						head = n.Publish(t, alice, successor("next", head, version))
					}
				}
			})
		}
		for range 3 {
			at := storetest.SQLite(t)
			must(0, restore(t, at, n.backup(false), false))
			for _, db := range []*store.Store{n.Store, storetest.Open(t, at)} {
				if findings := must(registry.Check(t.Context(), db, registry.CheckOptions{})); findings.ProblemCount > 0 {
					t.Errorf("%+v", findings)
				}
			}
		}
	})
}

func TestBackupMendsTheIndexAndRefusesALostRecord(t *testing.T) {
	at, mended := storetest.SQLite(t), storetest.SQLite(t)
	n, db := buildWorld(t, at), storetest.SQL(t, at)
	want := n.observe()
	must(db.Exec("INSERT INTO postings (postings) VALUES ('delete-all'); UPDATE records SET retracted = FALSE; UPDATE bodies SET readers = ''"))
	must(0, restore(t, mended, n.backup(false), false))
	if diff := cmp.Diff(want, start(t, worldOptions(mended)).observe()); diff != "" {
		t.Error(diff)
	}
	must(db.Exec("DELETE FROM records WHERE seq = 4"))
	if _, err := registry.Backup(t.Context(), n.Store, io.Discard, registry.BackupOptions{}); err == nil || !strings.Contains(err.Error(), "damaged") {
		t.Errorf("got %v", err)
	}
}

func TestANodeStopsWhenItsDatabaseLosesCommits(t *testing.T) {
	storetest.OnBoth(t, func(t *testing.T, at store.Location) {
		n := start(t, options{At: at})
		expect(t, n.Read(t, "", "/readyz"), 200, "")
		n.Publish(t, alice, public("lost in a failover"))
		emptyIndex := "INSERT INTO postings (postings) VALUES ('delete-all')"
		if at.URL != "" {
			emptyIndex = "DELETE FROM postings"
		}
		must(storetest.SQL(t, at).Exec("DELETE FROM records; DELETE FROM bodies; UPDATE registry SET tree_size = 0; " + emptyIndex))
		expectStopped := func(n node) {
			expect(t, n.post(signed(alice, public("would fork the log"))), 500, acdp.InternalError)
			expect(t, n.Read(t, "", "/log/checkpoint"), 500, acdp.InternalError)
			expect(t, n.Read(t, "", "/readyz"), 503, acdp.InternalError)
			expect(t, n.Read(t, "", "/healthz"), 200, "")
		}
		expectStopped(n)

		forgotten := start(t, n.Options)
		logID := must(registry.ResetLog(t.Context(), n.Store))
		expectStopped(forgotten)
		restarted := start(t, n.Options)
		restarted.Publish(t, alice, public("in the new log"))
		if restarted.LogID() != logID || logID == n.LogID() {
			t.Errorf("the log went from %s to %s, want %s", n.LogID(), restarted.LogID(), logID)
		}
		restarted.expectSound()
	})
}

// The deepest record that the registry takes must still fit into its answers.
func TestEveryAcceptedDepthCanBeReadAndBackedUp(t *testing.T) {
	n, accepted := start(t, options{}), 0
	for depth := 985; depth <= 996; depth++ {
		var content any = 1
		for range depth {
			content = []any{content}
		}
		request, err := withMembers(public("deep"), object{
			"data_refs": []any{object{"type": "primary_result", "embedded": object{"encoding": "json", "content": content}}},
		}).Sign(alice)
		if err != nil {
			continue
		}
		if answer := n.post(request.JSON()); answer.Status == 201 {
			accepted++
			if !n.Read(t, "", "/lineages/"+answer.JSON.Get("lineage_id").Text()).JSON.Exists() {
				t.Errorf("the lineage of a record with content %d deep cannot be parsed", depth)
			}
		} else {
			expect(t, answer, 400, acdp.SchemaViolation)
		}
	}
	if n.expectSound(); accepted != 2 { // the content lies 4 levels down, and the limit is 990
		t.Errorf("%d depths were accepted", accepted)
	}
	must(0, restore(t, storetest.SQLite(t), n.backup(false), false))
}
