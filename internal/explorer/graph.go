package explorer

import (
	"slices"

	"github.com/kedge-acdp/kedge/acdp"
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
	OtherParents []relative
	// These say that there are, or may be, relatives which are not drawn.
	HasMoreAncestors, HasMoreDescendants bool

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

type node struct {
	relative
	Sources []*node // its parents within the graph
	// These say on which side it has relatives that are not drawn.
	IsCutBefore, IsCutAfter bool

	X, Y int
	rank *rank
}

// graph returns nil for a record without relatives.
func (v *visit) graph(record relative) *graph {
	g, own := &graph{ID: record.ID, nodes: map[acdp.ID]*node{}}, &rank{}
	g.add(own, record)
	g.Ranks = []*rank{own}
	for range generations {
		if older := v.ancestors(g, g.Ranks[0]); len(older.Nodes) > 0 {
			g.Ranks = slices.Insert(g.Ranks, 0, older)
		}
	}
	for younger := v.descendants(g, own); len(younger.Nodes) > 0; younger = v.descendants(g, younger) {
		g.Ranks = append(g.Ranks, younger)
	}
	if len(g.Ranks) == 1 {
		return nil
	}
	for _, id := range record.parents {
		if g.nodes[id] == nil {
			g.OtherParents = append(g.OtherParents, v.relative(id))
		}
	}
	g.connect()
	g.layOut()
	return g
}

func (g *graph) add(r *rank, record relative) {
	n := &node{relative: record, rank: r}
	g.nodes[n.ID], r.Nodes = n, append(r.Nodes, n)
}

// place adds the records that are new to the graph, and reports whether all had room.
func (v *visit) place(g *graph, r *rank, ids []acdp.ID) bool {
	for _, id := range ids {
		if g.nodes[id] != nil {
			continue
		}
		if len(r.Nodes) == nodesPerRank || r.Generation > generations {
			r.HasMore = true
			return false
		}
		g.add(r, v.relative(id))
	}
	return true
}

// ancestors draws on what the walk to the record's sources has read.
func (v *visit) ancestors(g *graph, of *rank) *rank {
	r := &rank{Generation: of.Generation - 1}
	for _, child := range of.Nodes {
		v.place(g, r, child.parents)
	}
	return r
}

// descendants returns an empty rank past the last generation, and only marks the cuts.
func (v *visit) descendants(g *graph, of *rank) *rank {
	r := &rank{Generation: of.Generation + 1}
	for _, parent := range of.Nodes {
		room := nodesPerRank - len(r.Nodes)
		if r.Generation > generations || room == 0 {
			room = 1
		}
		children, areAll := v.childrenOf(parent.relative, room)
		slices.Reverse(children)
		if !v.place(g, r, children) || !areAll {
			parent.IsCutAfter, r.HasMore, g.HasMoreDescendants = true, true, true
		}
	}
	return r
}

func (g *graph) connect() {
	for _, n := range g.nodes {
		for _, id := range n.parents {
			if source := g.nodes[id]; source != nil {
				n.Sources = append(n.Sources, source)
			} else if n.rank.Generation <= 0 {
				n.IsCutBefore, g.HasMoreAncestors = true, true
			}
		}
	}
}

// Name is the heading of the rank.
func (r *rank) Name() string {
	return [2*generations + 1]string{"Their sources", "Derived from", "This record", "Used by", "Then used by"}[r.Generation+generations]
}
