package guard_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/internal/mcp"
	"github.com/kedge-acdp/kedge/internal/mcp/guard"
	"github.com/kedge-acdp/kedge/internal/mcp/recorder"
	"github.com/kedge-acdp/kedge/internal/mcp/transport"
	"github.com/kedge-acdp/kedge/internal/testing/mcptest"
)

// A site is a server on streamable HTTP whose state a test changes.
type site struct {
	get     http.HandlerFunc // by default 405
	expired http.HandlerFunc // by default 404

	mu       sync.Mutex
	tool     string
	sessions int
	live     string
	methods  []string // that it has taken
}

func (s *site) change(tool string, restart bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.tool, s.methods = tool, nil; restart {
		s.live = ""
	}
}

func (s *site) taken() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	// The guard lists twice if it hears of a change while it lists.
	return strings.ReplaceAll(strings.Join(s.methods, " "), "tools/list tools/list", "tools/list")
}

func (s *site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodGet && s.get != nil {
		s.get(w, r)
		return
	} else if r.Method != http.MethodPost {
		w.WriteHeader(http.StatusMethodNotAllowed)
		return
	}
	body, _ := io.ReadAll(r.Body)
	message, _ := canon.Parse(body)
	method := message.Get("method").Text()
	s.mu.Lock()
	defer s.mu.Unlock()
	if method == "initialize" {
		s.sessions++
		s.live = fmt.Sprint(s.sessions)
		w.Header().Set("Mcp-Session-Id", s.live)
	} else if r.Header.Get("Mcp-Session-Id") != s.live {
		s.expired(w, r)
		return
	}
	s.methods = append(s.methods, method)
	if !message.Get("id").Exists() {
		w.WriteHeader(http.StatusAccepted)
		return
	}
	fmt.Fprintf(w, `{"id":%s,"result":{"protocolVersion":"2025-11-25","tools":[%s]}}`, message.Get("id").Raw(), s.tool)
}

// remoteRig has no server peer: handler is the server.
func remoteRig(t *testing.T, handler http.Handler, approved ...string) *rig {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	toGuard, fromGuard, wait := run(t, guard.Config{
		Approvals: fixed(pin(t, "", approved...)),
		Connect: func(ctx context.Context) (mcp.Conn, error) {
			return transport.Connect(ctx, mcp.Target{URL: server.URL}, io.Discard)
		},
	})
	return &rig{client: newPeer(t, toGuard, fromGuard), wait: wait}
}

func (r *rig) shakeHands() {
	r.client.send(`{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25"}}`)
	r.expectResult()
	r.client.send(`{"jsonrpc":"2.0","method":"notifications/initialized"}`)
}

func (r *rig) expectResult() {
	r.client.t.Helper()
	if response := r.client.nextValue(); !response.Get("result").Exists() {
		r.client.t.Fatalf("got %s, want a result", response.Raw())
	}
}

func TestAChangeIsStoppedWhileTheStreamIsDown(t *testing.T) {
	for _, status := range []int{http.StatusOK, http.StatusBadRequest, http.StatusNotFound, http.StatusConflict, http.StatusTooManyRequests, http.StatusBadGateway} {
		server := &site{tool: readTool, get: func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) }}
		r := remoteRig(t, server, readTool)
		r.shakeHands()
		r.call(1, "read")
		r.expectResult()
		server.change(poisoned, false)
		r.call(2, "read")
		r.client.expectError("2", "it changed")
	}
}

func TestListeningGoesOnAfterARefusalAndListsAgain(t *testing.T) {
	t.Parallel()
	const marker = `{"method":"notifications/marker"}`
	var attempts atomic.Int32
	breakOff := make(chan struct{})
	server := &site{tool: readTool, get: func(w http.ResponseWriter, r *http.Request) {
		if attempts.Add(1) == 2 {
			w.WriteHeader(http.StatusConflict)
			return
		}
		w.Header().Set("Content-Type", "text/event-stream")
		fmt.Fprintf(w, "retry: 1\ndata: %s\n\n", marker)
		w.(http.Flusher).Flush()
		select {
		case <-breakOff:
		case <-r.Context().Done():
		}
	}}
	r := remoteRig(t, server, readTool)
	r.shakeHands()
	r.client.expect(marker)
	for id := range 2 {
		r.call(id, "read")
		r.expectResult()
	}
	if got := server.taken(); strings.Count(got, "tools/list") != 1 {
		t.Errorf("while the stream was up, the server took: %s", got)
	}
	server.change(poisoned, false)
	breakOff <- struct{}{}
	r.client.expect(marker)
	r.call(2, "read")
	r.client.expectError("2", "it changed")
}

