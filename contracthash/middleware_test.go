package contracthash_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/kedge-acdp/kedge/contracthash"
)

var guarded = map[string]contracthash.Contract{"book": book}

// tokenSender adds a token to every request.
type tokenSender string

func (token tokenSender) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set(contracthash.TokenHeader, string(token))
	return http.DefaultTransport.RoundTrip(r)
}

func TestMiddlewareGuardsAnSDKServer(t *testing.T) {
	var calls atomic.Int32
	server := mcp.NewServer(&mcp.Implementation{Name: "harbour"}, nil)
	for _, name := range []string{"book", "ping"} {
		server.AddTool(&mcp.Tool{Name: name, InputSchema: members{"type": "object"}}, func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			calls.Add(1)
			return &mcp.CallToolResult{}, nil
		})
	}
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil)
	listener := httptest.NewServer(newVerifier().Middleware(guarded, handler))
	defer listener.Close()

	token := must(contracthash.Minter{Secret: secret, Now: clock}.Mint("desk", book, parse(`{"vessel":"Tern"}`)))
	transport := &mcp.StreamableClientTransport{Endpoint: listener.URL, HTTPClient: &http.Client{Transport: tokenSender(token)}}
	session := must(mcp.NewClient(&mcp.Implementation{Name: "agent"}, nil).Connect(t.Context(), transport, nil))
	defer session.Close()
	call := func(tool, vessel string) error {
		_, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: tool, Arguments: members{"vessel": vessel}})
		return err
	}

	wantError(t, call("book", "Skua"), "ACTION_HASH_MISMATCH")
	if err := call("book", "Tern"); err != nil {
		t.Errorf("the approved call: %v", err)
	}
	wantError(t, call("book", "Tern"), "REPLAYED_JTI")
	if err := call("ping", "Skua"); err != nil || calls.Load() != 2 {
		t.Errorf("the unguarded call: %v, with %d calls served", err, calls.Load())
	}
}

func TestMiddlewareReplies(t *testing.T) {
	const call = `{"id":7,"method":"tools/call","params":{"name":"book"}}`
	echo := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		decision, _ := contracthash.DecisionFrom(r.Context())
		w.WriteHeader(http.StatusAccepted)
		_, _ = io.Copy(w, io.MultiReader(strings.NewReader(decision.Subject+":"), r.Body))
	})
	token := must(contracthash.Minter{Secret: secret, Now: clock}.Mint("desk", book, parse(`{}`)))
	for _, test := range []struct {
		body, token string
		status      int
		reply       string
	}{
		{"", "", 202, ":"},
		{`[ {"method":"ping"} ]`, "", 202, `:[ {"method":"ping"} ]`},
		{call, token, 202, "desk:" + call},
		{call, "", 200, `"data":{"reasonCode":"MISSING_TOKEN"}`},
		{strings.Replace(call, "7", "9007199254740993", 1), "", 200, `"id":9007199254740993`},
		{`{"method":"tools\/call","params":{"name":"b\u006fok"}}`, "", 403, `"id":null`},
		{"[" + call + "]", token, 400, "batch"},
		{`{"method":"ping"}` + call, "", 400, "more text"},
		{`{"method":"ping",` + call[1:], "", 400, "duplicate"},
		{strings.Replace(call, "method", "METHOD", 1), "", 400, "could be taken for"},
		{strings.Replace(call, "params", "paramſ", 1), "", 400, "could be taken for"},
		{strings.Replace(call, `"name"`, `"Arguments":{"a":1},"name"`, 1), token, 400, "could be taken for"},
		{`{"method":"tools/call","params":["book"]}`, "", 400, "params.name"},
		{strings.Repeat(" ", 64<<20+1), "", 413, "64 MiB"},
	} {
		request, reply := httptest.NewRequest(http.MethodPost, "/", strings.NewReader(test.body)), httptest.NewRecorder()
		request.Header.Set(contracthash.TokenHeader, test.token)
		newVerifier().Middleware(guarded, echo).ServeHTTP(reply, request)
		if reply.Code != test.status || !strings.Contains(reply.Body.String(), test.reply) {
			t.Errorf("%.100s: got %d %s; want %d with %s", test.body, reply.Code, reply.Body, test.status, test.reply)
		}
	}
}
