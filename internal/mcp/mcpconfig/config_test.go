package mcpconfig

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/kedge-acdp/kedge/internal/mcp"
)

var shapes = map[string]string{
	"Claude Desktop": `{"theme":"dark","mcpServers":{"s":{"command":"npx","args":["-y","x"],"env":{"A":"1"}}}}`,
	"no args":        "{\r\n  \"mcpServers\": {\r\n    \"s\": {\r\n      \"command\": \"x\" // mine\r\n    }\r\n  }\r\n}\r\n",
	"empty args":     `{"mcpServers": {"s": {"args": [], "command": "x"}}}`,
	"VS Code": `{
	// Servers of this project
	"servers": {
		"s": {
			"type": "stdio",
			"command": "node", /* not bun */
			"args": [
				// the build
				"${workspaceFolder}/server.js",
				8080,
			],
		},
	},
}`,
	"VS Code settings": `{"mcp": {"servers": {"s": {"type": "http", "url": "https://example.com/mcp"}}}}`,
	"Cursor":           `{"mcpServers": {"s": {"url": "https://example.com/mcp", "headers": {"Authorization": "Bearer ${HOME}", "X-A": "b"}}}}`,
	"headers and env":  `{"mcpServers": {"s": {"type": "streamable-http", "serverUrl": "https://example.com", "env": {"A": "1"}, "headers": {"B": "2"}}}}`,
}

var guardCommand = []string{"/bin/kedge", "mcp", "guard", "in-lock", "--record", "--key", "/k", "--lock", "locks/mcp.json"}

func parse(t *testing.T, text string) *Config {
	t.Helper()
	config, err := Parse([]byte(text), filepath.FromSlash("/project/.vscode/mcp.json"))
	if err != nil {
		t.Fatalf("%v in:\n%s", err, text)
	}
	return config
}

func target(t *testing.T, text string) mcp.Target {
	t.Helper()
	target, err := parse(t, text).Server("s").Target()
	if err != nil {
		t.Fatal(err)
	}
	return target
}

func wrap(t *testing.T, text string) string {
	t.Helper()
	config := parse(t, text)
	if err := config.Server("s").Wrap(guardCommand); err != nil {
		t.Fatal(err)
	}
	return string(config.Bytes())
}

func TestAGuardIsSeenThroughAndUndone(t *testing.T) {
	for name, original := range shapes {
		t.Run(name, func(t *testing.T) {
			wrapped := wrap(t, original)
			if guard := parse(t, wrapped).Server("s").Guard(); guard == nil || guard.Name != "in-lock" || guard.Lock != filepath.FromSlash("/project/locks/mcp.json") {
				t.Fatalf("guard %+v in:\n%s", guard, wrapped)
			}
			exact, rebuilt := parse(t, wrapped), parse(t, wrapped)
			exact.Server("s").Unwrap(parse(t, original).Server("s"))
			if got := string(exact.Bytes()); got != original {
				t.Errorf("undone as:\n%s", got)
			}
			rebuilt.Server("s").Unwrap(nil)
			if rebuilt.Server("s").Guard() != nil {
				t.Errorf("still guarded:\n%s", rebuilt.Bytes())
			}
			for _, text := range []string{wrapped, string(rebuilt.Bytes())} {
				if diff := cmp.Diff(target(t, original), target(t, text)); diff != "" || strings.Count(text, "//") != strings.Count(original, "//") {
					t.Errorf("another server, or a comment lost:\n%s\n%s", text, diff)
				}
			}
		})
	}
}

func TestUndoKeepsLaterEdits(t *testing.T) {
	original := shapes["Claude Desktop"]
	config := parse(t, strings.Replace(wrap(t, original), `"A":"1"`, `"A":"2"`, 1))
	config.Server("s").Unwrap(parse(t, original).Server("s"))
	if got, want := string(config.Bytes()), strings.Replace(original, `"A":"1"`, `"A":"2"`, 1); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestHeadersStayOffTheCommandLine(t *testing.T) {
	launch, _ := parse(t, wrap(t, shapes["Cursor"])).Server("s").launch()
	if line := strings.Join(launch.command, " "); strings.Contains(line, "Bearer") {
		t.Error(line)
	}
}

func TestVariables(t *testing.T) {
	t.Setenv("SET", "yes")
	t.Setenv("KEDGE_INPUT_API_KEY", "typed")
	got := target(t, `{"servers":{"s":{"url":"https://${UNSET:-example.com}/${SET}","headers":{"a":"${env:SET} ${input:api-key} ${UNSET} $SET"}}}}`)
	if diff := cmp.Diff(mcp.Target{URL: "https://example.com/yes", Header: http.Header{"A": {"yes typed ${UNSET} $SET"}}}, got); diff != "" {
		t.Error(diff)
	}
	envFile := filepath.Join(t.TempDir(), ".env")
	if err := os.WriteFile(envFile, []byte("# keys\nA=\"from file\"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	got = target(t, `{"servers":{"s":{"command":"x","cwd":"sub","env":{"B":2},"envFile":"`+filepath.ToSlash(envFile)+`"}}}`)
	if diff := cmp.Diff(mcp.Target{Command: []string{"x"}, Dir: filepath.FromSlash("/project/sub"), Env: []string{"A=from file", "B=2"}}, got); diff != "" {
		t.Error(diff)
	}
}

func TestFaultsAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		`{"servers":{"s":{"command":"a"},"s":{"command":"b"}}}`: "duplicate",
		`{"servers":{"s":{}},"mcpServers":{"s":{}}}`:            "listed twice",
		`{"servers":{"s":1}}`:                                   "not an object",
		`{"tools":[]}`:                                          "no servers",
		`{"servers":{"s":{}}}`:                                  `neither "command" nor "url"`,
		`{"servers":{"s":{"command":"a","args":"-y"}}}`:         "not an array",
		`{"servers":{"s":{"type":"sse","url":"https://a"}}}`:    `"sse" is not supported`,
		`{"servers":{"s":{"command":"${input:no-such}"}}}`:      "set KEDGE_INPUT_NO_SUCH",
	} {
		config, err := Parse([]byte(text), "/mcp.json")
		if err == nil {
			_, err = config.Server("s").Target()
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}

func FuzzWrappingKeepsAFileValid(f *testing.F) {
	for _, text := range shapes {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		config, err := Parse([]byte(text), "/mcp.json")
		if err != nil {
			return
		}
		for _, server := range config.Servers {
			if !server.Unwrap(nil) && server.Wrap(guardCommand) == nil && server.Guard() == nil {
				t.Errorf("no guard in %s", config.Bytes())
			}
		}
		parse(t, string(config.Bytes()))
	})
}
