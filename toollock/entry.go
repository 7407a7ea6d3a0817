package toollock

import (
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/contracthash"
)

// A Client is a kind of MCP client. A server may show each kind other tools.
type Client string

// The kinds of client whose views are pinned.
const (
	Minimal Client = "minimal" // declares no capability
	Full    Client = "full"    // declares roots, sampling, elicitation and tasks
)

var clients = []Client{Minimal, Full}

// The limits on one tool.
const (
	MaxDepth = 100  // of nested arrays and objects
	MaxName  = 1024 // in bytes
)

// A View is what a server declares to one client.
type View struct {
	Instructions string
	Tools        []canon.Value
}

// A Tool is one pinned definition.
type Tool struct {
	Name       string
	Clients    []Client // those that are shown this definition
	Hash       string   // the definition hash, in hex
	HashAlg    canon.Algorithm
	Digest     string // "sha256:" and the hex SHA-256 of the whole tool's RFC 8785 form
	Definition canon.Value
}

// An Entry is the pin of one server. It is immutable. The zero Entry pins a
// server that declares nothing.
type Entry struct {
	instructions map[Client]string
	tools        []Tool // by name, then by client
}

// NewEntry pins views, with definition hashes under alg. It refuses a tool
// without a name, and a name that occurs twice in one view.
func NewEntry(views map[Client]View, alg canon.Algorithm) (*Entry, error) {
	entry := &Entry{instructions: map[Client]string{}}
	for client, view := range views {
		if !slices.Contains(clients, client) {
			return nil, fmt.Errorf("unknown client %q", client)
		}
		if !utf8.ValidString(view.Instructions) {
			return nil, errors.New("the instructions are not valid Unicode")
		}
		entry.instructions[client] = view.Instructions
		for i, definition := range view.Tools {
			tool, err := newTool(definition, alg)
			if err != nil {
				return nil, fmt.Errorf("tool %d: %w", i+1, err)
			}
			tool.Clients = []Client{client}
			entry.tools = append(entry.tools, tool)
		}
	}
	if err := entry.normalize(); err != nil {
		return nil, err
	}
	entry.tools = mergeReordered(entry.tools)
	return entry, nil
}

func newTool(definition canon.Value, alg canon.Algorithm) (Tool, error) {
	tool := Tool{Name: definition.Get("name").Text(), HashAlg: alg, Definition: definition}
	if tool.Name == "" {
		return tool, errors.New(`not an object with a string "name"`)
	}
	if len(tool.Name) > MaxName {
		return tool, fmt.Errorf("its name is longer than the limit of %d bytes", MaxName)
	}
	if definition.NestsDeeperThan(MaxDepth) {
		return tool, fmt.Errorf("%q nests deeper than the limit of %d levels", tool.Name, MaxDepth)
	}
	var err error
	if tool.Digest, err = digest(definition); err != nil {
		return tool, fmt.Errorf("%q: %w", tool.Name, err)
	}
	tool.Hash, err = contracthash.DefinitionHash(definition, alg)
	return tool, err
}

func digest(value canon.Value) (string, error) {
	sum, err := value.Sum(canon.RFC8785, nil)
	return "sha256:" + hex.EncodeToString(sum[:]), err
}

// normalize sorts tools that each name one client, and merges equal ones.
func (e *Entry) normalize() error {
	slices.SortFunc(e.tools, func(a, b Tool) int {
		return cmp.Or(strings.Compare(a.Name, b.Name), slices.Index(clients, a.Clients[0])-slices.Index(clients, b.Clients[0]))
	})
	var merged []Tool
	for _, tool := range e.tools {
		if len(merged) > 0 && merged[len(merged)-1].Name == tool.Name {
			last := &merged[len(merged)-1]
			if slices.Contains(last.Clients, tool.Clients[0]) {
				return fmt.Errorf("two tools are named %q", tool.Name)
			}
			if last.Digest == tool.Digest && last.HashAlg == tool.HashAlg {
				last.Clients = append(last.Clients, tool.Clients[0])
				continue
			}
		}
		merged = append(merged, tool)
	}
	e.tools = merged
	return nil
}

// Tools returns the pinned definitions by name. A name occurs twice if the two
// clients see different definitions. The caller must not change the result.
func (e *Entry) Tools() []Tool { return e.tools }

// Named returns those of Tools that have this name.
func (e *Entry) Named(name string) []Tool {
	start, _ := slices.BinarySearchFunc(e.tools, name, func(t Tool, name string) int { return strings.Compare(t.Name, name) })
	end := start
	for end < len(e.tools) && e.tools[end].Name == name {
		end++
	}
	return e.tools[start:end]
}

// Approves returns the pin of a definition that is pinned for some client,
// perhaps with its sets in another order.
func (e *Entry) Approves(definition canon.Value) (Tool, bool) {
	observed, err := digest(definition)
	if err != nil || definition.NestsDeeperThan(MaxDepth) {
		return Tool{}, false
	}
	pins := e.Named(definition.Get("name").Text())
	i := slices.IndexFunc(pins, func(pin Tool) bool { return pin.Digest == observed })
	if i < 0 {
		i = slices.IndexFunc(pins, func(pin Tool) bool { return sameTool(pin.Definition, definition) })
	}
	if i < 0 {
		return Tool{}, false
	}
	return pins[i], true
}

// ApprovesInstructions reports whether text is empty, or pinned for some client,
// perhaps with its sets in another order.
func (e *Entry) ApprovesInstructions(text string) bool {
	return text == "" || text == e.instructions[Minimal] || text == e.instructions[Full]
}

// View returns what is pinned for one client.
func (e *Entry) View(client Client) View {
	view := View{Instructions: e.instructions[client]}
	for _, tool := range e.tools {
		if slices.Contains(tool.Clients, client) {
			view.Tools = append(view.Tools, tool.Definition)
		}
	}
	return view
}
