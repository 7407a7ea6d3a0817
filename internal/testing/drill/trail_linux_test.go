package drill

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/internal/registry/store"
)

var recordedCalls = flag.Int("calls", 400, "calls in the drill of the audit trail")

// A shakyRegistry keeps one address while its process is killed, stopped and replaced.
type shakyRegistry struct {
	*httptest.Server
	t  *testing.T
	at store.Location

	node    atomic.Pointer[node]
	limited atomic.Int64 // answers of 429
}

func startShakyRegistry(t *testing.T) *shakyRegistry {
	r := &shakyRegistry{t: t, at: store.Location{Dir: t.TempDir()}}
	r.Server = httptest.NewServer(&httputil.ReverseProxy{
		Transport: &http.Transport{MaxIdleConnsPerHost: 64},
		Rewrite:   func(request *httputil.ProxyRequest) { request.SetURL(must(url.Parse(r.node.Load().url))) },
		ModifyResponse: func(response *http.Response) error {
			if response.StatusCode == http.StatusTooManyRequests {
				r.limited.Add(1)
			}
			return nil
		},
		ErrorHandler: func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
	})
	t.Cleanup(r.Close)
	r.node.Store(startNode(t, r.at))
	return r
}

// shake puts the registry through one of four phases, and returns how it ends.
func (r *shakyRegistry) shake(phase int) (end func()) {
	running := r.node.Load()
	restart := func() {
		r.node.Load().kill()
		r.node.Store(startNode(r.t, r.at))
	}
	switch phase % 4 {
	case 1:
		running.kill()
		return restart
	case 2:
		must(0, running.process.Process.Signal(syscall.SIGSTOP))
		return func() { must(0, running.process.Process.Signal(syscall.SIGCONT)) }
	case 3:
		running.kill()
		before := r.limited.Load()
		r.node.Store(launch(r.t, r.at, "--key", filepath.Join(scratch, "key"), "--publish-rate", "10")())
		return func() {
			eventually(r.t, "the registry has limited the rate", func() bool { return r.limited.Load() > before })
			restart()
		}
	}
	return func() {}
}

// A workload is clients whose guards are killed in the midst of their calls.
type workload struct {
	*account
	registry, seen       string
	calls, allowed, runs atomic.Int64
	isOver               atomic.Bool
	links                sync.Map // of the ctx_ids that clients were given
}

func (w *workload) work(random *rand.Rand) {
	for !w.isOver.Load() {
		g := w.startGuard(w.registry, fmt.Sprint(w.runs.Add(1)), w.seen)
		w.callUntilDeath(g, 1+random.IntN(200))
		time.Sleep(time.Duration(random.IntN(3000)) * time.Microsecond)
		g.kill()
	}
}

func (w *workload) callUntilDeath(g *guard, lifetime int) {
	const window = 4
	for unanswered := 0; lifetime > 0; lifetime-- {
		n := w.calls.Add(1)
		for n > w.allowed.Load() {
			if time.Sleep(time.Millisecond); w.isOver.Load() {
				return
			}
		}
		if g.call(int(n)) {
			unanswered++
		}
		if unanswered == window {
			if unanswered--; !g.answers.Scan() {
				w.t.Error("a guard has ended by itself")
				return
			}
			if _, rest, ok := strings.Cut(g.answers.Text(), `"ctx_id":"`); ok {
				w.links.Store(rest[:strings.IndexByte(rest, '"')], true)
			}
		}
	}
}

type loggedCall struct {
	ID            string `json:"call_id"`
	Version       string `json:"server_version"`
	Outcome, Salt string
	ArgumentsHash string `json:"arguments_hash"`
	Record        string `json:"ctx_id"`
}

func (a *account) log(flags ...string) (calls []loggedCall) {
	for line := range strings.Lines(a.run(append([]string{"mcp", "log", "--json"}, flags...)...)) {
		var call loggedCall
		must(0, json.Unmarshal([]byte(line), &call))
		calls = append(calls, call)
	}
	return calls
}

func TestEveryCallReachesTheRegistryExactlyOnce(t *testing.T) {
	registry := startShakyRegistry(t)
	w := &workload{account: newAccount(t, binary()), registry: registry.URL, seen: filepath.Join(t.TempDir(), "seen")}
	var clients sync.WaitGroup
	for seed := range uint64(3) {
		clients.Go(func() { w.work(rand.New(rand.NewPCG(seed, 17))) })
	}
	stop := func() {
		w.isOver.Store(true)
		clients.Wait()
	}
	defer stop()
	phases := 4 * (1 + *recordedCalls/2500)
	for phase := range phases {
		// The next calls are let go first, so that the fault meets them on their way.
		w.allowed.Store(int64(*recordedCalls * (phase + 1) / phases))
		time.Sleep(5 * time.Millisecond)
		end := registry.shake(phase)
		eventually(t, "the phase's calls are made", func() bool { return w.calls.Load() > w.allowed.Load() })
		end()
	}
	stop()

	journaled := w.log("--salts")
	reached := expectEachSeenCall(t, w.seen, journaled)
	expectOneRecordEach(t, w, journaled)
	outcomes := map[string]int{}
	for _, call := range journaled {
		outcomes[call.Outcome]++
	}
	t.Logf("%d calls made, %d reached the server, %d in the journal and the registry: %v; %d guards killed, %d answers of 429",
		*recordedCalls, reached, len(journaled), outcomes, w.runs.Load(), registry.limited.Load())
	if reached < *recordedCalls/2 || outcomes["running"] > 0 || outcomes["blocked"]*outcomes["cancelled"]*outcomes["rpc-error"] == 0 {
		t.Error("those are not the calls that were made")
	}
}

// expectEachSeenCall finds each call that a server noted in the journal, by its salted hash.
func expectEachSeenCall(t *testing.T, seen string, journaled []loggedCall) (reached int) {
	byRun := map[string][]loggedCall{}
	for _, call := range journaled {
		byRun[call.Version] = append(byRun[call.Version], call)
	}
	for line := range strings.Lines(string(must(os.ReadFile(seen)))) {
		run, n, _ := strings.Cut(strings.TrimSpace(line), " ")
		matches := 0
		for _, call := range byRun[run] {
			salted := append(must(base64.RawURLEncoding.DecodeString(call.Salt)), `{"n":`+n+`}`...)
			if fmt.Sprintf("sha256:%x", sha256.Sum256(salted)) == call.ArgumentsHash && call.Outcome != "blocked" {
				matches++
			}
		}
		if reached++; matches != 1 {
			t.Errorf("call %s reached the server, and is in the journal %d times", n, matches)
		}
	}
	return reached
}

func expectOneRecordEach(t *testing.T, w *workload, journaled []loggedCall) {
	byRecord := func(calls []loggedCall) map[string]loggedCall {
		records := map[string]loggedCall{}
		for _, call := range calls {
			call.Salt = ""
			records[call.Record] = call
		}
		return records
	}
	published := byRecord(w.log("--registry", w.registry, "--signer", w.id))
	// The listing leaves out copies, and the log's size does not.
	size := must(must(client.New(client.Config{Registry: w.registry})).Checkpoint(t.Context(), "localhost")).Size()
	if int(size) != len(journaled) || len(published) != len(journaled) || !maps.Equal(published, byRecord(journaled)) {
		t.Errorf("the journal has %d calls; the registry has %d records, of %d calls, or other ones", len(journaled), size, len(published))
	}
	for link := range w.links.Range {
		if published[link.(string)].Outcome != "ok" {
			t.Errorf("a client has a link to %s, which is not the record of a result", link)
		}
	}
}
