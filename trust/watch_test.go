package trust_test

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/trust"
)

func lineOf(change trust.Change, err error) string {
	if err != nil {
		return "error"
	}
	return fmt.Sprint(cmp.Or(change.Kind(), string(trust.VerdictOf(change.Err()))), " ", change.Record.ID)
}

// watch runs a watch up to the present.
func (w *world) watch(c *client.Client, watch client.Watch) (lines []string) {
	watch.Once = true
	for change, err := range c.Watch(w.Context(), watch) {
		if lines = append(lines, lineOf(change, err)); err != nil {
			w.Log(err)
		}
	}
	return lines
}

// wantWatch runs a watch as a new process would. The wanted changes are pairs of a kind and an id.
func (w *world) wantWatch(scenario string, watch client.Watch, changes ...any) {
	w.Helper()
	var want []string
	for pair := range slices.Chunk(changes, 2) {
		want = append(want, strings.TrimSpace(fmt.Sprintln(pair...)))
	}
	if got := w.watch(w.client(nil), watch); !slices.Equal(got, want) {
		w.Errorf("%s:\n got %q\nwant %q", scenario, got, want)
	}
}

// onFeed lets answer stand in for the feed, and returns the queries that come.
func (w *world) onFeed(answer func(http.ResponseWriter, url.Values) bool) (queries func() []url.Values) {
	var mu sync.Mutex
	var seen []url.Values
	w.interfere(func(out http.ResponseWriter, r *http.Request) bool {
		if r.URL.Path != "/changes" {
			return false
		}
		mu.Lock()
		defer mu.Unlock()
		seen = append(seen, r.URL.Query())
		return answer != nil && answer(out, r.URL.Query())
	})
	return func() []url.Values {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(seen)
	}
}

func servePage(out http.ResponseWriter, next string, hasMore bool, entries ...object) bool {
	return json.NewEncoder(out).Encode(object{"changes": append([]object{}, entries...), "next_cursor": next, "has_more": hasMore}) == nil
}

func TestAWatchKeepsItsPlace(t *testing.T) {
	w := newWorld(t)
	signer, watch := w.newSigner(), client.Watch{Folder: t.TempDir()}
	a, b, c := w.retracted(signer, "A"), w.retracted(signer, "B"), w.retracted(signer, "C")
	fromNow := client.Watch{Folder: watch.Folder, Name: "late", FromNow: true}
	w.wantWatch("from now", fromNow)
	for change, err := range w.client(nil).Watch(t.Context(), watch) {
		must(0, err)
		if _, err := firstOf(w.client(nil), w, watch); !errors.Is(err, client.ErrCannotWatch) {
			t.Errorf("the same watch, twice at once: %v", err)
		}
		if change.Record.ID == b {
			break
		}
	}
	w.wantWatch("after a break", watch, "retracted", b, "retracted", c)
	w.wantWatch("again", watch)

	hidden := w.publish(w.reader, acdp.Draft{Title: "Private"})
	w.mustEvent(w.reader, hidden, acdp.Retraction)
	anonymous := w.config(nil)
	anonymous.Login = nil
	if got := w.watch(w.clientOf(anonymous), watch); len(got) != 3 {
		t.Errorf("a stranger, in the same folder: %q", got)
	}
	for _, path := range []string{"/auth/", "/changes", "/contexts", "/did.json"} {
		w.failAt(path)
		w.wantWatch("an outage of "+path, watch, "error")
	}
	w.interfere(func(out http.ResponseWriter, r *http.Request) bool {
		if strings.HasPrefix(r.URL.Path, "/auth/") {
			http.NotFound(out, r)
		}
		return strings.HasPrefix(r.URL.Path, "/auth/")
	})
	w.wantWatch("a proxy that knows no logins", watch, "error")
	w.interfere(nil)
	w.wantWatch("after the outages", watch, "retracted", hidden)
	w.wantWatch("from now, later", fromNow, "retracted", hidden)

	for _, file := range must(filepath.Glob(filepath.Join(watch.Folder, "*.json"))) {
		must(0, os.WriteFile(file, []byte(`{"cursor":"`), 0o600))
	}
	w.wantWatch("with a damaged place", fromNow, "retracted", a, "retracted", b, "retracted", c, "retracted", hidden)
}

func firstOf(c *client.Client, w *world, watch client.Watch) (change trust.Change, err error) {
	for change, err = range c.Watch(w.Context(), watch) {
		break
	}
	return change, err
}

