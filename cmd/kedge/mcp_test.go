package main

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/rogpeppe/go-internal/testscript"

	"github.com/kedge-acdp/kedge/internal/testing/mcptest"
)

// In a transcript, "kedge mcptest-server SPEC_FILE" is an MCP server on stdio.
func init() { mcptest.ServeIfAsked() }

func TestMCP(t *testing.T) {
	commands := maps.Clone(serveCommands)
	commands["mcphttp"], commands["manytools"] = serveMCPOverHTTP, writeManyTools
	commands["mcpoauth"] = serveMCPWithOAuth
	runTranscripts(t, "mcp", commands)
}

func TestMCPWithTheNpmPeers(t *testing.T) {
	peers, everything := mcptest.Peers(t), mcptest.Everything(t)
	commands := maps.Clone(serveCommands)
	commands["peers"] = func(ts *testscript.TestScript, _ bool, _ []string) {
		ts.Setenv("EVERYTHING", everything)
		ts.Setenv("CLIENT", filepath.Join(peers, "client.js"))
	}
	runTranscripts(t, "mcp-everything", commands)
}

func TestTheGuardExample(t *testing.T) {
	t.Parallel()
	output := newReader(t, repository).run("examples/guard/run.sh")
	for _, want := range []string{"pinned 1 tool", "Sunny in Oslo", "ok  acdp://", "attested by did:key:", "is blocked: it changed", "a new parameter"} {
		if !strings.Contains(output, want) {
			t.Errorf("no %q in:\n%s", want, output)
		}
	}
}

// manytools FILE COUNT writes a list of tools, and the last of them to last.json.
func writeManyTools(ts *testscript.TestScript, _ bool, args []string) {
	count, err := strconv.Atoi(args[1])
	ts.Check(err)
	var tools []string
	for i := range count {
		tools = append(tools, fmt.Sprintf(`{"name":"t%04d"}`, i))
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte("["+strings.Join(tools, ",")+"]"), 0o600))
	ts.Check(os.WriteFile(ts.MkAbs("last.json"), []byte(tools[count-1]), 0o600))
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

// mcpoauth VAR SPEC_FILE serves a spec behind a login, and puts its URL into a variable.
func serveMCPWithOAuth(ts *testscript.TestScript, _ bool, args []string) {
	spec, err := mcptest.ReadSpec(ts.MkAbs(args[1]))
	ts.Check(err)
	issuer := mcptest.NewIssuer(ts.Defer, mcptest.Handler(mcptest.NewServer(spec), sdk.StreamableHTTPOptions{}))
	ts.Setenv(args[0], issuer.Resource)
}
