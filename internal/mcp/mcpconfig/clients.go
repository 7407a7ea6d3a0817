package mcpconfig

import (
	"regexp"
	"runtime"
	"slices"
	"strings"
)

// clients are in the order in which they claim a file that only its shape identifies.
var clients = []*Client{anyClient, claudeCode, claudeDesktop, cursor, vsCode, windsurf, gemini, codex, zed, opencode}

// anyClient reads the "mcpServers" of a file whose name gives no client away.
var anyClient = &Client{
	Name:       "other",
	lists:      []string{"/mcpServers"},
	urlMembers: []string{"url", "serverUrl", "httpUrl"},
	settings:   claudeCode.settings,
	variables:  braced(editorVariable, inputVariable, prefixedVariable, shellVariable),
	reference:  "${env:%s}",
	userStart:  fileFolder,
}

var claudeCode = &Client{
	Name:         "Claude Code",
	projectFiles: []string{".mcp.json"},
	userFiles:    []string{"$HOME/.claude.json", "$CLAUDE_CONFIG_DIR/.claude.json"},
	fileName:     ".claude.json",
	lists:        []string{"/mcpServers", "/projects/*/mcpServers"},
	offList:      "/disabledMcpServers",
	settings: []setting{
		{"headers", headerFlag, headerValues},
		{"headersHelper", helperFlag, text},
		{"oauth/clientId", clientIDFlag, text},
		{"oauth/callbackPort", redirectFlag, callbackPort},
		{"oauth/scopes", scopeFlag, text},
		{"oauth/authServerMetadataUrl", metadataFlag, text},
	},
	ignored:       []string{"cwd", "envFile"},
	variables:     braced(shellVariable),
	reference:     "${%s}",
	startVariable: "CLAUDE_PROJECT_DIR",
}

var claudeDesktop = &Client{
	Name:      "Claude Desktop",
	userFiles: []string{"$APPS/Claude/claude_desktop_config.json"},
	fileName:  "claude_desktop_config.json",
	lists:     []string{"/mcpServers"},
	settings:  []setting{{"headers", headerFlag, headerValues}},
	ignored:   []string{"cwd", "envFile"},
	userStart: fileFolder,
}

var cursor = &Client{
	Name:         "Cursor",
	projectFiles: []string{".cursor/mcp.json"},
	userFiles:    []string{"$HOME/.cursor/mcp.json"},
	lists:        []string{"/mcpServers"},
	settings: []setting{
		{"headers", headerFlag, headerValues},
		{"auth/CLIENT_ID", clientIDFlag, text},
		{"auth/CLIENT_SECRET", clientSecretFlag, secret},
		{"auth/scopes", scopeFlag, list},
	},
	variables:     braced(editorVariable, prefixedVariable),
	reference:     "${env:%s}",
	projectFolder: "${workspaceFolder}",
	userStart:     homeFolder,
}

var vsCode = &Client{
	Name:         "VS Code",
	projectFiles: []string{".vscode/mcp.json", ".vscode/settings.json"},
	userFiles: []string{
		"$APPS/Code/User/mcp.json", "$APPS/Code/User/settings.json", "$APPS/Code/User/profiles/*/mcp.json",
		"$APPS/Code - Insiders/User/mcp.json", "$HOME/.vscode-server/data/User/mcp.json",
	},
	lists:         []string{"/servers", "/mcp/servers", "/mcp.servers", "/settings/mcp/servers"},
	settings:      []setting{{"headers", headerFlag, headerValues}, {"oauth/clientId", clientIDFlag, text}},
	refused:       []string{"dev/debug"},
	variables:     braced(editorVariable, inputVariable, prefixedVariable, editorStateVariable),
	reference:     "${env:%s}",
	projectFolder: "${workspaceFolder}",
	expandsTilde:  true,
	appendsPath:   true,
	userStart:     homeFolder,
}

var windsurf = &Client{
	Name:       "Windsurf",
	userFiles:  []string{"$HOME/.codeium/windsurf/mcp_config.json"},
	fileName:   "mcp_config.json",
	lists:      []string{"/mcpServers"},
	urlMembers: []string{"serverUrl", "url"},
	usualURL:   "serverUrl",
	settings:   []setting{{"headers", headerFlag, headerValues}},
	variables:  braced(prefixedVariable, fileVariable),
	reference:  "${env:%s}",
	userStart:  fileFolder,
}