func TestRec006ALostCursorForcesAResync(t *testing.T) {
	w := newWorld(t)
	signer, folder := w.newSigner(), t.TempDir()
	x, y, old := w.publish(signer, approval("X")), w.publish(signer, approval("Y")), w.retracted(signer, "Old")
	backup := w.backUp()
	lost := w.retracted(signer, "Lost")
	named, all := client.Watch{IDs: []acdp.ID{x, y}, Folder: folder}, client.Watch{Folder: folder}
	w.wantWatch("at first", named)
	w.wantWatch("at first", all, "retracted", old, "retracted", lost)

	w.restore(backup)
	w.mustEvent(signer, x, acdp.Retraction) // under the number that the lost change had
	queries := w.onFeed(nil)
	if w.wantWatch("H", named, "retracted", x); queries()[1].Get("since") != acdp.FeedHead {
		t.Errorf("H: it asked %v", queries())
	}
	w.wantWatch("J", all, "retracted", old, "retracted", x)

	w.mustEvent(signer, y, acdp.Retraction)
	w.onFeed(func(out http.ResponseWriter, query url.Values) bool {
		if query.Get("since") == acdp.FeedHead {
			return false
		}
		http.Error(out, `{"error":{"code":"invalid_cursor","message":"unknown"}}`, http.StatusBadRequest)
		return true
	})
	w.wantWatch("I", named, "retracted", y)
}

func TestRec006OddPages(t *testing.T) {
	w := newWorld(t)
	signer := w.newSigner()
	x, y := w.retracted(signer, "X"), w.retracted(signer, "Y")
	entries := w.entries()
	w.onFeed(func(out http.ResponseWriter, _ url.Values) bool {
		return servePage(out, "end", false, entries[0], entries[0])
	})
	w.wantWatch("G", client.Watch{}, "retracted", x)

	w.onFeed(func(out http.ResponseWriter, query url.Values) bool {
		switch query.Get("since") {
		case "":
			return servePage(out, "short", true, entries[0])
		case "short":
			return servePage(out, "empty", true)
		}
		return servePage(out, "end", false, entries[1])
	})
	w.wantWatch("M", client.Watch{}, "retracted", x, "retracted", y)

	queries := w.onFeed(func(out http.ResponseWriter, query url.Values) bool {
		if query.Get("limit") == "25" {
			return false
		}
		out.Header().Set("Content-Encoding", "gzip")
		zipped := gzip.NewWriter(out)
		_, _ = zipped.Write(bytes.Repeat([]byte(" "), 2<<20))
		return zipped.Close() == nil
	})
	if w.wantWatch("N", client.Watch{}, "retracted", x, "retracted", y); len(queries()) != 3 {
		t.Errorf("N: it asked %v", queries())
	}

	entries[0]["recorded_at"] = "2099-01-01T00:00:00.000Z"
	w.onFeed(func(out http.ResponseWriter, _ url.Values) bool { return servePage(out, "end", false, entries...) })
	w.wantWatch("B: a false entry, the record itself, and on", client.Watch{}, "no", x, "retracted", x, "retracted", y)
}

func TestRec006SilenceProvesNothing(t *testing.T) {
	w, other := newWorld(t), newWorldAt(t, "other.example")
	keys := w.webSigners("producer.example", 2)
	other.documents[keys[0].DID()] = w.documents[keys[0].DID()]
	x := other.publish(keys[0], approval("X"))
	config := w.config(nil)
	config.Network.Routes[other.Authority()] = other.front.URL
	watch := client.Watch{IDs: []acdp.ID{x}, Interval: time.Millisecond}

	// The revocation goes to another registry than the record's, once the watch has checked the keys.
	var revoke sync.Once
	polls := 0
	other.onFeed(func(http.ResponseWriter, url.Values) bool {
		if polls++; polls > 1 {
			revoke.Do(func() {
				w.publish(keys[1], acdp.RevocationDraft(keys[0].PublicKey().Fingerprint(), w.clock.Now().Add(-time.Hour), "", ""))
				w.clock.Advance(time.Minute)
			})
		}
		return false
	})
	watch.Recheck = time.Minute
	if got := lineOf(firstOf(w.clientOf(config), w, watch)); got != "revoked "+string(x) {
		t.Errorf("L: %s", got)
	}
}

