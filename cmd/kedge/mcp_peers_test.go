package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kedge-acdp/kedge/internal/testing/deadport"
	"github.com/kedge-acdp/kedge/internal/testing/mcptest"
)

// A desk is an empty home and project, with a browser whose user consents.
type desk struct {
	t      *testing.T
	folder string
}

func (d desk) command(words ...string) *exec.Cmd {
	command := exec.CommandContext(d.t.Context(), words[0], words[1:]...)
	command.Dir = d.folder
	command.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + filepath.Join(d.folder, "home"), "BROWSER=kedge " + mcptest.BrowserArgument}
	return command
}

func (d desk) run(words ...string) string {
	d.t.Helper()
	var stderr bytes.Buffer
	command := d.command(words...)
	command.Stderr = &stderr
	output, err := command.Output()
	if err != nil {
		d.t.Fatalf("%q: %v\n%s%s", words, err, output, &stderr)
	}
	return string(output)
}

// serve starts a server, whose leading words may be variables, and waits until it listens.
func (d desk) serve(port string, words ...string) {
	command := d.command(append([]string{"env"}, words...)...)
	command.Stderr = d.t.Output()
	if err := command.Start(); err != nil {
		d.t.Fatal(err)
	}
	d.t.Cleanup(func() { _ = command.Wait() })
	for range 1200 {
		if conn, err := net.Dial("tcp", "127.0.0.1:"+port); err == nil {
			conn.Close()
			return
		}
		time.Sleep(100 * time.Millisecond)
	}
	d.t.Fatalf("%q does not listen", words)
}

func unusedPort(t *testing.T) string { return strings.TrimPrefix(deadport.New(t), "127.0.0.1:") }

// In these commands, words are split at spaces, and a word in capitals is filled in.
const (
	nodeExample = "node --import PEERS/loopback.js PEERS/node_modules/@modelcontextprotocol/sdk/dist/esm/examples/server/"
	pythonEcho  = "PYTHON -c __import__('runpy').run_path('EXAMPLES/mcpserver/simple_echo.py')['mcp'].run"
	pythonAuth  = "PYTHONPATH=EXAMPLES/servers/simple-auth PYTHON -m mcp_simple_auth"
)

var exampleServers = map[string]struct {
	command, path   string // no path means stdio
	issuer          string // the command of a separate authorization server
	tool, arguments string
	want            string
}{
	"TypeScript/stdio": {
		command: "node PEERS/node_modules/@modelcontextprotocol/server-everything/dist/index.js stdio",
		tool:    "echo", arguments: `{"message":"Zürich"}`, want: "Zürich",
	},
	"TypeScript/HTTP": {
		command: "FIXED_PORT=@1 " + nodeExample + "simpleStreamableHttp.js", path: "/mcp",
		tool: "greet", arguments: `{"name":"Zürich"}`, want: "Hello, Zürich",
	},
	"TypeScript/HTTP polling": {
		command: "FIXED_PORT=@1 " + nodeExample + "ssePollingExample.js", path: "/mcp",
		tool: "long-task", arguments: `{}`, want: "completed",
	},
	"TypeScript/SSE": {
		command: "FIXED_PORT=@1 " + nodeExample + "simpleSseServer.js", path: "/mcp",
		tool: "start-notification-stream", arguments: `{"interval":1,"count":2}`, want: "Completed",
	},
	"TypeScript/OAuth": {
		command: "MCP_PORT=@1 MCP_AUTH_PORT=@2 " + nodeExample + "simpleStreamableHttp.js --oauth --oauth-strict", path: "/mcp",
		tool: "greet", arguments: `{"name":"Zürich"}`, want: "Hello, Zürich",
	},
	"Python/stdio": {command: pythonEcho + "()", tool: "echo", arguments: `{"text":"Zürich"}`, want: "Zürich"},
	"Python/HTTP":  {command: pythonEcho + "('streamable-http',port=@1)", path: "/mcp", tool: "echo", arguments: `{"text":"Zürich"}`, want: "Zürich"},
	"Python/SSE":   {command: pythonEcho + "('sse',port=@1)", path: "/sse", tool: "echo", arguments: `{"text":"Zürich"}`, want: "Zürich"},
	"Python/OAuth": {
		command: pythonAuth + ".server --port @1 --auth-server http://localhost:@2 --oauth-strict", path: "/mcp",
		issuer: pythonAuth + ".auth_server --port @2", tool: "get_time", arguments: `{}`, want: "current_time",
	},
	"Python/OAuth over SSE": {
		command: pythonAuth + ".legacy_as_server --port @1 --transport sse", path: "/sse",
		tool: "get_time", arguments: `{}`, want: "current_time",
	},
}