var gemini = &Client{
	Name:         "Gemini CLI",
	projectFiles: []string{".gemini/settings.json"},
	userFiles:    []string{"$HOME/.gemini/settings.json", "$GEMINI_CLI_HOME/.gemini/settings.json"},
	lists:        []string{"/mcpServers"},
	offList:      "/mcp/excluded",
	otherServer:  "/mcp/serverCommand",
	urlMembers:   []string{"httpUrl", "url"},
	settings: []setting{
		{"headers", headerFlag, headerValues},
		{"oauth/enabled", "", needless},
		{"oauth/clientId", clientIDFlag, text},
		{"oauth/clientSecret", clientSecretFlag, secret},
		{"oauth/scopes", scopeFlag, list},
		{"oauth/redirectUri", redirectFlag, text},
	},
	refused:      []string{"tcp", "targetAudience", "targetServiceAccount"},
	ignored:      []string{"envFile"},
	variables:    bracedOrBare(shellVariable),
	envVariables: bracedOrBare(shellVariable, emptyVariable),
	reference:    "${%s}",
	dotenvFiles:  []string{".gemini/.env", ".env"},
	withholds: func(variable string) bool {
		return geminiSecrets.MatchString(variable) && !strings.HasPrefix(variable, "GEMINI_CLI_")
	},
}

var geminiSecrets = regexp.MustCompile(`(?i)token|secret|passw(or)?d|key|auth|credential|creds|private|cert`)

var codex = &Client{
	Name:          "Codex",
	projectFiles:  []string{".codex/config.toml"},
	userFiles:     []string{"$HOME/.codex/config.toml", "$CODEX_HOME/config.toml"},
	lists:         []string{"/" + tomlList},
	inheritMember: "env_vars",
	settings: []setting{
		{"http_headers", headerFlag, headerValues},
		{"env_http_headers", headerFlag, headerVariables},
		{"bearer_token_env_var", bearerFlag, variableName},
		{"http_headers_helper", helperFlag, text},
		{"scopes", scopeFlag, list},
		{"oauth/client_id", clientIDFlag, text},
		{"oauth/client_secret", clientSecretFlag, secret},
	},
	refused: []string{"experimental_environment", "environment_id"},
	ignored: []string{"envFile"},
	withholds: func(variable string) bool {
		return runtime.GOOS != "windows" && !slices.Contains(codexVariables, variable)
	},
}

var codexVariables = strings.Fields("HOME LOGNAME PATH SHELL USER LANG LC_ALL TERM TMPDIR TZ __CF_USER_TEXT_ENCODING")

var zed = &Client{
	Name:         "Zed",
	projectFiles: []string{".zed/settings.json"},
	userFiles:    []string{"$HOME/.config/zed/settings.json", "$XDG_CONFIG_HOME/zed/settings.json", "$APPDATA/Zed/settings.json"},
	lists:        []string{"/context_servers"},
	settings:     []setting{{"headers", headerFlag, headerValues}},
	ignored:      []string{"cwd", "envFile"},
	usesShell:    true,
}

var opencode = &Client{
	Name:         "opencode",
	projectFiles: []string{"opencode.json", "opencode.jsonc", ".opencode/opencode.json", ".opencode/opencode.jsonc"},
	userFiles: []string{
		"$HOME/.config/opencode/opencode.json", "$HOME/.config/opencode/opencode.jsonc",
		"$XDG_CONFIG_HOME/opencode/opencode.json", "$XDG_CONFIG_HOME/opencode/opencode.jsonc", "$OPENCODE_CONFIG",
	},
	lists:          []string{"/mcp"},
	commandIsArray: true,
	envMember:      "environment",
	localType:      "local",
	remoteType:     "remote",
	settings: []setting{
		{"headers", headerFlag, headerValues},
		{"oauth/clientId", clientIDFlag, text},
		{"oauth/clientSecret", clientSecretFlag, secret},
		{"oauth/scope", scopeFlag, text},
		{"oauth/redirectUri", redirectFlag, text},
	},
	ignored:   []string{"env", "envFile"},
	variables: syntax{regexp.MustCompile(`\{((?:env|file):[^}]+)\}`), []resolver{prefixedVariable, fileVariable}},
	reference: "{env:%s}",
}
