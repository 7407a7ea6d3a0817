package journal

import (
	"errors"
	"fmt"
	"iter"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/kedge-acdp/kedge/internal/format/trail"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func open(t testing.TB, folder string) *Journal {
	j := must(Open(t.Context(), folder))
	t.Cleanup(func() { j.Close() })
	return j
}

func start(t testing.TB, j *Journal) *Session {
	session := must(j.Start(Guard{Signer: "did:web:example.com"}))
	t.Cleanup(func() { session.Close() })
	return session
}

func idsIn(entries iter.Seq2[Entry, error]) (ids []string) {
	for entry, err := range entries {
		ids = append(ids, must(entry.ID, err))
	}
	return ids
}

var epoch = time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)

func TestListingsAgreeWithTheFilter(t *testing.T) {
	j, random := open(t, t.TempDir()), rand.New(rand.NewPCG(1, 2))
	session := start(t, j)
	oneOf := func(words ...string) string { return words[random.IntN(len(words))] }
	someTime := func() time.Time { return epoch.Add(time.Duration(random.IntN(5)) * time.Millisecond) }
	var calls []trail.Call
	for i := range 3*pageSize + 1 {
		entry := Entry{Call: trail.Call{
			ID: fmt.Sprintf("%04d", i), StartedAt: someTime(), Server: oneOf("a", "a'\x00b"), Version: oneOf("", "1", "01"),
			Tool: oneOf("t", "T"), Definition: oneOf("", "d"), Outcome: trail.Outcome(oneOf("ok", "blocked")),
		}}
		must(0, session.Add(entry))
		if calls = append(calls, entry.Call); i%3 > 0 {
			session.Published(entry)
		}
	}
	must(0, session.Flush())
	slices.SortStableFunc(calls, func(a, b trail.Call) int { return a.StartedAt.Compare(b.StartedAt) })
	slices.Reverse(calls)

	for filter, round := (trail.Filter{}), 0; round < 60; round++ {
		var want []string
		for _, call := range calls {
			if filter.Fits(call) {
				want = append(want, call.ID)
			}
		}
		if got := idsIn(j.List(filter)); !slices.Equal(got, want) {
			t.Fatalf("%+v gives %d calls, want %d", filter, len(got), len(want))
		}
		filter = trail.Filter{
			Server: oneOf("", "", "a", "a'\x00b"), Version: oneOf("", "", "1"), Tool: oneOf("", "", "t"),
			Definition: oneOf("", "", "d"), Outcome: trail.Outcome(oneOf("", "ok", "blocked")),
		}
		if round%2 == 0 {
			filter.Since, filter.Until = someTime(), someTime().Add(2*time.Millisecond)
		}
	}
}

func TestNoListingSortsOrScans(t *testing.T) {
	j := open(t, t.TempDir())
	for conditions, index := range map[string]string{
		"started_at >= ?3": "PRIMARY KEY", "started_at >= ?3 AND tool = ?3 AND +server = ?3": "by_tool", "result_digest != '' AND result_digest = ?3": "by_result",
	} {
		rows, plan := must(j.db.Query("EXPLAIN QUERY PLAN "+listQuery(conditions), 1, "", 1)), ""
		for rows.Next() {
			var step string
			must(0, rows.Scan(new(int), new(int), new(int), &step))
			plan += step + "\n"
		}
		if must(0, errors.Join(rows.Err(), rows.Close())); strings.Contains(plan, "SCAN") || strings.Contains(plan, "TEMP") || !strings.Contains(plan, index) {
			t.Errorf("%s:\n%s", conditions, plan)
		}
	}
}

func TestRetentionDropsNothingUnsent(t *testing.T) {
	j := open(t, t.TempDir())
	session := start(t, j)
	add := func(id string, age time.Duration) Entry {
		entry := Entry{Call: trail.Call{ID: id, StartedAt: epoch.Add(-age)}}
		must(0, session.Add(entry))
		return entry
	}
	session.Published(add("recent", Retention))
	for i := range 250 {
		session.Published(add(fmt.Sprint(i), Retention+time.Millisecond))
	}
	add("unsent", 10*Retention)
	must(0, session.Flush())
	must(0, j.Prune(t.Context(), epoch))
	if got := idsIn(j.List(trail.Filter{})); fmt.Sprint(got) != "[recent unsent]" {
		t.Errorf("%q are left", got)
	}
}

func TestASessionHasOneHolder(t *testing.T) {
	folder := t.TempDir()
	first, other := must(open(t, folder).Start(Guard{Signer: "a"})), open(t, folder)
	entry := Entry{Call: trail.Call{ID: "1", StartedAt: epoch, Outcome: trail.Running}}
	must(0, first.Add(entry))
	second := must(other.Sessions())[0]
	if must(second.Adopt()) {
		t.Fatal("adopted a session that is held")
	}
	must(0, first.Close())
	if !must(second.Adopt()) || second.Signer != "a" || must(second.Unsigned(epoch, Entry{}, 1))[0].Outcome != trail.Interrupted {
		t.Fatal("did not adopt a session that was left")
	}
	for _, file := range must(os.ReadDir(folder)) {
		if mode := must(file.Info()).Mode().Perm(); mode != 0o600 && runtime.GOOS != "windows" {
			t.Errorf("%s has mode %o", file.Name(), mode)
		}
	}
	second.Published(entry)
	must(0, second.Close())
	if left := must(filepath.Glob(filepath.Join(folder, "session-*"))); len(left)+len(must(other.Sessions())) > 0 {
		t.Errorf("a finished session is left: %q", left)
	}
}

func TestGuardsCanStartTogether(t *testing.T) {
	folder := t.TempDir()
	var guards sync.WaitGroup
	for i := range 8 {
		guards.Go(func() {
			must(0, start(t, open(t, folder)).Add(Entry{Call: trail.Call{ID: fmt.Sprint(i), StartedAt: epoch}}))
		})
	}
	guards.Wait()
	if got := idsIn(open(t, folder).List(trail.Filter{})); len(got) != 8 {
		t.Errorf("the journal has %q", got)
	}
}

func TestAJournalThatCannotBeReadIsLeftAlone(t *testing.T) {
	newer, damaged := t.TempDir(), t.TempDir()
	must(open(t, newer).db.Exec("PRAGMA user_version = 2"))
	must(0, os.WriteFile(filepath.Join(damaged, File), []byte(strings.Repeat("text", 100)), 0o600))
	for folder, want := range map[string]string{newer: "upgrade kedge", damaged: "not a database"} {
		if _, err := Open(t.Context(), folder); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), File) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