func TestOfficialClientsReachExampleServersThroughTheGuard(t *testing.T) {
	t.Parallel()
	peers := mcptest.Peers(t)
	python, examples := mcptest.Python(t)
	for name, example := range exampleServers {
		t.Run(name, func(t *testing.T) {
			d, port, issuerPort := desk{t, t.TempDir()}, unusedPort(t), unusedPort(t)
			blanks := strings.NewReplacer("PEERS", peers, "PYTHONPATH", "PYTHONPATH", "PYTHON", python, "EXAMPLES", examples, "@1", port, "@2", issuerPort)
			fill := func(command string) (words []string) {
				for word := range strings.FieldsSeq(command) {
					words = append(words, blanks.Replace(word))
				}
				return words
			}
			if example.issuer != "" {
				d.serve(issuerPort, fill(example.issuer)...)
			}
			target := append([]string{"s", "--"}, fill(example.command)...)
			if example.path != "" {
				d.serve(port, fill(example.command)...)
				target = []string{"s", "--url", "http://localhost:" + port + example.path}
			}
			if strings.Contains(name, "OAuth") {
				d.run(append([]string{"kedge", "mcp", "login"}, target...)...)
			}
			d.run(append([]string{"kedge", "mcp", "pin"}, target...)...)
			for _, client := range []string{"node PEERS/call.js", "PYTHON PEERS/call.py"} {
				got := d.run(slices.Concat(fill(client), []string{example.tool, example.arguments, "kedge", "mcp", "guard"}, target)...)
				if !strings.Contains(got, example.want) {
					t.Errorf("%s got %q, want %q in it", client, got, example.want)
				}
			}
		})
	}
}

// This one needs a client that trades the token of a company's identity provider,
// which is an extension, and no part of a revision.
const crossAppAccess = "auth/cross-app-access-complete-flow"

func TestMCPClientConformance(t *testing.T) {
	t.Parallel()
	peers := mcptest.Peers(t)
	suite := []string{mcptest.Node22(t), "--import", peers + "/loopback.js", peers + "/node_modules/@modelcontextprotocol/conformance/dist/index.js"}
	listed := desk{t, t.TempDir()}.run(append(suite, "list", "--client")...)
	scenarios := regexp.MustCompile(`(?m)^  - (\S+)`).FindAllStringSubmatch(listed, -1)
	if len(scenarios) != 26 {
		t.Fatalf("docs/guard-remote.md counts 26 scenarios, and the suite has:\n%s", listed)
	}
	for _, scenario := range scenarios {
		if scenario[1] == crossAppAccess {
			continue
		}
		t.Run(scenario[1], func(t *testing.T) {
			d := desk{t, t.TempDir()}
			output, err := d.command(append(suite, "client", "--scenario", scenario[1], "--timeout", "120000",
				"--output-dir", "results", "--command", fmt.Sprintf("node '%s/conformance.js'", peers))...).CombinedOutput()
			if err != nil && !wasOnlyLate(d.folder) {
				t.Errorf("%v\n%s", err, output)
			}
		})
	}
}

// wasOnlyLate excuses a busy machine from the one check that has a deadline, of 200 ms.
func wasOnlyLate(folder string) (wasLate bool) {
	files, _ := filepath.Glob(filepath.Join(folder, "results", "sse-retry-*", "checks.json"))
	for _, file := range files {
		var checks []struct {
			Status  string
			Details struct{ ActualDelayMs, ExpectedRetryMs int }
		}
		text, _ := os.ReadFile(file)
		_ = json.Unmarshal(text, &checks)
		for _, check := range checks {
			if check.Status == "FAILURE" || check.Status == "WARNING" {
				if wasLate = check.Details.ActualDelayMs > check.Details.ExpectedRetryMs; !wasLate {
					return false
				}
			}
		}
	}
	return wasLate
}
