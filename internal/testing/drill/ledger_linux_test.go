package drill

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/registry/store"
	"github.com/kedge-acdp/kedge/internal/testing/testregistry"
)

// An answer has the status 0 if none came.
type answer struct {
	status     int
	retryAfter string
	json       canon.Value
}

func (a answer) id() acdp.ID { return acdp.ID(a.json.Get("ctx_id").Text()) }

// dialerAt connects from the loopback address 127.0.0.host.
func dialerAt(host int) *net.Dialer {
	return &net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, byte(host))}}
}

type caller struct{ *http.Client }

func callerAt(t testing.TB, host int) caller {
	transport := &http.Transport{DialContext: dialerAt(host).DialContext, MaxIdleConnsPerHost: 1024, DisableCompression: true}
	t.Cleanup(transport.CloseIdleConnections)
	return caller{&http.Client{Transport: transport, Timeout: 2 * time.Minute}}
}

func (c caller) send(method, url string, body io.Reader, idempotencyKey string) answer {
	request := must(http.NewRequest(method, url, body))
	request.Header.Set("Content-Type", acdp.MediaType)
	if idempotencyKey != "" {
		request.Header.Set("Idempotency-Key", idempotencyKey)
	}
	response, err := c.Do(request)
	if err != nil {
		return answer{}
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return answer{}
	}
	json, _ := canon.Parse(text)
	return answer{response.StatusCode, response.Header.Get("Retry-After"), json}
}

func (c caller) get(url string) answer { return c.send(http.MethodGet, url, nil, "") }

func (c caller) publish(n *node, request *acdp.Request) answer {
	return c.send(http.MethodPost, n.url+"/contexts", bytes.NewReader(request.Body().Raw()), request.ContentHash())
}

func inParallel(workers, jobs int, job func(i int)) {
	var next atomic.Int64
	var group sync.WaitGroup
	for range workers {
		group.Go(func() {
			for i := next.Add(1) - 1; i < int64(jobs); i = next.Add(1) - 1 {
				job(int(i))
			}
		})
	}
	group.Wait()
}

// A ledger sends records, and remembers all that the registry said.
type ledger struct {
	t      testing.TB
	caller caller
	signer *did.Signer
	// retries sends a failed publish again at once, as the client does.
	retries bool

	made, acknowledged, failed, refused atomic.Int64

	mu          sync.Mutex
	entries     []*entry
	checkpoints map[acdp.Tree]bool
}

// An entry is a record that was sent, and not refused.
type entry struct {
	request     *acdp.Request
	id          acdp.ID // "" until it is acknowledged
	isRetracted bool
}

func newLedger(t testing.TB) *ledger {
	return &ledger{t: t, caller: callerAt(t, 1), signer: testregistry.NewSigner(t), checkpoints: map[acdp.Tree]bool{}}
}

// newRequest returns a record of about 1 KB that no other equals.
func (l *ledger) newRequest() *acdp.Request {
	n := l.made.Add(1)
	return must(acdp.Draft{
		Title: fmt.Sprint("Result number ", n), Visibility: acdp.Public, Domain: "drills", Tags: []string{fmt.Sprint("team", n%10)},
		Summary: fmt.Sprintf("Batch %d of run %d passed all checks, and host%d wrote its report", n%97, n/97, n%13),
		Anchors: []acdp.Anchor{{Scheme: "kedge.file", Hash: fmt.Sprintf("sha256:%064x", n)}},
	}.Sign(l.signer))
}

func (l *ledger) publish(c caller, n *node, request *acdp.Request) *entry {
	e := &entry{request: request}
	got := c.publish(n, request)
	if got.status == http.StatusInternalServerError && l.retries {
		got = c.publish(n, request)
	}
	switch got.status {
	case http.StatusCreated, http.StatusOK: // the transport may have sent it twice
		e.id = got.id()
		l.acknowledged.Add(1)
	case http.StatusTooManyRequests:
		if l.refused.Add(1); got.retryAfter == "" {
			l.t.Error("a refusal does not say when to retry")
		}
		return e // it must not have been stored
	case http.StatusInternalServerError:
		l.failed.Add(1)
	case 0:
	default:
		l.t.Errorf("a publish got %d %s", got.status, got.json.Raw())
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.entries = append(l.entries, e)
	return e
}

func (l *ledger) checkpoint(n *node) acdp.Tree {
	got := l.caller.get(n.url + "/log/checkpoint")
	size, _ := got.json.Get("tree_size").Int()
	tree := acdp.Tree{LogID: got.json.Get("log_id").Text(), Size: size, Root: got.json.Get("root_hash").Text()}
	if got.status == http.StatusOK {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.checkpoints[tree] = true
	}
	return tree
}

// load publishes, retracts and reads checkpoints on 32 connections until stop is called.
func (l *ledger) load(nodes ...*node) (stop func()) {
	var stopped atomic.Bool
	var workers sync.WaitGroup
	for worker := range 32 {
		workers.Go(func() {
			for i := worker; !stopped.Load(); i++ {
				n := nodes[i%len(nodes)]
				switch e := l.publish(l.caller, n, l.newRequest()); {
				case e.id == "":
					time.Sleep(20 * time.Millisecond)
				case i%8 == 0:
					event := must(acdp.SignEvent(l.signer, e.id, acdp.Retraction, "a drill", time.Now()))
					e.isRetracted = l.caller.send(http.MethodPost, n.url+testregistry.Path(e.id)+"/retract", bytes.NewReader(event), "").status == http.StatusOK
				case i%8 == 4:
					l.checkpoint(n)
				}
			}
		})
	}
	stop = func() {
		stopped.Store(true)
		workers.Wait()
	}
	l.t.Cleanup(stop)
	return stop
}

func (l *ledger) awaitMore(counter *atomic.Int64, more int64) {
	l.t.Helper()
	goal := counter.Load() + more
	eventually(l.t, "more answers came", func() bool { return counter.Load() >= goal })
}

// settle sends again each record whose fate is unknown. Then every record must be
// there once, every checkpoint must be a prefix of the log, and fsck must agree.
func (l *ledger) settle(n *node, at store.Location) (savedUnacknowledged int64) {
	var saved atomic.Int64
	inParallel(32, len(l.entries), func(i int) {
		e := l.entries[i]
		if e.id == "" {
			got := l.caller.publish(n, e.request)
			if e.id = got.id(); got.status == http.StatusOK {
				saved.Add(1)
			}
		}
		got := l.caller.get(n.url + testregistry.Path(e.id)).json
		if got.Get("body").Get("content_hash").Text() != e.request.ContentHash() ||
			e.isRetracted && got.Get("registry_state").Get("status").Text() != string(acdp.Retracted) {
			l.t.Errorf("the record %q or its retraction is lost: %s", e.id, got.Raw())
		}
	})
	last := l.checkpoint(n)
	if last.Size != int64(len(l.entries)) {
		l.t.Errorf("the log has %d records, for %d requests", last.Size, len(l.entries))
	}
	for served := range l.checkpoints {
		proof := l.caller.get(fmt.Sprintf("%s/log/proof?first=%d&second=%d", n.url, served.Size, last.Size))
		if err := acdp.CheckConsistency(served, last, proof.json.Raw()); err != nil {
			l.t.Errorf("the checkpoint %+v: %v", served, err)
		}
	}
	fsck(l.t, at)
	l.t.Logf("%d records: %d acknowledged, %d answered 500, %d saved without an acknowledgement; %d refused; %d checkpoints",
		last.Size, l.acknowledged.Load(), l.failed.Load(), saved.Load(), l.refused.Load(), len(l.checkpoints))
	return saved.Load()
}
