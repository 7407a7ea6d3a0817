// Package mcptest provides MCP servers for tests: one built on the official Go
// SDK, one that writes raw JSON and can misbehave, and those that others wrote.
package mcptest

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// A Spec describes a server.
type Spec struct {
	Instructions string
	Tools        []json.RawMessage
	Revisions    []string // by default, all that the SDK knows
	PageSize     int

	// Raw selects the server without the SDK, which alone obeys the fields below.
	Raw       bool
	FullTools []json.RawMessage // shown only to a client that declares sampling
	// Prompts and Templates are declared unless both are nil.
	Prompts, Templates []json.RawMessage
	Fault              string // see misbehave
}

const serverArgument = "mcptest-server"

// Command returns the command line of a stdio server for spec. It starts the
// test binary, whose package must call ServeIfAsked first.
func Command(t testing.TB, spec Spec) []string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "server.json")
	text, err := json.Marshal(spec)
	if err == nil {
		err = os.WriteFile(path, text, 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	return []string{os.Args[0], serverArgument, path}
}

// ServeIfAsked turns a process started with "mcptest-server SPEC_FILE" into that
// server, and then does not return.
func ServeIfAsked() {
	if len(os.Args) == 3 && os.Args[1] == BrowserArgument {
		if err := Visit(os.Args[2]); err != nil {
			log.Fatal(err)
		}
		os.Exit(0)
	}
	if len(os.Args) < 3 || os.Args[1] != serverArgument {
		return
	}
	spec, err := ReadSpec(os.Args[2])
	switch {
	case err != nil:
	case spec.Raw:
		err = serveRaw(spec)
	default:
		err = NewServer(spec).Run(context.Background(), &sdk.StdioTransport{})
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

// ReadSpec reads a Spec from a JSON file.
func ReadSpec(path string) (spec Spec, err error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return spec, err
	}
	return spec, json.Unmarshal(text, &spec)
}

// NewServer returns an SDK server whose tools answer with their arguments.
func NewServer(spec Spec) *sdk.Server {
	server := sdk.NewServer(&sdk.Implementation{Name: "test-server", Version: "1.0.0"}, &sdk.ServerOptions{
		Instructions: spec.Instructions, PageSize: spec.PageSize, SupportedProtocolVersions: spec.Revisions,
	})
	for _, definition := range spec.Tools {
		AddEcho(server, definition)
	}
	return server
}

// AddEcho adds or replaces a tool that answers with its arguments.
func AddEcho(server *sdk.Server, definition []byte) {
	tool := &sdk.Tool{InputSchema: map[string]any{"type": "object"}}
	if err := json.Unmarshal(definition, tool); err != nil {
		panic(err)
	}
	server.AddTool(tool, func(_ context.Context, call *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
		return &sdk.CallToolResult{Content: []sdk.Content{&sdk.TextContent{Text: string(call.Params.Arguments)}}}, nil
	})
}

// Handler serves server over streamable HTTP.
func Handler(server *sdk.Server, options sdk.StreamableHTTPOptions) http.Handler {
	return sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return server }, &options)
}
