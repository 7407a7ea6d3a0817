package drill

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/internal/registry/store"
	"github.com/kedge-acdp/kedge/internal/testing/storetest"
	"github.com/kedge-acdp/kedge/internal/testing/testregistry"
)

// The load tool shares the machine, so it cannot outrun a healthy node tenfold.
// Instead the node's commits stall, and it gets ten times the requests that it lets in.
func TestTenTimesTheLoad(t *testing.T) {
	slow(t)
	const letIn, addresses, connections = 2048, 8, 3072
	storetest.OnBoth(t, func(t *testing.T, at store.Location) {
		n, l := startNode(t, at), newLedger(t)
		requests, callers := make([]*acdp.Request, 10*letIn), make([]caller, addresses)
		inParallel(4, len(requests), func(i int) { requests[i] = l.newRequest() })
		for i := range callers {
			callers[i] = callerAt(t, 2+i)
		}
		var flood sync.WaitGroup
		var mu sync.Mutex
		var refusalTimes []time.Duration
		must(0, storetest.Open(t, at).Update(t.Context(), func(*store.Tx) error {
			flood.Go(func() {
				inParallel(connections, len(requests), func(i int) {
					if start := time.Now(); l.publish(callers[i%addresses], n, requests[i]).id == "" {
						mu.Lock()
						defer mu.Unlock()
						refusalTimes = append(refusalTimes, time.Since(start))
					}
				})
			})
			eventually(t, "the excess was turned away", func() bool { return l.refused.Load()+l.failed.Load() >= 9*letIn })
			if got := l.caller.get(n.url + "/healthz"); got.status != http.StatusOK {
				t.Errorf("under load, the health probe got %d", got.status)
			}
			return nil
		}))
		flood.Wait()
		if l.refused.Load() < 5*letIn {
			t.Errorf("only %d requests were refused", l.refused.Load())
		}
		slices.Sort(refusalTimes)
		t.Logf("median time to a refusal: %v", refusalTimes[len(refusalTimes)/2])
		n.expectBoundedMemory(t)
		l.settle(n, at)
	})
}

// largeRequest returns a record of nearly 1 MiB.
func (l *ledger) largeRequest() *acdp.Request {
	data := map[string]any{"type": "primary_result", "embedded": map[string]any{"encoding": "utf8", "content": strings.Repeat("x", 64000)}}
	base := must(canon.From(map[string]any{"data_refs": slices.Repeat([]any{data}, 16)}))
	return must(acdp.Draft{Title: "Large", Visibility: acdp.Public, Base: base}.Sign(l.signer))
}

// stall sends some text from a loopback address, and then neither writes nor reads.
func stall(t *testing.T, n *node, host int, text string) net.Conn {
	conn := must(dialerAt(host).Dial("tcp", strings.TrimPrefix(n.url, "http://")))
	t.Cleanup(func() { conn.Close() })
	must(0, conn.(*net.TCPConn).SetReadBuffer(4096))
	must(io.WriteString(conn, text))
	return conn
}

func TestSlowClients(t *testing.T) {
	slow(t)
	storetest.OnBoth(t, func(t *testing.T, at store.Location) {
		t.Parallel()
		n, l := startNode(t, at), newLedger(t)
		large := l.publish(l.caller, n, l.largeRequest())
		upload := fmt.Sprintf("POST /contexts HTTP/1.1\r\nHost: localhost\r\nContent-Type: %s\r\nContent-Length: 1000000\r\n\r\n%20000s", acdp.MediaType, "")
		// Eight answers are more than the kernel buffers.
		downloads := strings.Repeat("GET "+testregistry.Path(large.id)+" HTTP/1.1\r\nHost: localhost\r\n\r\n", 8)
		var stalled []net.Conn
		for range 1000 {
			stalled = append(stalled, stall(t, n, 2, "GET /log/checkpoint HTTP/1.1\r\nHost: loc"), stall(t, n, 3, upload))
		}
		for range 300 {
			stalled = append(stalled, stall(t, n, 4, downloads))
		}
		eventually(t, "large answers are refused", func() bool { return l.caller.get(n.url+testregistry.Path(large.id)).status == 429 })
		for range 100 {
			if e := l.publish(l.caller, n, l.newRequest()); e.id == "" || l.caller.get(n.url+testregistry.Path(e.id)).status != http.StatusOK {
				t.Fatal("slow clients keep an ordinary one out")
			}
		}
		must(0, stalled[0].SetReadDeadline(time.Now().Add(2*time.Minute)))
		if _, err := io.ReadAll(stalled[0]); errors.Is(err, os.ErrDeadlineExceeded) {
			t.Error("the node waits for ever for a request's headers")
		}
		n.expectBoundedMemory(t)
		for _, conn := range stalled {
			conn.Close()
		}
		eventually(t, "large answers are served again", func() bool { return l.caller.get(n.url+testregistry.Path(large.id)).status == 200 })
		l.settle(n, at)
	})
}

func TestOversizedAndDeepBodies(t *testing.T) {
	slow(t)
	const mebibyte = 1 << 20
	bodies := []struct {
		text   []byte
		status int
	}{
		{bytes.Repeat([]byte(" "), 16*mebibyte), 413},
		{bytes.Repeat([]byte("["), mebibyte), 400},
		{bytes.Repeat([]byte(`{"a":`), mebibyte/5), 400},
		{[]byte("[" + strings.Repeat("0,", mebibyte/2-2) + "0]"), 400}, // the most values that fit
		{[]byte("[" + strings.Repeat("1e20,", mebibyte/5-2) + "0]"), 413},
	}
	storetest.OnBoth(t, func(t *testing.T, at store.Location) {
		n, l := startNode(t, at), newLedger(t)
		inParallel(100, 500, func(i int) {
			body := bodies[i%len(bodies)]
			var reader io.Reader = bytes.NewReader(body.text)
			if i%2 == 0 {
				reader = io.MultiReader(reader) // which hides its length
			}
			// A refusal that comes while the body is still being sent may be lost with the connection.
			got := l.caller.send(http.MethodPost, n.url+"/contexts", reader, "")
			if got.status != body.status && got.status != 429 && (got.status != 0 || len(body.text) <= mebibyte) {
				t.Errorf("%.10s... got %d %s", body.text, got.status, got.json.Raw())
			}
		})
		n.expectBoundedMemory(t)
		l.publish(l.caller, n, l.largeRequest())
		l.settle(n, at)
	})
}
