package bundle

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/kedge-acdp/kedge/canon"
)

// Limits is acdp.ChainLimits.
type Limits struct{ Depth, Nodes, Fanout int }

// A Walk is the part of a graph that the limits admit (RFC-ACDP-0017 §6.1).
type Walk[ID ~string] struct {
	Depth    map[ID]int // of each admitted record
	Frontier []ID       // the records that were referred to and kept out
	Control  string     // the first limit that kept a record out

	roots []ID
	edges map[ID][]ID // between admitted records
}

// NewWalk goes breadth first from sorted roots, each level in sorted order. The
// entries are the members of a bundle's contexts.
func NewWalk[ID ~string](roots []ID, entries map[ID]canon.Value, limits Limits) *Walk[ID] {
	w := &Walk[ID]{Depth: map[ID]int{}, edges: map[ID][]ID{}}
	type refusal struct {
		id      ID
		control string
	}
	var refusals []refusal
	var next []ID
	admit := func(id ID, depth int) bool {
		if w.admitted(id) {
			return true
		}
		if len(w.Depth) == limits.Nodes {
			refusals = append(refusals, refusal{id, "max_nodes"})
			return false
		}
		w.Depth[id], next = depth, append(next, id)
		return true
	}

	for _, root := range roots {
		admit(root, 0)
	}
	w.roots = next
	for depth := 0; len(next) > 0; depth++ {
		level := slices.Sorted(slices.Values(next))
		next = nil
		for _, id := range level {
			for i, element := range entries[id].Get("body").Get("derived_from").Elements() {
				switch source := ID(element.Text()); {
				case depth == limits.Depth:
					refusals = append(refusals, refusal{source, "max_depth"})
				case i >= limits.Fanout:
					refusals = append(refusals, refusal{source, "max_fanout"})
				case admit(source, depth+1):
					w.edges[id] = append(w.edges[id], source)
				}
			}
		}
	}

	// A record that was refused on one path may have been admitted on another.
	for _, refused := range refusals {
		if !w.admitted(refused.id) {
			w.Frontier, w.Control = append(w.Frontier, refused.id), cmp.Or(w.Control, refused.control)
		}
	}
	slices.Sort(w.Frontier)
	w.Frontier = slices.Compact(w.Frontier)
	return w
}

func (w *Walk[ID]) admitted(id ID) bool {
	_, ok := w.Depth[id]
	return ok
}

// Nodes returns the admitted records, sorted.
func (w *Walk[ID]) Nodes() []ID { return slices.Sorted(maps.Keys(w.Depth)) }

// Paths returns the shortest path to each record, and of several the one that sorts
// first. Visiting sources in sorted order keeps the queue sorted by path, so that
// is the first path found.
func (w *Walk[ID]) Paths() map[ID][]ID {
	paths := map[ID][]ID{}
	for _, root := range w.roots {
		paths[root] = []ID{root}
	}
	for queue := slices.Clone(w.roots); len(queue) > 0; queue = queue[1:] {
		for _, source := range slices.Sorted(slices.Values(w.edges[queue[0]])) {
			if paths[source] == nil {
				paths[source], queue = slices.Concat(paths[queue[0]], []ID{source}), append(queue, source)
			}
		}
	}
	return paths
}

// Cycles returns the records that derive from themselves, by Tarjan's search for
// strongly connected components. The limit on nodes bounds its recursion.
func (w *Walk[ID]) Cycles() map[ID]bool {
	const finished = math.MaxInt
	onCycle, order := map[ID]bool{}, map[ID]int{}
	var stack []ID
	var visit func(ID) int
	visit = func(id ID) (earliest int) {
		if seen, ok := order[id]; ok {
			return seen
		}
		own, base := len(order), len(stack)
		order[id], stack, earliest = own, append(stack, id), own
		for _, source := range w.edges[id] {
			earliest = min(earliest, visit(source))
		}
		if earliest == own {
			component := stack[base:]
			for _, member := range component {
				order[member], onCycle[member] = finished, len(component) > 1 || slices.Contains(w.edges[id], id)
			}
			stack = stack[:base]
		}
		return earliest
	}
	for _, root := range w.roots {
		visit(root)
	}
	return onCycle
}
