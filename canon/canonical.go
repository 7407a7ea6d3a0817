package canon

import (
	"bytes"
	"slices"
)

// Canonical returns v's RFC 8785 form as a document of its own, which shares no
// memory with v.
func (v Value) Canonical() (Value, error) {
	text, err := v.Append(nil, RFC8785)
	if err != nil {
		return Value{}, err
	}
	if v.at == 0 && v.node().start == 0 && bytes.Equal(text, v.Raw()) {
		return Value{doc: &document{text, slices.Clone(v.doc.nodes)}}, nil
	}
	l := layout{from: v.doc, nodes: make([]node, v.node().link-v.at)}
	if l.place(v.at); l.respelled {
		return Parse(text)
	}
	return Value{doc: &document{text, l.nodes}}, nil
}

// A layout gives the nodes of canonical text without parsing it, where only order
// and white space have changed.
type layout struct {
	from         *document
	nodes        []node
	next, offset uint32 // where the next node goes, and where its text starts
	respelled    bool   // a string or a number changes too, so the nodes are useless
}

func (l *layout) place(at uint32) {
	n, here, start := &l.from.nodes[at], l.next, l.offset
	opening := l.from.text[n.start]
	if opening != '{' && opening != '[' {
		l.placeLeaf(n)
		return
	}
	l.next, l.offset = here+1, start+1
	switch {
	case n.count() == 0:
		l.offset++
	case opening == '[':
		for element := at + 1; element < n.link; element = l.from.nodes[element].link {
			l.place(element)
			l.offset++ // a comma, or the bracket
		}
	default:
		l.placeMembers(at)
	}
	l.nodes[here] = node{start, l.offset, l.next, n.bits | verbatim}
}

func (l *layout) placeMembers(object uint32) {
	first, last := l.next, l.next
	for name := l.from.firstSorted(object); name != 0; name = l.from.nodes[name].link {
		last = l.next
		l.placeLeaf(&l.from.nodes[name])
		l.offset++ // the colon
		l.place(name + 1)
		l.offset++ // a comma, or the brace
		l.nodes[last].link = l.next
	}
	l.nodes[last].link = 0
	l.nodes[first].bits |= first << flagBits
}

func (l *layout) placeLeaf(n *node) {
	end := l.offset + n.end - n.start
	l.nodes[l.next] = node{l.offset, end, l.next + 1, n.bits & (1<<flagBits - 1)}
	l.next, l.offset = l.next+1, end
	l.respelled = l.respelled || !n.has(verbatim)
}
