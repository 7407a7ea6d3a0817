package main

import (
	"net/http"
	"net/http/httptest"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/kedge-acdp/kedge/internal/mcp/mcptest"
)

// In a transcript, "kedge mcptest-server SPEC_FILE" is an MCP server on stdio.
func init() { mcptest.ServeIfAsked() }

func TestMCP(t *testing.T) {
	runTranscripts(t, "mcp", map[string]scriptCommand{"mcphttp": serveMCPOverHTTP})
}

func TestMCPWithServerEverything(t *testing.T) {
	script := mcptest.Everything(t)
	runTranscripts(t, "mcp-everything", map[string]scriptCommand{
		"everything": func(ts *testscript.TestScript, _ bool, args []string) { ts.Setenv(args[0], script) },
	})
}

// mcphttp VAR SPEC_FILE session|stateless serves a spec to clients that send the
// right Authorization header, and puts its URL into a variable.
func serveMCPOverHTTP(ts *testscript.TestScript, _ bool, args []string) {
	spec, err := mcptest.ReadSpec(ts.MkAbs(args[1]))
	ts.Check(err)
	handler := mcptest.Handler(mcptest.NewServer(spec), sdk.StreamableHTTPOptions{Stateless: args[2] == "stateless"})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer s3cret-s3cret-s3cret" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		handler.ServeHTTP(w, r)
	}))
	ts.Defer(server.Close)
	ts.Setenv(args[0], server.URL)
}