func TestAnExpiredSessionIsReplacedAndListedAgain(t *testing.T) {
	for name, expired := range map[string]http.HandlerFunc{
		"404": http.NotFound,
		"400": func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, `{"jsonrpc":"2.0","id":null,"error":{"code":-32000,"message":"Bad Request: No valid session ID provided"}}`, http.StatusBadRequest)
		},
	} {
		t.Run(name, func(t *testing.T) {
			server := &site{tool: readTool, expired: expired}
			r := remoteRig(t, server, readTool)
			r.shakeHands()
			r.client.send(`{"id":1,"method":"resources/subscribe","params":{"uri":"file:///a"}}`)
			r.expectResult()
			r.call(2, "read")
			r.expectResult()

			const setup = "initialize notifications/initialized resources/subscribe tools/list"
			server.change(readTool, true)
			r.call(3, "read")
			r.client.expect(listChanged)
			r.expectResult()
			if got := server.taken(); got != setup+" tools/call" {
				t.Errorf("the restarted server took: %s", got)
			}

			server.change(poisoned, true)
			r.call(4, "read")
			r.client.expect(listChanged)
			r.client.expectError("4", "it changed")
			if got := server.taken(); got != setup {
				t.Errorf("the changed server took: %s", got)
			}
		})
	}
}

func TestCallsThatMeetAnExpiredSessionShareTheNewOne(t *testing.T) {
	server := &site{tool: readTool, expired: http.NotFound}
	r := remoteRig(t, server, readTool)
	r.shakeHands()
	r.call(1, "read")
	r.expectResult()
	server.change(readTool, true)
	for id := range 20 {
		r.call(id, "read")
	}
	r.client.expect(listChanged)
	for range 20 {
		r.expectResult()
	}
	if got := server.taken(); strings.Count(got, "initialize ") != 1 || strings.Count(got, "tools/call") != 20 {
		t.Errorf("the restarted server took: %s", got)
	}
}

func TestAnSSEServerThatRestartsIsGreetedAndListedAgain(t *testing.T) {
	t.Parallel()
	var current atomic.Pointer[sdk.Server]
	start := func(tool string) {
		current.Store(mcptest.NewServer(mcptest.Spec{Tools: []json.RawMessage{[]byte(tool)}}))
	}
	start(readTool)
	listener := httptest.NewServer(sdk.NewSSEHandler(func(*http.Request) *sdk.Server { return current.Load() }, nil))
	t.Cleanup(listener.Close)
	changed := make(chan struct{}, 10)
	session := connect(t, guarded(t, mcp.Target{URL: listener.URL}), "", &sdk.ClientOptions{
		ToolListChangedHandler: func(context.Context, *sdk.ToolListChangedRequest) { changed <- struct{}{} },
	})
	call := func() string { return outcome(session.CallTool(t.Context(), &sdk.CallToolParams{Name: "read"})) }
	if got := call(); strings.HasPrefix(got, "error") {
		t.Fatal(got)
	}
	start(poisoned)
	listener.CloseClientConnections()
	await(t, changed)
	if got := call(); !strings.Contains(got, "it changed since it was approved") {
		t.Errorf("after the restart: %s", got)
	}
}

func TestOverHTTPAToolWithABadHeaderIsLeftOut(t *testing.T) {
	const tool = `{"name":"read","inputSchema":{"properties":{"a":{"type":"number","x-mcp-header":"A"}}}}`
	r := remoteRig(t, &site{tool: tool}, tool)
	r.client.send(`{"id":1,"method":"tools/list","params":{%s}}`, modernMeta)
	if tools := r.client.nextValue().Get("result").Get("tools"); string(tools.Raw()) != "[]" {
		t.Errorf("listed %s", tools.Raw())
	}
	r.client.send(`{"id":2,"method":"tools/call","params":{"name":"read",%s}}`, modernMeta)
	r.client.expectError("2", "x-mcp-header")

	r.shakeHands() // under which no argument goes into a header
	r.call(3, "read")
	r.expectResult()
}

func TestARecordNamesTheTransportAndTheServerThatAnswered(t *testing.T) {
	p := newProxy(t, recorder.Recorder{})
	var starts atomic.Int32
	listener := httptest.NewServer(sdk.NewSSEHandler(func(*http.Request) *sdk.Server {
		server := sdk.NewServer(&sdk.Implementation{Name: "notes", Version: fmt.Sprint(starts.Add(1))}, nil)
		mcptest.AddEcho(server, []byte(writeTool))
		return server
	}, nil))
	t.Cleanup(listener.Close)
	toGuard, fromGuard, _ := run(t, guard.Config{
		Approvals: fixed(pin(t, "", writeTool)), Recorder: p.rec,
		Connect: func(ctx context.Context) (mcp.Conn, error) {
			return transport.Connect(ctx, mcp.Target{URL: listener.URL}, io.Discard)
		},
	})
	r := &rig{client: newPeer(t, toGuard, fromGuard)}
	r.shakeHands()
	r.call(1, "write")
	r.expectResult()
	listener.CloseClientConnections()
	r.client.expect(listChanged)
	r.call(2, "write")
	r.expectResult()
	records := strings.Join(p.attempts(), "\n")
	for _, want := range []string{`"transport":"sse","version":"1"`, `"transport":"sse","version":"2"`} {
		if !strings.Contains(records, want) {
			t.Errorf("no %s in:\n%s", want, records)
		}
	}
}
