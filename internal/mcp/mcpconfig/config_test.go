package mcpconfig

import (
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/kedge-acdp/kedge/internal/mcp"
)

// parse reads text as the file of this name in the project /project.
func parse(t *testing.T, file, text string) *Config {
	t.Helper()
	config, err := Parse([]byte(text), filepath.Join(project, file))
	if err != nil {
		t.Fatalf("%v in:\n%s", err, text)
	}
	return config
}

var project, _ = filepath.Abs("/project")

func target(t *testing.T, file, text string) mcp.Target {
	t.Helper()
	target, err := parse(t, file, text).Server("s").Target()
	if err != nil {
		t.Fatal(err)
	}
	return target
}

func writeFile(t *testing.T, path, text string) string {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// The results for Claude Code, Gemini CLI, Codex and opencode are what those programs gave a server.
func TestEachClientExpandsItsOwnVariables(t *testing.T) {
	t.Setenv("SET", "yes")
	const words = `"x", "~/a", "$SET", "${SET}", "${UNSET}", "${UNSET:-d}", "${env:SET}", "{env:SET}"`
	entry := `{"s": {"command": "run", "args": [` + words + `]}}`
	untouched := "x ~/a $SET ${SET} ${UNSET} ${UNSET:-d} ${env:SET} {env:SET}"
	for _, c := range []struct{ file, text, want string }{
		{".mcp.json", `{"mcpServers":` + entry + `}`, "x ~/a $SET yes ${UNSET} d ${env:SET} {env:SET}"},
		{".gemini/settings.json", `{"mcpServers":` + entry + `}`, "x ~/a yes yes ${UNSET} d ${env:SET} {env:SET}"},
		{".cursor/mcp.json", `{"mcpServers":` + entry + `}`, "x ~/a $SET ${SET} ${UNSET} ${UNSET:-d} yes {env:SET}"},
		{"mcp_config.json", `{"mcpServers":` + entry + `}`, "x ~/a $SET ${SET} ${UNSET} ${UNSET:-d} yes {env:SET}"},
		{".vscode/mcp.json", `{"servers":` + entry + `}`, "x " + home() + "/a $SET ${SET} ${UNSET} ${UNSET:-d} yes {env:SET}"},
		{"opencode.json", `{"mcp": {"s": {"type": "local", "command": ["run", ` + words + `]}}}`, "x ~/a $SET ${SET} ${UNSET} ${UNSET:-d} $yes yes"},
		{"unknown.json", `{"mcpServers":` + entry + `}`, "x ~/a $SET yes ${UNSET} d yes {env:SET}"},
		{"claude_desktop_config.json", `{"mcpServers":` + entry + `}`, untouched},
		{".zed/settings.json", `{"context_servers":` + entry + `}`, untouched},
		{".codex/config.toml", "[mcp_servers.s]\ncommand = 'run'\nargs = [" + words + "]", untouched},
	} {
		got := target(t, c.file, c.text)
		if line := strings.Join(got.Command[1:], " "); line != c.want || got.Dir != project {
			t.Errorf("%s: got %s in %s, want %s", c.file, line, got.Dir, c.want)
		}
	}
}

func TestEnvironments(t *testing.T) {
	folder := t.TempDir()
	t.Setenv("PATH", "/usr/bin")
	t.Setenv("MY_TOKEN", "secret")
	t.Setenv("PLAIN", "plain")
	t.Setenv("KEDGE_INPUT_API_KEY", "typed")
	writeFile(t, filepath.Join(folder, ".env"), "\ufeff# keys\r\nexport A=\"pa$SWORD\"\r\nGONE=1\r\n")
	writeFile(t, filepath.Join(folder, "key"), "from a file\n")
	for _, c := range []struct {
		file, text string
		env, unset []string
		dir        string
	}{
		{
			".vscode/mcp.json", `{"servers":{"s":{"command":"x","cwd":"sub","envFile":".env","env":{"B":2,"C":"${input:api-key}","GONE":null,"PLAIN":null,"PATH":"/more"}}}}`,
			[]string{"A=pa$SWORD", "B=2", "C=typed", "PATH=/usr/bin" + string(os.PathListSeparator) + "/more"},
			[]string{"PLAIN"},
			"sub",
		},
		{".mcp.json", `{"mcpServers":{"s":{"command":"x","cwd":"sub","envFile":".env"}}}`, []string{"CLAUDE_PROJECT_DIR=" + folder}, nil, ""},
		{".gemini/settings.json", `{"mcpServers":{"s":{"command":"x","env":{"B":"$A$UNSET"}}}}`, []string{"A=pa$SWORD", "B=pa$SWORD", "GONE=1"}, []string{"MY_TOKEN"}, ""},
		{".codex/config.toml", "[mcp_servers.s]\ncommand='x'\nenv_vars=[{name='MY_TOKEN'}]\nenv={B='2'}", []string{"B=2"}, []string{"PLAIN"}, ""},
		{"opencode.json", `{"mcp":{"s":{"command":["x"],"cwd":"sub","environment":{"B":"{file:key}"}}}}`, []string{"B=from a file"}, nil, "sub"},
		{".zed/settings.json", `{"context_servers":{"s":{"command":{"path":"x","env":{"B":"2"}}}}}`, []string{"B=2"}, nil, ""},
	} {
		config, err := Read(writeFile(t, filepath.Join(folder, c.file), c.text))
		if err != nil {
			t.Fatal(err)
		}
		got, err := config.Server("s").Target()
		unset := slices.DeleteFunc(got.Unset, func(name string) bool { return name != "PLAIN" && name != "MY_TOKEN" && name != "PATH" })
		if err != nil || !slices.Equal(got.Env, c.env) || !slices.Equal(unset, c.unset) || got.Dir != filepath.Join(folder, c.dir) {
			t.Errorf("%s: got %q without %q in %s, %v", c.file, got.Env, unset, got.Dir, err)
		}
	}
}

func TestRemoteSettings(t *testing.T) {
	t.Setenv("TOKEN", "t0")
	bearer := http.Header{"Authorization": {"Bearer t0"}}
	for name, want := range map[string]mcp.Target{
		"Claude Code, OAuth": {
			Transport: mcp.SSE, HeadersHelper: "./headers $X",
			OAuth: mcp.OAuth{ClientID: "id", Scopes: []string{"a", "b"}, RedirectURL: "http://localhost:8123/callback", MetadataURL: "https://example.com/as"},
		},
		"Cursor":           {Header: bearer, OAuth: mcp.OAuth{ClientID: "id", ClientSecret: "t0", Scopes: []string{"a", "b"}}},
		"Gemini CLI":       {Header: bearer, OAuth: mcp.OAuth{ClientID: "id"}},
		"opencode, remote": {Header: bearer, OAuth: mcp.OAuth{ClientID: "id", ClientSecret: "t0", Scopes: []string{"a", "b"}}},
		"Codex, remote":    {Header: http.Header{"Authorization": {"Bearer t0"}, "X-A": {"1"}, "X-B": {"t0"}}, OAuth: mcp.OAuth{Scopes: []string{"a"}}},
	} {
		want.Name, want.URL, want.Dir = "s", "https://example.com/mcp", project
		got := target(t, shapes[name].file, shapes[name].text)
		if diff := cmp.Diff(want, got, cmpopts.IgnoreFields(mcp.Target{}, "Env", "Unset"), cmpopts.EquateEmpty()); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}

func TestServersOfSeveralProjects(t *testing.T) {
	here := filepath.ToSlash(t.TempDir())
	config := parse(t, ".claude.json", `{"history": "half \ud83d", "mcpServers": {"notes": {"command": "a"}}, "projects": {
		"`+here+`": {"mcpServers": {"notes": {"command": "b"}, "db": {"command": "c"}, "off": {"command": "d"}}, "disabledMcpServers": ["off"]},
		"/no/such/project": {"mcpServers": {"old": {"command": "e"}}}}}`)
	var got []string
	for _, server := range config.Servers {
		got = append(got, server.Name+" "+server.Off())
	}
	want := []string{"notes ", "notes@" + here + " ", "db ", "off it is disabled", "old its project /no/such/project is gone"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	if chosen, _ := config.Choose([]string{"notes"}); len(chosen) != 2 {
		t.Errorf("chose %d servers", len(chosen))
	}
	if target, _ := config.Server("db").Target(); target.Dir != filepath.FromSlash(here) {
		t.Errorf("starts in %s", target.Dir)
	}
}

func TestFaultsAreNamed(t *testing.T) {
	for _, c := range []struct{ file, text, want string }{
		{"a.json", `{"servers":{"s":{"command":"a"},"s":{"command":"b"}}}`, "duplicate"},
		{"a.json", `{"servers":{"s":{}},"mcpServers":{"s":{}}}`, "listed twice"},
		{"a.json", `{"servers":{"s":1}}`, "not an object"},
		{"a.json", `{"tools":[]}`, "not supported"},
		{"a.json", `{"mcpServers":[{"name":"s"}]}`, "not supported"},
		{"a.yaml", `mcpServers: []`, "not supported"},
		{"a.toml", "\n[mcp_servers", "line 2"},
		{"a.json", `{"servers":{"s":{}}}`, `neither "command" nor "url"`},
		{"a.json", `{"servers":{"s":{"command":"a","url":"https://a"}}}`, "both"},
		{"a.json", `{"servers":{"s":{"command":"a","args":"-y"}}}`, "not an array"},
		{"a.json", `{"servers":{"s":{"command":"a","env":["A=1"]}}}`, "not an object"},
		{"a.json", `{"servers":{"s":{"type":"ws","url":"wss://a"}}}`, `"ws" is not supported`},
		{"a.json", `{"servers":{"s":{"url":"unix:///a.sock"}}}`, "unix socket"},
		{"a.json", `{"servers":{"s":{"command":"${input:no-such}"}}}`, "set KEDGE_INPUT_NO_SUCH"},
		{"a.json", `{"servers":{"s":{"command":"${command:pick}"}}}`, "only the running editor"},
		{".gemini/settings.json", `{"mcpServers":{"s":{"url":"https://a","authProviderType":"google_credentials"}}}`, `"authProviderType"`},
		{".gemini/settings.json", `{"mcpServers":{"s":{"url":"https://a","oauth":{"tokenUrl":"https://b"}}}}`, `"oauth.tokenUrl"`},
		{".gemini/settings.json", `{"mcp":{"serverCommand":"a"}}`, "move it under"},
		{".zed/settings.json", `{"context_servers":{"s":{"settings":{}}}}`, "an extension"},
		{".zed/settings.json", `{"context_servers":{"s":{"command":"npx a","args":[]}}}`, "a shell"},
		{"a.toml", "[mcp_servers.s]\nurl='https://a'\noauth_resource='b'", `"oauth_resource"`},
		{"a.toml", "[mcp_servers.s]\nurl='https://a'\nbearer_token_env_var='NO_SUCH'", "NO_SUCH, which is not set"},
	} {
		config, err := Parse([]byte(c.text), filepath.Join(project, c.file))
		if err == nil {
			_, err = config.Servers[0].Target()
		}
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", c.text, err, c.want)
		}
	}
}

func TestUnversionedPackages(t *testing.T) {
	for line, want := range map[string]string{
		"npx -y @scope/server /tmp":                 "@scope/server",
		"npx -y @scope/server@latest":               "@scope/server@latest",
		"cmd /c npx.cmd server@^1.2.3":              "server@^1.2.3",
		"kedge mcp guard s -- pnpm dlx server@1":    "server@1",
		"npx --package=@scope/server@1.2.3 server":  "",
		"npx ./server":                              "",
		"/usr/bin/uvx --python 3.12 mcp-server-git": "mcp-server-git",
		"uvx --from server==1.0 run":                "",
		"docker run -i -e A --rm host:5000/image":   "host:5000/image",
		"docker run -v /a:/b image:1.2":             "",
		"node server.js":                            "",
	} {
		command := `["` + strings.ReplaceAll(line, " ", `","`) + `"]`
		if got := parse(t, "opencode.json", `{"mcp":{"s":{"command":`+command+`}}}`).Server("s").UnversionedPackage(); got != want {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
}
