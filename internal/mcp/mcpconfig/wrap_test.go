package mcpconfig

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// Each shape has the server "s", and comments that start with "note".
var shapes = map[string]struct{ file, text string }{
	"Claude Desktop": {"claude_desktop_config.json", `{"theme":"dark","mcpServers":{"s":{"command":"npx","args":["-y","x"],"env":{"A":"1"}}}}`},
	"no args":        {"a.json", "{\r\n  \"mcpServers\": {\r\n    \"s\": {\r\n      \"command\": \"x\" // note1\r\n    }\r\n  }\r\n}\r\n// note2"},
	"empty args":     {"a.json", `{"mcpServers": {"s": {"args": [], "command": "x"}}}`},
	"own PATH":       {".mcp.json", `{"mcpServers": {"s": {"command": "x", "env": {/* note1 */ "PATH": "/bin"}}}}`},
	"Claude Code, OAuth": {".mcp.json", `{"mcpServers": {"s": {"type": "sse", "url": "https://example.com/mcp", "headersHelper": "./headers $X",
		"oauth": { // note1
			"clientId": "id", "callbackPort": 8123, "scopes": "a b", "authServerMetadataUrl": "https://example.com/as"}}}}`},
	"VS Code": {".vscode/mcp.json", `{
	// note1
	"servers": {
		"s": {
			"type": "stdio",
			"command": "node", /* note2 */
			"args": [
				// note3
				"${workspaceFolder}/server.js",
				8080,
			],
		},
	},
}`},
	"VS Code settings": {".vscode/settings.json", `{"mcp": {"inputs": [], "servers": {"s": {"type": "http", "url": "https://example.com/mcp"}}}}`},
	"Cursor": {".cursor/mcp.json", `{"mcpServers": {"s": {"url": "https://example.com/mcp", "headers": {/* note1 */ "Authorization": "Bearer ${env:TOKEN}"},
		"auth": {"CLIENT_ID": "id", "CLIENT_SECRET": "${env:TOKEN}", "scopes": ["a", "b"]}}}}`},
	"Windsurf": {"mcp_config.json", `{"mcpServers": {"s": {"type": "streamable-http", "serverUrl": "https://example.com", "env": {}, "headers": {"B": "2"}}}}`},
	"Gemini CLI": {".gemini/settings.json", `{"mcp": {"allowed": ["s"]}, "mcpServers": {"s": {"httpUrl": "https://example.com/mcp", "trust": true,
		"headers": {"Authorization": "Bearer $TOKEN"}, "oauth": {"enabled": true, "clientId": "id"}}}}`},
	"Zed":           {".zed/settings.json", `{"context_servers": {"s": {"source": "custom", "command": "x", "args": ["a"], "env": null}}}`},
	"Zed, old form": {".zed/settings.json", `{"context_servers": {"s": {"command": {"path": "x", "args": ["a"]}, "settings": {}}}}`},
	"opencode":      {"opencode.jsonc", `{"mcp": {"s": {"type": "local", "command": [/* note1 */ "x", "a"],},},}`},
	"opencode, remote": {"opencode.json", `{"mcp": {"s": {"type": "remote", "url": "https://example.com/mcp", "headers": {"Authorization": "Bearer {env:TOKEN}"},
		"oauth": {"clientId": "id", "clientSecret": "{env:TOKEN}", "scope": "a b"}}}}`},
	"Codex": {".codex/config.toml", `model = "m" # note1

[mcp_servers.s] # note2
command = 'C:\x' # note3
args = [
  # note4
  "a", # note5
  'b',
]

[mcp_servers.s.env]
A = "1"
`},
	"Codex, no args": {"a.toml", "[mcp_servers.\"s\"]\r\n  command = \"x\""},
	"Codex, dotted":  {"a.toml", "[mcp_servers]\ns.command = \"x\" # note1\nother.url = \"https://example.com\"\n"},
	"Codex, inline":  {"a.toml", "[mcp_servers]\ns = { command = \"x\", args = [ # note1\n \"a\"], startup_timeout_sec = 1.5 } # note2\n"},
	"Codex, remote": {".codex/config.toml", `[mcp_servers.s]
url = "https://example.com/mcp" # note1
bearer_token_env_var = "TOKEN"
env_http_headers = { X-B = "TOKEN" }
scopes = ["a"]
enabled = true

[mcp_servers.s.http_headers] # note2
X-A = "1"

[other]
x = nan
`},
}

var (
	trialGuard = Guard{Program: []string{"kedge"}, Name: "in-lock", Options: Options{{"lock", "locks/mcp.json"}, {"record", "true"}}}
	notes      = regexp.MustCompile(`note\d`)
)

