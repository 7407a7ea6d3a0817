package drill

import (
	"bytes"
	"io"
	"log"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/internal/registry/store"
	"github.com/kedge-acdp/kedge/internal/testing/storetest"
	"github.com/kedge-acdp/kedge/internal/testing/testregistry"
)

// A balancer sends each request to any of three nodes, dead or alive.
type balancer struct {
	url   string
	nodes [3]atomic.Pointer[node]
}

func newBalancer(t *testing.T) *balancer {
	b := &balancer{}
	server := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite:  func(r *httputil.ProxyRequest) { r.SetURL(must(url.Parse(b.nodes[rand.N(len(b.nodes))].Load().url))) },
		ErrorLog: log.New(io.Discard, "", 0),
	})
	t.Cleanup(server.Close)
	b.url = server.URL
	return b
}

// replace kills a node, if there is one, and starts another in its place.
func (b *balancer) replace(t *testing.T, i int, at store.Location) {
	if old := b.nodes[i].Load(); old != nil {
		old.kill()
	}
	b.nodes[i].Store(startNode(t, at))
}

// retractOne publishes a record and retracts it, with as many tries as that takes.
func (b *balancer) retractOne(l *ledger) (id acdp.ID) {
	request := l.newRequest()
	eventually(l.t, "a record is published", func() bool {
		id = l.caller.publish(&node{url: b.url}, request).id()
		return id != ""
	})
	event := must(acdp.SignEvent(l.signer, id, acdp.Retraction, "", time.Now()))
	eventually(l.t, "it is retracted", func() bool {
		return l.caller.send(http.MethodPost, b.url+testregistry.Path(id)+"/retract", bytes.NewReader(event), "").status == http.StatusOK
	})
	return id
}

func (b *balancer) feed(l *ledger) (ids []acdp.ID) {
	for cursor, hasMore := "", true; hasMore; {
		page := must(acdp.ParseChanges(l.caller.get(b.url + "/changes?since=" + cursor).json.Raw()))
		for _, change := range page.Changes {
			ids = append(ids, change.ID())
		}
		cursor, hasMore = page.Next, page.HasMore
	}
	return ids
}

// A watcher is kedge watch, whose runs share a home and a file of output.
type watcher struct {
	t             *testing.T
	home, address string
	process       *exec.Cmd
}

func (w *watcher) restart() {
	w.kill()
	output := must(os.OpenFile(filepath.Join(w.home, "seen"), os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600))
	defer output.Close()
	w.process = exec.Command(binary(), "watch", "--json", "--interval", "20ms", "--registry", w.address)
	w.process.Env, w.process.Stdout, w.process.Stderr = []string{"HOME=" + w.home}, output, w.t.Output()
	must(0, w.process.Start())
}

func (w *watcher) kill() {
	if w.process != nil {
		_, _ = w.process.Process.Kill(), w.process.Wait()
	}
}

// seen returns the records that were reported, in the order of their first reports.
func (w *watcher) seen() (ids []acdp.ID, lines int) {
	for line := range bytes.Lines(must(os.ReadFile(filepath.Join(w.home, "seen")))) {
		change, _ := canon.Parse(line)
		if id := acdp.ID(change.Get("ctx_id").Text()); change.Get("change").Text() == "retracted" && !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
		lines++
	}
	return ids, lines
}

func (w *watcher) expect(want []acdp.ID) {
	w.t.Helper()
	eventually(w.t, "the watcher has caught up", func() bool {
		got, _ := w.seen()
		return slices.Contains(got, want[len(want)-1])
	})
	got, lines := w.seen()
	if w.t.Logf("%d changes in %d lines", len(got), lines); !slices.Equal(got, want) {
		w.t.Fatalf("the watcher saw\n%v\nof\n%v", got, want)
	}
}

func TestAWatcherSeesEachChangeInOrderThroughKillsAndARestore(t *testing.T) {
	at, l, b := storetest.Postgres(t), newLedger(t), newBalancer(t)
	for i := range b.nodes {
		b.replace(t, i, at)
	}
	w := &watcher{t: t, home: t.TempDir(), address: b.url}
	t.Cleanup(w.kill)
	w.restart()

	var acknowledged sync.Map
	change := func(count int) { inParallel(6, count, func(int) { acknowledged.Store(b.retractOne(l), true) }) }
	for round := range *kills {
		var writing sync.WaitGroup
		before := l.made.Load()
		writing.Go(func() { change(30) })
		eventually(t, "changes are under way", func() bool { return l.made.Load() > before+10 })
		b.replace(t, round%len(b.nodes), at)
		w.restart()
		writing.Wait()
	}
	saved := filepath.Join(t.TempDir(), "saved")
	must(0, kedge(at, "backup", saved).Run())
	const lost = 5
	change(lost)
	first := b.feed(l)
	if len(first) != 30**kills+lost || slices.ContainsFunc(first, func(id acdp.ID) bool { _, ok := acknowledged.Load(id); return !ok }) {
		t.Fatalf("the feed has %d changes", len(first))
	}
	w.expect(first)
	fsck(t, at)

	// While the watcher is away, the restored feed grows past its old place.
	w.kill()
	restored := storetest.Postgres(t)
	must(0, kedge(restored, "restore", saved).Run())
	for i := range b.nodes {
		b.replace(t, i, restored)
	}
	change(3 * lost)
	second := b.feed(l)
	if kept := len(first) - lost; len(second) != kept+3*lost {
		t.Fatalf("the restored feed has %d changes", len(second))
	}
	w.restart()
	w.expect(append(first, second[len(first)-lost:]...))
	fsck(t, restored)
}
