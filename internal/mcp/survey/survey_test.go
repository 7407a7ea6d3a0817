package survey_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/kedge-acdp/kedge/internal/mcp"
	"github.com/kedge-acdp/kedge/internal/mcp/survey"
	"github.com/kedge-acdp/kedge/internal/testing/mcptest"
	"github.com/kedge-acdp/kedge/toollock"
)

func TestMain(m *testing.M) {
	mcptest.ServeIfAsked()
	os.Exit(m.Run())
}

func tools(names ...string) (definitions []json.RawMessage) {
	for _, name := range names {
		definitions = append(definitions, fmt.Appendf(nil, `{"name":%q}`, name))
	}
	return definitions
}

// summary returns "instructions: minimal tools | full tools", or the error's text.
func summary(t *testing.T, target mcp.Target) string {
	t.Helper()
	views, err := survey.Run(t.Context(), target, 30*time.Second)
	if err != nil {
		return "error: " + err.Error()
	}
	words := []string{views[toollock.Full].Instructions + ":"}
	for _, client := range []toollock.Client{toollock.Minimal, toollock.Full} {
		for _, tool := range views[client].Tools {
			words = append(words, tool.Get("name").Text())
		}
		words = append(words, "|")
	}
	return strings.Join(words[:len(words)-1], " ")
}

func serve(t *testing.T, handler http.Handler) mcp.Target {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return mcp.Target{URL: server.URL}
}

func TestSurveyOfTheGoSDK(t *testing.T) {
	for generation, revisions := range map[string][]string{
		"both": nil, "handshake": {"2025-11-25"}, "oldest": {"2024-11-05"}, "handshake-free": {"2026-07-28"},
	} {
		spec := mcptest.Spec{Instructions: "Be brief", Tools: tools("a", "b", "c"), PageSize: 2, Revisions: revisions}
		targets := map[string]mcp.Target{
			"stdio":          {Command: mcptest.Command(t, spec)},
			"stateless HTTP": serve(t, mcptest.Handler(mcptest.NewServer(spec), sdk.StreamableHTTPOptions{Stateless: true})),
			"JSON over HTTP": serve(t, mcptest.Handler(mcptest.NewServer(spec), sdk.StreamableHTTPOptions{Stateless: true, JSONResponse: true})),
		}
		if generation != "handshake-free" {
			sse := sdk.NewSSEHandler(func(*http.Request) *sdk.Server { return mcptest.NewServer(spec) }, nil)
			targets["SSE, found out"] = serve(t, sse)
			targets["SSE, named"] = mcp.Target{URL: serve(t, sse).URL, Transport: mcp.SSE}
			targets["HTTP session"] = serve(t, mcptest.Handler(mcptest.NewServer(spec), sdk.StreamableHTTPOptions{}))
		}
		for transport, target := range targets {
			t.Run(generation+"/"+transport, func(t *testing.T) {
				t.Parallel()
				if got, want := summary(t, target), "Be brief: a b c | a b c"; got != want {
					t.Errorf("got %q, want %q", got, want)
				}
			})
		}
	}
}

func TestSurveyOfDifficultServers(t *testing.T) {
	const complete = ": a b c | a b c d"
	for fault, want := range map[string]string{
		"": complete, "chatty": complete, "crash-on-discover": complete, "ignore-discover": complete,
		"endless": "error: the list never ends: the server repeats a cursor",
		"crash": "error: initialize: the server ended: exit status 7\nthe server's last lines on stderr:\n" +
			"| starting\n| fatal: \x1b[31mno database for [redacted]",
	} {
		t.Run(fault, func(t *testing.T) {
			t.Parallel()
			spec := mcptest.Spec{Raw: true, Fault: fault, Tools: tools("a", "b", "c"), FullTools: tools("d"), PageSize: 1}
			target := mcp.Target{Command: mcptest.Command(t, spec), Env: []string{"API_TOKEN=0123456789abcdef"}}
			if got := summary(t, target); got != want {
				t.Errorf("got %q, want %q", got, want)
			}
		})
	}
}

func TestSurveyEndsItsSessions(t *testing.T) {
	server := mcptest.NewServer(mcptest.Spec{Tools: tools("a")})
	summary(t, serve(t, mcptest.Handler(server, sdk.StreamableHTTPOptions{})))
	for session := range server.Sessions() {
		if parameters := session.InitializeParams(); parameters != nil && parameters.ProtocolVersion == "2025-11-25" {
			t.Errorf("session %s is still open", session.ID())
		}
	}
}

func TestHeadersStayWithTheirOrigin(t *testing.T) {
	var reached atomic.Bool
	elsewhere := serve(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { reached.Store(true) }))
	target := serve(t, http.RedirectHandler(elsewhere.URL, http.StatusTemporaryRedirect))
	target.URL += "/?k=private"
	got := summary(t, target)
	if reached.Load() || !strings.Contains(got, "redirects to another origin") || strings.Contains(got, "private") {
		t.Errorf("reached the other origin: %v; %s", reached.Load(), got)
	}
}

func TestHTTPFailuresNameTheirCause(t *testing.T) {
	for want, handler := range map[string]http.HandlerFunc{
		"HTTP 401 Unauthorized: the server wants a credential": func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, "no", http.StatusUnauthorized)
		},
		"reply (text/html; charset=utf-8) is no JSON-RPC response": func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprint(w, "<html>")
		},
		"closed the stream without an answer": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "text/event-stream")
		},
		"HTTP 502 Bad Gateway": func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) },
		"HTTP 404 Not Found":   http.NotFound,
		"initialize: Wrong host (JSON-RPC error -32000)": func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, `{"jsonrpc":"2.0","id":null,"error":{"code":-32000,"message":"Wrong host"}}`, http.StatusForbidden)
		},
		"server/discover: HTTP 503": func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("MCP-Protocol-Version") == "" {
				fmt.Fprint(w, `{"id":1,"error":{"code":-32022,"message":"No handshake"}}`)
			} else {
				w.WriteHeader(http.StatusServiceUnavailable)
			}
		},
		"wants its messages at another origin": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "text/event-stream")
			fmt.Fprint(w, "event: endpoint\ndata: ftp://elsewhere.invalid/messages\n\n")
		},
		"answer is refused": func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprint(w, "{\n\"id\":1,\n\"result\":{\"a\":1,\"a\":2}}")
		},
	} {
		if got := summary(t, serve(t, handler)); !strings.Contains(got, want) || strings.Contains(got, "JSON-RPC error") != strings.Contains(want, "JSON-RPC error") {
			t.Errorf("got %q, want %q in it", got, want)
		}
	}
}