func textOfConfig(t *testing.T, config *Config) string {
	t.Helper()
	text, err := config.Bytes()
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func wrap(t *testing.T, file, text string, guard Guard) string {
	t.Helper()
	config := parse(t, file, text)
	if _, err := config.Server("s").Wrap(guard); err != nil {
		t.Fatal(err)
	}
	return textOfConfig(t, config)
}

func TestAGuardIsSeenThroughAndUndone(t *testing.T) {
	t.Setenv("TOKEN", "t0")
	for name, shape := range shapes {
		t.Run(name, func(t *testing.T) {
			file, original := shape.file, shape.text
			wrapped := wrap(t, file, original, trialGuard)
			server := parse(t, file, wrapped).Server("s")
			if guard := server.Guard(); guard == nil || guard.Name != "in-lock" || !slices.Equal(guard.Options, trialGuard.Options) {
				t.Fatalf("guard %+v in:\n%s", guard, wrapped)
			}
			if lock, err := server.Lock(server.Guard()); lock != filepath.Join(project, "locks", "mcp.json") {
				t.Errorf("lock %s, %v", lock, err)
			}
			if changed, err := server.Wrap(trialGuard); changed || err != nil {
				t.Errorf("a second wrap: %v, %v", changed, err)
			}
			updated := wrap(t, file, wrapped, Guard{Program: []string{"/bin/kedge"}, Name: "s"})

			exact, rebuilt := parse(t, file, updated), parse(t, file, updated)
			exact.Server("s").Unwrap(parse(t, file, original))
			if !exact.Equal(parse(t, file, original)) {
				t.Errorf("undone as:\n%s", textOfConfig(t, exact))
			}
			rebuilt.Server("s").Unwrap()
			if rebuilt.Server("s").Guard() != nil {
				t.Errorf("still guarded:\n%s", textOfConfig(t, rebuilt))
			}
			for _, text := range []string{wrapped, updated, textOfConfig(t, rebuilt)} {
				diff := cmp.Diff(target(t, file, original), target(t, file, text))
				if diff != "" || len(notes.FindAllString(text, -1)) != len(notes.FindAllString(original, -1)) {
					t.Errorf("another server, or other comments:\n%s\n%s", text, diff)
				}
			}
		})
	}
}

func TestUndoKeepsLaterEdits(t *testing.T) {
	file, original := shapes["Claude Desktop"].file, shapes["Claude Desktop"].text
	config := parse(t, file, strings.Replace(wrap(t, file, original, trialGuard), `"A":"1"`, `"A":"2"`, 1))
	config.Server("s").Unwrap(parse(t, file, original))
	if got, want := textOfConfig(t, config), strings.Replace(original, `"A":"1"`, `"A":"2"`, 1); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestSecretsStayOffTheCommandLine(t *testing.T) {
	shape := shapes["Cursor"]
	launch, _ := parse(t, shape.file, wrap(t, shape.file, shape.text, trialGuard)).Server("s").launch()
	if line := strings.Join(launch.command, " "); strings.Contains(line, "TOKEN") {
		t.Error(line)
	}
}

func TestWhatAGuardCannotHonourIsRefused(t *testing.T) {
	for _, c := range []struct{ file, text, want string }{
		{".vscode/mcp.json", `{"servers":{"s":{"command":"node","dev":{"debug":{"type":"node"}}}}}`, `"dev.debug"`},
		{".mcp.json", `{"mcpServers":{"s":{"url":"https://a","headersHelper":"sign ${KEY}"}}}`, "${KEY}"},
		{"a.toml", "[mcp_servers.s]\ncommand='a'\nenvironment_id='remote'", `"environment_id"`},
	} {
		config := parse(t, c.file, c.text)
		if _, err := config.Server("s").Wrap(trialGuard); err == nil || !strings.Contains(err.Error(), c.want) || textOfConfig(t, config) != c.text {
			t.Errorf("%s: got %v, want %q", c.text, err, c.want)
		}
	}
}

func FuzzWrappingKeepsAFileValid(f *testing.F) {
	for _, shape := range shapes {
		f.Add(shape.file, shape.text)
	}
	f.Fuzz(func(t *testing.T, file, text string) {
		config, err := Parse([]byte(text), filepath.Join(project, file))
		if err != nil {
			return
		}
		for _, server := range config.Servers {
			if _, err := server.Wrap(trialGuard); err == nil && server.Guard() == nil {
				t.Errorf("no guard in %s", server.entry.value())
			}
		}
		if edited, err := config.Bytes(); err == nil {
			parse(t, file, string(edited))
		}
	})
}
