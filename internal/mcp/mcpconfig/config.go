// Package mcpconfig reads and edits the files in which MCP clients list their
// servers. Each client has one description in clients.go, and all other code
// follows those. An edit keeps every comment, and every byte that it is not about.
package mcpconfig

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tailscale/hujson"
)

// ErrNoServers reports a file that lists no server where any known client would look.
var ErrNoServers = errors.New(`no servers under "mcpServers", "servers", "mcp", "context_servers" or [mcp_servers]`)

// A Config is one client's configuration.
type Config struct {
	Place
	Servers []*Server

	document document
}

// A document is a file as a tree of JSON values, which are edited in place.
type document interface {
	tree() *hujson.Value
	bytes() ([]byte, error)
}

// Parse reads a configuration: JSON, which may have comments and trailing commas,
// or TOML. Its absolute path tells whose it is.
func Parse(text []byte, path string) (_ *Config, err error) {
	c := &Config{Place: placeOf(path)}
	switch extension := strings.ToLower(filepath.Ext(path)); extension {
	case ".toml":
		c.document, err = parseTOML(text)
	case ".yaml", ".yml":
		err = errors.New("a configuration in YAML is not supported")
	default:
		c.document, err = parseJSON(text)
	}
	if err != nil {
		return nil, err
	}
	if err := c.readLists(); err != nil {
		return nil, err
	}
	if len(c.Servers) == 0 {
		return nil, fmt.Errorf("%w: the file is empty of them, or its shape is not supported", ErrNoServers)
	}
	return c, c.nameServers()
}

// readLists reads the lists of the file's client, and then those of other
// clients, so that no entry is passed over.
func (c *Config) readLists() error {
	var done []string
	for _, client := range slices.Concat([]*Client{c.Client}, clients) {
		for _, pointer := range client.lists {
			if slices.Contains(done, pointer) {
				continue
			}
			done = append(done, pointer)
			if err := c.readListsAt(client, pointer); err != nil {
				return err
			}
		}
	}
	if pointer := c.Client.otherServer; pointer != "" && textOf(c.document.tree().Find(pointer)) != "" {
		c.add(c.Client, strings.ReplaceAll(pointer[1:], "/", "."), &hujson.Object{}).fault =
			fmt.Errorf("a server in this place is not supported: move it under %q", c.Client.lists[0][1:])
	}
	return nil
}

// readListsAt reads one list, or with a * in the pointer one for each project.
func (c *Config) readListsAt(client *Client, pointer string) error {
	root := c.document.tree()
	projects, list, isPerProject := strings.Cut(pointer, "/*")
	if !isPerProject {
		return c.readList(client, root, pointer, "")
	}
	for _, project := range membersOf(root.Find(projects)) {
		if err := c.readList(client, &project.Value, list, textOf(&project.Name)); err != nil {
			return err
		}
	}
	return nil
}

func (c *Config) readList(client *Client, holder *hujson.Value, pointer, project string) error {
	list := holder.Find(pointer)
	if elements, _ := elementsOf(list); len(elements) > 0 {
		return fmt.Errorf("%q is an array, a shape that is not supported", pointer[1:])
	}
	var off []string
	if client.offList != "" {
		off = textsOf(holder.Find(client.offList))
	}
	for _, item := range membersOf(list) {
		name := textOf(&item.Name)
		entry, isObject := item.Value.Value.(*hujson.Object)
		if client == opencode && c.Client != opencode && item.Value.Find("/type") == nil {
			continue // other clients keep settings under "mcp"
		}
		if !isObject {
			return fmt.Errorf("server %q is not an object", name)
		}
		server := c.add(client, name, entry)
		server.project, server.isListedOff = project, slices.Contains(off, name)
	}
	return nil
}

func (c *Config) add(client *Client, name string, entry *hujson.Object) *Server {
	server := &Server{Name: name, Client: client, key: name, place: c.Place, entry: object{entry}}
	c.Servers = append(c.Servers, server)
	return server
}

// nameServers tells apart the servers that have one name in several projects.
func (c *Config) nameServers() error {
	uses, taken := map[string]int{}, map[string]bool{}
	for _, server := range c.Servers {
		uses[server.key]++
	}
	for _, server := range c.Servers {
		if uses[server.key] > 1 && server.project != "" {
			server.Name += "@" + server.project
		}
		if taken[server.Name] {
			return fmt.Errorf("server %q is listed twice", server.Name)
		}
		taken[server.Name] = true
	}
	return nil
}

// Server returns the entry with this name, or nil.
func (c *Config) Server(name string) *Server {
	index := slices.IndexFunc(c.Servers, func(s *Server) bool { return s.Name == name })
	if index < 0 {
		return nil
	}
	return c.Servers[index]
}

// Choose returns the named entries, or all if there are no names. A name without
// its project stands for that server in every project.
func (c *Config) Choose(names []string) ([]*Server, error) {
	for _, name := range names {
		if !slices.ContainsFunc(c.Servers, func(s *Server) bool { return s.isNamed(name) }) {
			return nil, fmt.Errorf("no server is named %q", name)
		}
	}
	return slices.DeleteFunc(slices.Clone(c.Servers), func(s *Server) bool {
		return len(names) > 0 && !slices.ContainsFunc(names, s.isNamed)
	}), nil
}

// Bytes returns the file with the edits made so far.
func (c *Config) Bytes() ([]byte, error) { return c.document.bytes() }

// Equal reports whether two files have the same text or, in TOML, which cannot be
// edited back to the byte, the same settings and comments.
func (c *Config) Equal(other *Config) bool {
	mine, err := c.Bytes()
	theirs, otherErr := other.Bytes()
	_, isTOML := c.document.(*tomlDocument)
	return err == nil && otherErr == nil && (bytes.Equal(mine, theirs) || isTOML && sameTOML(mine, theirs))
}
