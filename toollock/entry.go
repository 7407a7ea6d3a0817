package toollock

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/contracthash"
)

// A Client is a kind of MCP client. A server may show each kind other tools.
type Client string

// The kinds of client whose views are pinned.
const (
	Minimal Client = "minimal" // declares no capability
	Full    Client = "full"    // declares roots, sampling, elicitation and tasks
	// Other stands for all clients beside those two. It has no one view: what is pinned
	// for it are variants, of which a name may have several. See [Entry.Approve].
	Other Client = "other"
)

var (
	viewers = []Client{Minimal, Full}
	clients = []Client{Minimal, Full, Other}
)

// A Tool is one pinned definition.
type Tool struct {
	Name       string
	Clients    []Client // those that are shown this definition
	Hash       string   // the definition hash, in hex
	HashAlg    canon.Algorithm
	Digest     string // "sha256:" and the hex SHA-256 of the whole tool's RFC 8785 form
	Definition canon.Value
}

// A pin is an item in an entry.
type pin struct {
	Item
	clients []Client
	hash    string // of a tool
	alg     canon.Algorithm
}

func newPin(item Item, alg canon.Algorithm, shownTo ...Client) (p pin, err error) {
	p = pin{Item: item, clients: shownTo}
	if item.Category == Tools {
		p.alg = alg
		p.hash, err = contracthash.DefinitionHash(item.Definition, alg)
	}
	return p, err
}

func (p pin) isFor(client Client) bool { return slices.Contains(p.clients, client) }

func (p pin) tool() Tool { return Tool{p.Name, p.clients, p.hash, p.alg, p.Digest, p.Definition} }

// An Entry is the pin of one server. It is immutable. The zero Entry pins a
// server that declares no tools and no instructions.
type Entry struct {
	pins     []pin    // by subject, then by client
	denied   []string // names of tools, sorted
	complete bool     // as View.Complete
}

// NewEntry pins views, with definition hashes under alg. It refuses an item
// without a name, and a name that occurs twice in one list.
func NewEntry(views map[Client]View, alg canon.Algorithm) (*Entry, error) {
	entry := &Entry{}
	for client, view := range views {
		if !slices.Contains(viewers, client) {
			return nil, fmt.Errorf("unknown client %q", client)
		}
		items, err := view.items()
		if err != nil {
			return nil, err
		}
		for _, item := range items {
			p, err := newPin(item, alg, client)
			if err != nil {
				return nil, fmt.Errorf("%q: %w", item.Name, err)
			}
			entry.pins = append(entry.pins, p)
		}
		entry.complete = entry.complete || view.Complete || len(view.Prompts)+len(view.Templates) > 0
	}
	return entry.normalized(func(a, b pin) bool { return a.SameAs(b.Item) })
}

func identical(a, b pin) bool { return a.Digest == b.Digest && a.alg == b.alg }

// normalized sorts the pins, and makes one of those of a subject that are the same.
func (e *Entry) normalized(same func(a, b pin) bool) (*Entry, error) {
	var single []pin
	for _, p := range e.pins {
		for _, client := range p.clients {
			p.clients = []Client{client}
			single = append(single, p)
		}
	}
	slices.SortFunc(single, func(a, b pin) int {
		return cmp.Or(a.compare(b.Subject), slices.Index(clients, a.clients[0])-slices.Index(clients, b.clients[0]), strings.Compare(a.Digest, b.Digest))
	})
	result := &Entry{denied: slices.Compact(slices.Sorted(slices.Values(e.denied))), complete: e.complete}
	for _, p := range single {
		if err := result.add(p, same); err != nil {
			return nil, err
		}
	}
	return result, nil
}

// add takes pins of one client each, in order.
func (e *Entry) add(p pin, same func(a, b pin) bool) error {
	client, siblings := p.clients[0], e.pinsOf(p.Subject)
	twin := slices.IndexFunc(siblings, func(sibling pin) bool { return same(sibling, p) })
	isTaken := slices.ContainsFunc(siblings, func(sibling pin) bool { return sibling.isFor(client) })
	switch {
	case isTaken && client != Other && p.Category == Instructions:
		return fmt.Errorf("the %s client has two instructions", client)
	case isTaken && client != Other && (twin < 0 || p.Category == Tools):
		return fmt.Errorf("two %ss are named %q", p.Category.Noun(), p.Name)
	case twin >= 0:
		siblings[twin].clients = slices.Compact(append(siblings[twin].clients, client))
	case len(siblings) == MaxVariants:
		return fmt.Errorf("%s %q has more variants than the limit of %d", p.Category.Noun(), p.Name, MaxVariants)
	default:
		e.pins = append(e.pins, p)
	}
	return nil
}

