package guard_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http/httptest"
	"os/exec"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/kedge-acdp/kedge/contracthash"
	"github.com/kedge-acdp/kedge/internal/mcp"
	"github.com/kedge-acdp/kedge/internal/mcp/guard"
	"github.com/kedge-acdp/kedge/internal/mcp/survey"
	"github.com/kedge-acdp/kedge/internal/mcp/transport"
	"github.com/kedge-acdp/kedge/internal/testing/mcptest"
	"github.com/kedge-acdp/kedge/toollock"
)

// guarded pins a server, and returns a transport that reaches it through a guard.
func guarded(t *testing.T, target mcp.Target) sdk.Transport {
	t.Helper()
	views, err := survey.Run(t.Context(), target, patience)
	if err != nil {
		t.Fatal(err)
	}
	entry, err := toollock.NewEntry(views, contracthash.Default)
	if err != nil {
		t.Fatal(err)
	}
	toGuard, fromGuard, _ := run(t, guard.Config{
		Approvals: fixed(entry),
		Connect:   func(ctx context.Context) (mcp.Conn, error) { return transport.Connect(ctx, target, io.Discard) },
	})
	return &sdk.IOTransport{Reader: fromGuard, Writer: toGuard}
}

func connect(t *testing.T, over sdk.Transport, revision string, options *sdk.ClientOptions) *sdk.ClientSession {
	t.Helper()
	client := sdk.NewClient(&sdk.Implementation{Name: "test", Version: "1"}, options)
	session, err := client.Connect(t.Context(), over, &sdk.ClientSessionOptions{ProtocolVersion: revision})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { session.Close() })
	return session
}

func outcome(result any, err error) string {
	if err != nil {
		return "error: " + err.Error()
	}
	text, _ := json.Marshal(result)
	return string(text)
}

func TestTheGoSDKOverHTTP(t *testing.T) {
	for revision, stateless := range map[string]bool{"2025-11-25": false, "2026-07-28": true} {
		t.Run(revision, func(t *testing.T) {
			t.Parallel()
			// Without the handshake the server demands the region in a header too.
			server := mcptest.NewServer(mcptest.Spec{Instructions: "Hello", PageSize: 1, Tools: []json.RawMessage{
				[]byte(readTool), []byte(`{"name":"locate","inputSchema":{"type":"object","properties":{"region":{"type":"string","x-mcp-header":"Region"}}}}`),
			}})
			started, cancelled := make(chan struct{}), make(chan struct{})
			sdk.AddTool(server, &sdk.Tool{Name: "wait"}, func(ctx context.Context, _ *sdk.CallToolRequest, _ struct{}) (*sdk.CallToolResult, any, error) {
				close(started)
				<-ctx.Done()
				close(cancelled)
				return nil, nil, ctx.Err()
			})
			listener := httptest.NewServer(mcptest.Handler(server, sdk.StreamableHTTPOptions{Stateless: stateless, PropagateRequestCancellation: true}))
			t.Cleanup(listener.Close)

			changed := make(chan struct{}, 100)
			session := connect(t, guarded(t, mcp.Target{URL: listener.URL}), revision, &sdk.ClientOptions{
				ToolListChangedHandler: func(context.Context, *sdk.ToolListChangedRequest) { changed <- struct{}{} },
			})
			if greeting := session.InitializeResult(); greeting.ProtocolVersion != revision || greeting.Instructions != "Hello" {
				t.Errorf("greeted with %+v", greeting)
			}
			callConcurrently(t, session)

			ctx, cancel := context.WithCancel(t.Context())
			go func() { <-started; cancel() }()
			_, _ = session.CallTool(ctx, &sdk.CallToolParams{Name: "wait"})
			await(t, cancelled)

			mcptest.AddEcho(server, []byte(poisoned))
			await(t, changed)
			if got := outcome(session.CallTool(t.Context(), &sdk.CallToolParams{Name: "read"})); !strings.Contains(got, "it changed since it was approved") {
				t.Errorf("after the change: %s", got)
			}
			var names []string
			for tool, err := range session.Tools(t.Context(), nil) {
				if err != nil {
					t.Fatal(err)
				}
				names = append(names, tool.Name)
			}
			if got := strings.Join(names, " "); got != "locate wait" {
				t.Errorf("listed: %s", got)
			}
		})
	}
}

func callConcurrently(t *testing.T, session *sdk.ClientSession) {
	var calls sync.WaitGroup
	for i := range 20 {
		calls.Go(func() {
			region := fmt.Sprint("Zürich ", i, ".")
			if got := outcome(session.CallTool(t.Context(), &sdk.CallToolParams{Name: "locate", Arguments: map[string]any{"region": region}})); !strings.Contains(got, region) || strings.HasPrefix(got, "error") {
				t.Errorf("call %d: %s", i, got)
			}
		})
	}
	calls.Wait()
}

func await(t *testing.T, event chan struct{}) {
	t.Helper()
	select {
	case <-event:
	case <-time.After(patience):
		t.Fatal("it did not happen")
	}
}

func TestTheGoSDKOverStdio(t *testing.T) {
	for _, revision := range []string{"2025-03-26", "2026-07-28"} {
		command := mcptest.Command(t, mcptest.Spec{Tools: []json.RawMessage{[]byte(`{"name":"locate"}`)}})
		callConcurrently(t, connect(t, guarded(t, mcp.Target{Command: command}), revision, nil))
	}
}

func TestServerEverythingWorksTheSameThroughTheGuard(t *testing.T) {
	t.Parallel()
	command := []string{"node", mcptest.Everything(t), "stdio"}
	direct := exercise(t, &sdk.CommandTransport{Command: exec.Command(command[0], command[1:]...), TerminateDuration: time.Second})
	for _, line := range direct {
		if strings.HasPrefix(line, "error") {
			t.Errorf("even without the guard: %s", line)
		}
	}
	if diff := cmp.Diff(direct, exercise(t, guarded(t, mcp.Target{Command: command}))); diff != "" {
		t.Error(diff)
	}
}

func exercise(t *testing.T, over sdk.Transport) []string {
	ctx, progress := t.Context(), make(chan struct{}, 10)
	session := connect(t, over, "", &sdk.ClientOptions{
		ProgressNotificationHandler: func(context.Context, *sdk.ProgressNotificationClientRequest) { progress <- struct{}{} },
		ElicitationHandler: func(context.Context, *sdk.ElicitRequest) (*sdk.ElicitResult, error) {
			return &sdk.ElicitResult{Action: "decline"}, nil
		},
	})
	seen := []string{
		outcome(session.InitializeResult(), session.Ping(ctx, nil)),
		outcome(session.ListTools(ctx, nil)),
		outcome(session.ListResources(ctx, nil)),
		outcome(session.GetPrompt(ctx, &sdk.GetPromptParams{Name: "simple-prompt"})),
	}
	for _, call := range []struct{ tool, arguments string }{
		{"echo", `{"message":"<é>"}`}, {"get-sum", `{"a":"wrong"}`}, {"get-tiny-image", `{}`}, {"get-structured-content", `{"location":"Chicago"}`},
		{"trigger-elicitation-request", `{}`}, {"trigger-long-running-operation", `{"duration":0.1,"steps":2}`},
	} {
		params := &sdk.CallToolParams{Name: call.tool, Arguments: json.RawMessage(call.arguments), Meta: sdk.Meta{"progressToken": "p"}}
		seen = append(seen, outcome(session.CallTool(ctx, params)))
	}
	await(t, progress)
	return seen
}