func TestAWatchTellsWhatBecameOfItsRecords(t *testing.T) {
	w := newWorld(t)
	signer, request := w.newSigner(), must(approval("Copied").Sign(w.reader))
	first, original, copied := w.publish(signer, approval("First")), w.post(request), w.post(request)
	folder := t.TempDir()
	byID, byLineage := client.Watch{IDs: []acdp.ID{original}, Folder: folder}, client.Watch{Lineages: []acdp.LineageID{first.Lineage()}, Folder: folder}
	bySigner := client.Watch{Signers: []string{signer.DID()}, Folder: folder}
	w.wantWatch("nothing yet", byID)
	w.mustEvent(w.reader, copied, acdp.Retraction)
	w.wantWatch("a copy", byID, "retracted", original)
	w.wantWatch("told once", byID)

	second, revocation := w.supersede(signer, first, approval("Second")), w.revokeSince(signer, time.Hour)
	w.wantWatch("a lineage", byLineage, "superseded", first, "key_revocation", revocation, "revoked", second)
	w.wantWatch("a signer", bySigner, "superseded", first, "key_revocation", revocation)
	w.wantWatch("told once", byLineage)
	w.wantWatch("told once", bySigner)
	w.onFeed(func(out http.ResponseWriter, _ url.Values) bool { return servePage(out, "end", false) })
	w.wantWatch("L: a revocation that the feed leaves out", client.Watch{Signers: bySigner.Signers}, "key_revocation", revocation)
	w.wantWatch("a record that does not exist", client.Watch{IDs: []acdp.ID{"acdp://localhost/00000000-0000-4000-8000-000000000000"}}, "error")

	w.rewrite(acdp.ProfileChanges, "acdp-registry-unknown")
	w.wantWatch("without a feed", client.Watch{IDs: []acdp.ID{copied}}, "retracted", copied)
	if _, err := firstOf(w.client(nil), w, bySigner); !errors.Is(err, client.ErrNoFeed) || !errors.Is(err, client.ErrCannotWatch) {
		t.Errorf("a signer, without a feed: %v", err)
	}
}

func TestAStrangersDeadHostHoldsUpNothingAndLosesNothing(t *testing.T) {
	w := newWorld(t)
	stranger := w.webSigners("gone.example", 1)[0]
	x, y := w.retracted(stranger, "X"), w.retracted(w.newSigner(), "Y")
	watch, config := client.Watch{Folder: t.TempDir()}, w.config(nil)
	config.Documents, config.Network.Routes["gone.example"] = did.Documents{}, w.front.URL+"/gone"
	w.failAt("/gone")
	if got := w.watch(w.clientOf(config), watch); !slices.Equal(got, []string{"undecided " + string(x), "retracted " + string(y)}) {
		t.Errorf("got %q", got)
	}
	w.wantWatch("once it is back", watch, "retracted", x)
	w.wantWatch("told once", watch)
}

func TestRec010BucketsAreOnlyCandidates(t *testing.T) {
	w := newWorld(t)
	signer := w.newSigner()
	x := w.retracted(signer, "X")
	w.retracted(signer, "In the same bucket of signers")
	watch, queries := client.Watch{IDs: []acdp.ID{x}, BucketLength: 2}, w.onFeed(nil)
	w.wantWatch("H", watch, "retracted", x)
	if got, want := queries()[0].Encode(), fmt.Sprintf("agent_bucket=%s&limit=100&lineage_bucket=%s", acdp.Bucket(signer.DID(), 2), acdp.Bucket(x.Lineage(), 2)); got != want {
		t.Errorf("G: it asked %s, want %s", got, want)
	}

	w.rewrite("max_change_bucket_length", "max_change_unheard_of_it")
	c := w.client(nil)
	must(c.Capabilities(t.Context(), w.Authority()))
	queries = w.onFeed(nil)
	_, err := c.Changes(t.Context(), w.Authority(), acdp.ChangeQuery{ChangeFilter: acdp.ChangeFilter{AgentBuckets: []string{"a"}}})
	if got := w.watch(c, watch); len(got) != 1 || err == nil || len(queries()) != 1 || queries()[0].Encode() != "limit=100" {
		t.Errorf("I: got %q after %v", got, queries())
	}
}

func TestRec007AHintMakesAWatchPullFromItsOwnPlace(t *testing.T) {
	w := newWorld(t)
	signer, hints := w.newSigner(), make(chan acdp.Hint, 1)
	ids, got := []acdp.ID{w.retracted(signer, "First")}, []acdp.ID{}
	for change, err := range w.client(nil).Watch(t.Context(), client.Watch{Interval: time.Hour, Hints: hints}) {
		if got = append(got, must(change, err).Record.ID); len(got) == 3 {
			break
		} else if len(got) == 1 {
			ids = append(ids, w.retracted(signer, "Without a hint of its own"), w.retracted(signer, "Hinted"))
			hints <- acdp.Hint{Authority: w.Authority()}
		}
	}
	if !slices.Equal(got, ids) {
		t.Errorf("E: got %v, want %v", got, ids)
	}
}
