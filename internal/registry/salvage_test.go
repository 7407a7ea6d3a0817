package registry_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/registry"
	"github.com/kedge-acdp/kedge/internal/registry/store"
	"github.com/kedge-acdp/kedge/internal/testing/storetest"
	"github.com/kedge-acdp/kedge/internal/testing/testregistry"
)

// salvaged restores what can be saved of a store, and serves it.
func salvaged(t *testing.T, db *store.Store, o options) (node, []registry.Problem) {
	var file bytes.Buffer
	_, losses, err := registry.Salvage(t.Context(), db, &file, nil)
	if err != nil {
		t.Fatal(err)
	}
	o.At = storetest.SQLite(t)
	must(0, restore(t, o.At, file.Bytes(), false))
	n := start(t, o)
	n.expectSound()
	return n, losses
}

func TestSalvageRevivesNothing(t *testing.T) {
	for name, test := range map[string]struct {
		harm    harm
		leftOut []int
		warning string
	}{
		"a successor":   {rewrite("bodies", "body", seqSecond, after(`"title":"`)), []int{seqSecond, seqFirst}, "would stand again"},
		"a predecessor": {statement("DELETE FROM bodies WHERE seq = %d", seqFirst), []int{seqFirst}, "it was withdrawn"},
		"a retraction":  {statement("DELETE FROM events WHERE seq = %d", seqRetracted), []int{seqRetracted}, "it was withdrawn"},
		"a revocation":  {statement("DELETE FROM bodies WHERE seq = %d", seqRevocation), []int{seqRevocation}, "revoked again"},
		"the last row":  {statement("DELETE FROM records WHERE seq = %d", worldSize-1), []int{worldSize - 1}, "missing"},
		"only a status": {set("records SET retracted = FALSE", seqRetracted), nil, ""},
	} {
		t.Run(name, func(t *testing.T) {
			storetest.OnBoth(t, func(t *testing.T, at store.Location) {
				source := buildWorld(t, at)
				test.harm(storetest.SQL(t, at), at.URL != "")
				n, losses := salvaged(t, source.Store, source.Options)
				isNamed := func(loss registry.Problem, seq int) bool {
					return strings.HasPrefix(loss.Where+" ", fmt.Sprint("entry ", seq, " "))
				}
				if !slices.EqualFunc(losses, test.leftOut, isNamed) || !strings.Contains(fmt.Sprint(losses), test.warning) || int(n.size()) != worldSize-len(losses) {
					t.Errorf("saved %d, and left out %+v", n.size(), losses)
				}
			})
		})
	}
}

// Whichever page of records is hit, each record is either saved as it was, or named.
func TestADamagedPageCostsOnlyItsRecords(t *testing.T) {
	const pageSize = 4096
	source := start(t, options{})
	var ids []acdp.ID
	for i := range 40 {
		draft := public(fmt.Sprint("Record ", i))
		if i%8 == 1 {
			draft = successor(draft.Title, ids[i-1], 2)
		}
		if i%8 == 3 {
			draft.Description = strings.Repeat("long ", 900)
		}
		if ids = append(ids, source.Publish(t, alice, draft)); i%4 == 2 {
			expect(t, source.act(alice, ids[i], acdp.Retraction), 200, "")
		}
	}
	var envelopes []string
	for _, id := range ids {
		envelopes = append(envelopes, string(source.Read(t, "", testregistry.Path(id)).Body))
	}
	source.Close()
	sound := must(os.ReadFile(filepath.Join(source.Options.At.Dir, store.SQLiteFile)))

	for i, kind := range []string{
		"name = 'bodies' AND pagetype = 'leaf'", "name = 'bodies' AND pagetype = 'overflow'", "name = 'records' AND pagetype = 'leaf'",
		"name = 'events' AND pagetype = 'leaf'", "name = 'sqlite_autoindex_events_1'", "name = 'postings_data'",
	} {
		var page int
		must(0, storetest.SQL(t, source.Options.At).QueryRow("SELECT max(pageno) FROM dbstat WHERE "+kind).Scan(&page))
		for _, skipped := range []int{0, pageSize / 2} {
			t.Run(fmt.Sprint(kind, " from byte ", skipped), func(t *testing.T) {
				at, file := storetest.SQLite(t), slices.Clone(sound)
				must(rand.NewChaCha8([32]byte{byte(i)}).Read(file[(page-1)*pageSize+skipped : page*pageSize]))
				must(0, os.WriteFile(filepath.Join(at.Dir, store.SQLiteFile), file, 0o600))
				db := storetest.Open(t, at)
				findings := must(registry.Check(t.Context(), db, registry.CheckOptions{}))
				n, losses := salvaged(t, db, source.Options)
				if findings.ProblemCount == 0 || len(losses) > len(ids)/2 {
					t.Errorf("found %+v, and left out %+v", findings, losses)
				}
				if _, err := registry.Backup(t.Context(), db, io.Discard, registry.BackupOptions{}); skipped == 0 && len(losses) > 0 && !errors.Is(err, registry.ErrDamaged) {
					t.Errorf("a plain backup: %v", err)
				}
				for seq, id := range ids {
					isSaved := string(n.Read(t, "", testregistry.Path(id)).Body) == envelopes[seq]
					if isNamed := strings.Contains(fmt.Sprint(losses), string(id)); isSaved == isNamed && (skipped == 0 || isSaved) {
						t.Errorf("entry %d: saved %t, named %t in %+v", seq, isSaved, isNamed, losses)
					}
				}
				for _, loss := range losses {
					if !strings.Contains(loss.What, "stand again") && !strings.Contains(fmt.Sprint(findings.Problems), loss.Where) {
						t.Errorf("fsck does not name %s: %+v", loss.Where, findings.Problems)
					}
				}
				t.Logf("%d problems, %d losses", findings.ProblemCount, len(losses))
			})
		}
	}
}