func (e *Entry) pinsOf(subject Subject) []pin {
	start, _ := slices.BinarySearchFunc(e.pins, subject, func(p pin, subject Subject) int { return p.compare(subject) })
	end := start
	for end < len(e.pins) && e.pins[end].Subject == subject {
		end++
	}
	return e.pins[start:end]
}

// Covers reports whether the entry decides about a category. One made from a saved
// list, or by the first release, says nothing about prompts and templates.
func (e *Entry) Covers(category Category) bool {
	return e.complete || category == Instructions || category == Tools
}

// Denies reports whether a subject is a tool that is blocked, whatever its definition.
func (e *Entry) Denies(subject Subject) bool {
	_, found := slices.BinarySearch(e.denied, subject.Name)
	return found && subject.Category == Tools
}

// HasTool reports whether a tool of this name is pinned or denied.
func (e *Entry) HasTool(name string) bool {
	return len(e.pinsOf(Subject{Tools, name})) > 0 || e.Denies(Subject{Tools, name})
}

// Denied returns the names of the denied tools, sorted.
func (e *Entry) Denied() []string { return slices.Clone(e.denied) }

// Items returns every pinned definition by subject, those of denied tools included.
func (e *Entry) Items() []Item { return itemsOf(e.pins) }

// ItemsOf returns those of Items that have this subject.
func (e *Entry) ItemsOf(subject Subject) []Item { return itemsOf(e.pinsOf(subject)) }

func itemsOf(pins []pin) []Item {
	items := make([]Item, len(pins))
	for i, p := range pins {
		items[i] = p.Item
	}
	return items
}

// Tools returns the approved definitions of tools by name, so none of a denied tool. A
// name occurs again for each further definition that some client sees.
func (e *Entry) Tools() []Tool { return e.approvedTools(e.pins) }

// Named returns those of Tools that have this name.
func (e *Entry) Named(name string) []Tool { return e.approvedTools(e.pinsOf(Subject{Tools, name})) }

func (e *Entry) approvedTools(pins []pin) (tools []Tool) {
	for _, p := range pins {
		if p.Category == Tools && !e.Denies(p.Subject) {
			tools = append(tools, p.tool())
		}
	}
	return tools
}

// find returns the pin of an item, perhaps with its sets in another order.
func (e *Entry) find(item Item) (pin, bool) {
	pins := e.pinsOf(item.Subject)
	i := slices.IndexFunc(pins, func(p pin) bool { return p.Digest == item.Digest })
	if i < 0 {
		i = slices.IndexFunc(pins, func(p pin) bool { return p.SameAs(item) })
	}
	if i < 0 {
		return pin{}, false
	}
	return pins[i], true
}

// Allows reports whether an item may reach a client: it is pinned for some client and
// not denied, or the entry does not cover its category.
func (e *Entry) Allows(item Item) bool {
	_, isPinned := e.find(item)
	return isPinned && !e.Denies(item.Subject) || !e.Covers(item.Category)
}

// Approves returns the pin of a tool's definition, if the entry allows it.
func (e *Entry) Approves(definition canon.Value) (Tool, bool) {
	item, err := NewItem(Tools, definition)
	if err != nil || e.Denies(item.Subject) {
		return Tool{}, false
	}
	p, isPinned := e.find(item)
	return p.tool(), isPinned
}

// ApprovesInstructions reports whether text is empty, or pinned for some client.
func (e *Entry) ApprovesInstructions(text string) bool {
	return text == "" || slices.ContainsFunc(e.pinsOf(Subject{Category: Instructions}), func(p pin) bool { return p.Definition.Text() == text })
}

// View returns what is pinned for the minimal or the full client.
func (e *Entry) View(client Client) View {
	view := View{Complete: e.complete}
	for _, p := range e.pins {
		switch {
		case !p.isFor(client):
		case p.Category == Instructions:
			view.Instructions = p.Definition.Text()
		default:
			list := view.list(p.Category)
			*list = append(*list, p.Definition)
		}
	}
	return view
}
