package canon

import "unsafe"

// A document is parsed text: one node for each value and each member's name, in
// the order of the text. Node 0 is the root, and a member's value follows its name.
type document struct {
	text  []byte
	nodes []node
}

type node struct {
	start, end uint32 // offsets in the text; end is 0 while a container is being parsed

	// For a value, link is the node after all that the value contains. For a name,
	// it is the object's next name in RFC 8785 order, or 0 after the last.
	link uint32

	// bits holds flags, and above them a count: a container's length, or, in an
	// object's first name, the node of the name that sorts first.
	bits uint32
}

const (
	verbatim     = 1 << iota // the text is already in RFC 8785 form
	escaped                  // a string that holds a backslash
	digitName                // an object with a name that may be an array index
	anyDigitName             // a container that is or holds such an object

	flagBits = iota
)

func (n *node) has(flag uint32) bool { return n.bits&flag != 0 }
func (n *node) count() uint32        { return n.bits >> flagBits }

func (d *document) raw(at uint32) []byte {
	n := &d.nodes[at]
	return d.text[n.start:n.end:n.end]
}

// quoted returns what stands between a string's quotes.
func (d *document) quoted(at uint32) []byte {
	n := &d.nodes[at]
	return d.text[n.start+1 : n.end-1]
}

func (d *document) decoded(at uint32) string {
	s := d.quoted(at)
	if d.nodes[at].has(escaped) {
		s = appendUnescaped(make([]byte, 0, len(s)), s)
	}
	return view(s)
}

// firstSorted returns the name that starts an object's RFC 8785 order, or 0.
func (d *document) firstSorted(object uint32) uint32 {
	if d.nodes[object].count() == 0 {
		return 0
	}
	return d.nodes[object+1].count()
}

// view returns b as a string without a copy. b must not change afterwards.
func view(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// bytesOf returns the bytes of s without a copy, for reading only.
func bytesOf(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }

// Footprint returns how many bytes of memory v keeps in use: its whole document's.
func (v Value) Footprint() int {
	if v.doc == nil {
		return 0
	}
	return len(v.doc.text) + cap(v.doc.nodes)*int(unsafe.Sizeof(node{}))
}
