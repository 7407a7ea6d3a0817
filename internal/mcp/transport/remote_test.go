package transport_test

import (
	"context"
	"crypto/x509"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/kedge-acdp/kedge/internal/mcp"
	"github.com/kedge-acdp/kedge/internal/mcp/transport"
	"github.com/kedge-acdp/kedge/internal/safehttp"
)

const (
	ping = `{"id":1,"method":"ping"}`
	pong = `{"id":1,"result":{}}`
)

func serve(t *testing.T, handler http.HandlerFunc) mcp.Target {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return mcp.Target{URL: server.URL}
}

func connect(t *testing.T, target mcp.Target) mcp.Conn {
	t.Helper()
	conn, err := transport.Connect(t.Context(), target, io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(conn.Close)
	return conn
}

func send(t *testing.T, conn mcp.Conn, line string) {
	t.Helper()
	frame, err := mcp.Parse([]byte(line + "\n"))
	if err == nil {
		err = conn.Send(frame)
	}
	if err != nil {
		t.Fatal(err)
	}
}

func ask(t *testing.T, conn mcp.Conn) string {
	t.Helper()
	send(t, conn, ping)
	return next(conn)
}

// next returns the next line, or the error's text.
func next(conn mcp.Conn) string {
	line, err := conn.Receive()
	if err != nil {
		return "error: " + err.Error()
	}
	return strings.TrimSpace(string(line))
}

func answerPing(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, pong) }

func TestAServerIsPolledForAsLongAsItWorks(t *testing.T) {
	t.Parallel()
	var polls atomic.Int32
	conn := connect(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		if r.Header.Get("Last-Event-ID") != "first" {
			fmt.Fprint(w, "id: first\nretry: 1\ndata:\n\n")
		} else if polls.Add(1) == 6 {
			fmt.Fprintf(w, "data: %s\n\n", pong)
		}
	}))
	if got := ask(t, conn); got != pong {
		t.Error(got)
	}
}

func TestEachReplyEndsItsRequest(t *testing.T) {
	t.Parallel()
	const failure = `"error":{"code":-32000,"message":"No","data":1}`
	for _, c := range []struct {
		status           int
		kind, body, want string
	}{
		{200, "", "\uFEFF" + pong, pong},
		{200, "", `{"id":"1","result":{}}`, `{"id":"1","result":{}}`},
		{400, "", `{"id":null,` + failure + `}`, `{"id":1,` + failure + `}`},
		{400, "", `{"id":"server-error",` + failure + `}`, `{"id":1,` + failure + `}`},
		{500, "", `{"jsonrpc":"2.0",` + failure + `}`, `{"jsonrpc":"2.0",` + failure + `,"id":1}`},
		{200, "text/event-stream", `data: {"id":null,` + failure + "}\n\n", `{"id":1,` + failure + `}`},
		{429, "", `{"error":"slow down"}`, "error: HTTP 429 Too Many Requests"},
		{202, "", "", "error: HTTP 202 Accepted"},
		{200, "text/event-stream", "id: a\nretry: 1\n\n", "error: the stream broke off, and cannot be resumed: HTTP 405 Method Not Allowed"},
	} {
		conn := connect(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodGet {
				w.WriteHeader(http.StatusMethodNotAllowed)
				return
			}
			w.Header().Set("Content-Type", c.kind)
			w.WriteHeader(c.status)
			fmt.Fprint(w, c.body)
		}))
		if got := ask(t, conn); got != c.want {
			t.Errorf("%d %s: got %s, want %s", c.status, c.body, got, c.want)
		}
	}
}

func TestARequestGoesOnWithoutTheHandshakeThatItWaitedFor(t *testing.T) {
	t.Parallel()
	const refusal = `{"id":0,"error":{"code":-32022,"message":"No handshake"}}`
	greeted, isPingSent := make(chan struct{}), make(chan struct{})
	conn := connect(t, serve(t, func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); string(body) == ping {
			answerPing(w, r)
			return
		}
		close(greeted)
		<-isPingSent
		fmt.Fprint(w, refusal)
	}))
	initialize, _ := mcp.Parse([]byte(`{"id":0,"method":"initialize"}` + "\n"))
	go func() { _ = conn.Send(initialize) }() // it returns once its answer is received
	<-greeted
	send(t, conn, ping)
	close(isPingSent)
	for _, want := range []string{refusal, pong} {
		if got := next(conn); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestTheNetworkSettingsApply(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(answerPing))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	roots := x509.NewCertPool()
	roots.AddCert(server.Certificate())
	if got := ask(t, connect(t, mcp.Target{URL: server.URL})); !strings.Contains(got, "certificate") {
		t.Errorf("without the authority: %s", got)
	}
	network := safehttp.Config{RootCAs: roots, Routes: map[string]string{"mcp.invalid": server.URL}}
	network.Dial = func(ctx context.Context, kind, address string) (net.Conn, error) {
		if address != server.Listener.Addr().String() {
			return nil, fmt.Errorf("dialled %s", address)
		}
		return new(net.Dialer).DialContext(ctx, kind, address)
	}
	for _, url := range []string{server.URL, "https://mcp.invalid/mcp"} {
		if got := ask(t, connect(t, mcp.Target{URL: url, Network: network})); got != pong {
			t.Errorf("%s: %s", url, got)
		}
	}
}

func TestAHeadersHelperRunsAgainWhenItsHeadersAreRefused(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the helper is a shell script")
	}
	var wanted atomic.Value
	target := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != wanted.Load() {
			w.WriteHeader(http.StatusUnauthorized)
		} else {
			answerPing(w, r)
		}
	})
	target.Name, target.Dir = "notes", t.TempDir()
	target.HeadersHelper = `printf . >>runs; echo "{\"Authorization\": \"$CLAUDE_CODE_MCP_SERVER_NAME$(cat runs)\"}"`
	conn := connect(t, target)
	for _, header := range []string{"notes.", "notes.", "notes.."} {
		wanted.Store(header)
		if got := ask(t, conn); got != pong {
			t.Errorf("with %s: %s", header, got)
		}
	}
	wanted.Store("other")
	if got := ask(t, conn); !strings.Contains(got, "HTTP 401") || strings.Contains(got, "login") {
		t.Error(got)
	}
	target.HeadersHelper = "echo s3cret"
	if got := ask(t, connect(t, target)); got != "error: the headers helper: it must print a JSON object of strings" {
		t.Error(got)
	}
}
