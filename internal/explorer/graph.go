package explorer

import (
	"errors"
	"slices"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/registry"
)

// A graph reaches this many generations each way, with this many records in each.
const (
	generations  = 2
	nodesPerRank = 8
)

// A graph is a record with its ancestors and descendants. layout.go draws it.
type graph struct {
	ID    acdp.ID
	Ranks []*rank // ancestors first
	// OtherParents are the record's own parents that did not fit.
	OtherParents []*node

	Width, Height int
	Edges         []edge
	nodes         map[acdp.ID]*node
}

// A rank is one generation: negative for ancestors, and 0 for the record itself.
type rank struct {
	Generation int
	Nodes      []*node
	HasMore    bool

	X, MoreY int
}

// A node without a Card is a record that the page has not got: it is at another
// registry, or hidden, or missing, or withheld, or past the budget.
type node struct {
	ID         acdp.ID
	Card       *card
	IsForeign  bool
	IsUnread   bool
	IsWithheld bool
	Sources    []*node // its parents within the graph

	X, Y    int
	rank    *rank
	parents []acdp.ID
}

// graph returns nil for a record without relatives.
func (v *visit) graph(record entry) *graph {
	g, own := &graph{ID: record.ID(), nodes: map[acdp.ID]*node{}}, &rank{}
	g.add(own, v.nodeOf(record))
	g.Ranks = []*rank{own}
	for range generations {
		if older := v.ancestors(g, g.Ranks[0]); len(older.Nodes) > 0 {
			g.Ranks = slices.Insert(g.Ranks, 0, older)
		}
	}
	for range generations {
		younger := v.descendants(g, g.Ranks[len(g.Ranks)-1])
		if len(younger.Nodes) == 0 {
			break
		}
		g.Ranks = append(g.Ranks, younger)
	}
	if len(g.Ranks) == 1 {
		return nil
	}
	for _, id := range record.DerivedFrom() {
		if g.nodes[id] == nil {
			g.OtherParents = append(g.OtherParents, &node{ID: id, IsForeign: v.isForeign(id), IsUnread: true})
		}
	}
	g.connect()
	g.layOut()
	return g
}

func (v *visit) isForeign(id acdp.ID) bool { return id.Authority() != v.registry.Authority() }

func (v *visit) nodeOf(e entry) *node {
	return &node{ID: e.ID(), Card: v.card(e), parents: e.DerivedFrom()}
}

func (g *graph) add(r *rank, n *node) {
	n.rank, g.nodes[n.ID], r.Nodes = r, n, append(r.Nodes, n)
}

// admits reports whether a record is new to the graph and has room in the rank.
func (g *graph) admits(r *rank, id acdp.ID) bool {
	isNew, isFull := g.nodes[id] == nil, len(r.Nodes) == nodesPerRank
	r.HasMore = r.HasMore || isNew && isFull
	return isNew && !isFull
}

func (v *visit) ancestors(g *graph, of *rank) *rank {
	r := &rank{Generation: of.Generation - 1}
	for _, child := range of.Nodes {
		for _, id := range child.parents {
			if g.admits(r, id) {
				g.add(r, v.parent(id))
			}
		}
	}
	return r
}

func (v *visit) parent(id acdp.ID) *node {
	if v.isForeign(id) {
		return &node{ID: id, IsForeign: true}
	}
	found, err := v.get(id)
	if err != nil {
		return &node{ID: id, IsUnread: acdp.CodeOf(err) != acdp.NotFound, IsWithheld: errors.Is(err, acdp.ErrWithheld)}
	}
	return v.nodeOf(found)
}

func (v *visit) descendants(g *graph, of *rank) *rank {
	r := &rank{Generation: of.Generation + 1}
	for _, parent := range of.Nodes {
		if r.HasMore {
			break
		}
		found, _ := v.search(registry.Query{DerivedFrom: parent.ID, Status: registry.AnyStatus, Limit: nodesPerRank})
		for _, child := range slices.Backward(found.Matches) {
			if g.admits(r, child.ID()) {
				g.add(r, v.nodeOf(child))
			}
		}
		r.HasMore = r.HasMore || found.Next != ""
	}
	return r
}

func (g *graph) connect() {
	for _, n := range g.nodes {
		for _, id := range n.parents {
			if source := g.nodes[id]; source != nil {
				n.Sources = append(n.Sources, source)
			}
		}
	}
}

// Name is the heading of the rank.
func (r *rank) Name() string {
	return [2*generations + 1]string{"Their sources", "Derived from", "This record", "Used by", "Then used by"}[r.Generation+generations]
}

// Title is the record's title, or why there is none.
func (n *node) Title() string {
	switch {
	case n.Card != nil:
		return n.Card.Title
	case n.IsForeign:
		return "At " + n.ID.Authority()
	case n.IsWithheld:
		return "Removed by policy"
	case n.IsUnread:
		return "Not looked up"
	}
	return "Not public, or missing"
}

// IsLinked reports whether the record may have a page here.
func (n *node) IsLinked() bool { return n.Card != nil || n.IsWithheld || n.IsUnread && !n.IsForeign }
