// Package mcpconfig reads and edits the files in which MCP clients list their
// servers: .mcp.json, and those of Claude Desktop, Cursor and VS Code. An edit
// keeps every comment and every byte that it is not about.
package mcpconfig

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tailscale/hujson"

	"github.com/kedge-acdp/kedge/internal/mcp"
)

// serverLists are the places where clients keep their servers.
var serverLists = []string{"/mcpServers", "/servers", "/mcp/servers"}

// A Config is one client's configuration.
type Config struct {
	Servers []*Server // in the file's order
	root    hujson.Value
}

// A Server is one entry of a configuration.
type Server struct {
	Name      string
	entry     *hujson.Object
	workspace string
}

// Parse reads a configuration, which may have comments and trailing commas. Its
// absolute path tells where the entries' relative paths start.
func Parse(text []byte, path string) (*Config, error) {
	root, err := hujson.Parse(text)
	if err != nil {
		return nil, errors.New(strings.TrimPrefix(err.Error(), "hujson: "))
	}
	if err := checkSyntax(root); err != nil {
		return nil, err
	}
	config := &Config{root: root}
	for _, pointer := range serverLists {
		for _, item := range membersOf(root.Find(pointer)) {
			name := textOf(&item.Name)
			entry, ok := item.Value.Value.(*hujson.Object)
			if !ok {
				return nil, fmt.Errorf("server %q is not an object", name)
			}
			if config.Server(name) != nil {
				return nil, fmt.Errorf("server %q is listed twice", name)
			}
			config.Servers = append(config.Servers, &Server{name, entry, workspaceOf(path)})
		}
	}
	if len(config.Servers) == 0 {
		return nil, errors.New(`no servers under "mcpServers", "servers" or "mcp"`)
	}
	return config, nil
}

// workspaceOf returns the project folder that a configuration belongs to.
func workspaceOf(path string) string {
	folder := filepath.Dir(path)
	if name := filepath.Base(folder); name == ".vscode" || name == ".cursor" {
		return filepath.Dir(folder)
	}
	return folder
}

// Server returns the entry with this name, or nil.
func (c *Config) Server(name string) *Server {
	index := slices.IndexFunc(c.Servers, func(s *Server) bool { return s.Name == name })
	if index < 0 {
		return nil
	}
	return c.Servers[index]
}

// Choose returns the named entries, or all if there are no names.
func (c *Config) Choose(names []string) ([]*Server, error) {
	for _, name := range names {
		if c.Server(name) == nil {
			return nil, fmt.Errorf("no server is named %q", name)
		}
	}
	return slices.DeleteFunc(slices.Clone(c.Servers), func(s *Server) bool {
		return len(names) > 0 && !slices.Contains(names, s.Name)
	}), nil
}

// Bytes returns the file with the edits made so far.
func (c *Config) Bytes() []byte { return c.root.Pack() }

// Disabled reports whether the client leaves this server off.
func (s *Server) Disabled() bool { return textOf(s.get("disabled")) == "true" }

// Target returns the real server, behind any guard, with variables expanded.
func (s *Server) Target() (mcp.Target, error) {
	launch, err := s.launch()
	if err != nil {
		return mcp.Target{}, err
	}
	for guard := parseGuard(launch); guard != nil; guard = parseGuard(launch) {
		launch = guard.server
	}
	return launch.expand(s.workspace)
}

// A launch is an entry as it is written, before variables are expanded.
type launch struct {
	command      []string
	env          []pair
	dir, envFile string
	url          string
	headers      []pair
}

type pair struct{ name, value string }

func (s *Server) launch() (launch, error) {
	l := launch{
		env: pairsOf(s.get("env")), dir: textOf(s.get("cwd")), envFile: textOf(s.get("envFile")),
		url: textOf(s.get(s.urlMember())), headers: pairsOf(s.get("headers")),
	}
	args, err := elementsOf(s.get("args"))
	if err != nil {
		return l, fmt.Errorf(`"args" %w`, err)
	}
	if command := textOf(s.get("command")); command != "" {
		l.command = []string{command}
		for _, arg := range args {
			l.command = append(l.command, textOf(&arg))
		}
		return l, nil
	}
	if l.url == "" {
		return l, errors.New(`the entry has neither "command" nor "url"`)
	}
	if kind := textOf(s.get("type")); kind == "sse" || kind == "ws" {
		return l, fmt.Errorf("the transport %q is not supported, only stdio and streamable HTTP", kind)
	}
	return l, nil
}

func (s *Server) urlMember() string {
	if s.get("url") == nil && s.get("serverUrl") != nil {
		return "serverUrl"
	}
	return "url"
}
