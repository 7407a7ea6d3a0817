package explorer

import (
	"fmt"
	"path"
	"strings"

	"github.com/rivo/uniseg"
)

// The drawing's measures, in CSS pixels. The template and the style sheet place
// the text within a node.
const (
	nodeWidth, nodeHeight = 176, 66
	rankGap, nodeGap      = 44, 12
	margin, headingHeight = 16, 26
	nodePadding           = 11
	moreHeight            = 22

	titleColumns = 22 // of ordinary letters; wider ones are clipped by the node
)

type edge struct {
	Path string
	// IsAside marks an edge that does not lead to the next rank.
	IsAside bool
}

// layOut makes a column of each rank, centred on the tallest.
func (g *graph) layOut() {
	tallest, footer := 0, 0
	for _, r := range g.Ranks {
		if tallest = max(tallest, len(r.Nodes)); r.HasMore {
			footer = moreHeight
		}
	}
	const rowHeight = nodeHeight + nodeGap
	g.Width = 2*margin + len(g.Ranks)*(nodeWidth+rankGap) - rankGap
	g.Height = 2*margin + headingHeight + tallest*rowHeight - nodeGap + footer
	for column, r := range g.Ranks {
		r.X = margin + column*(nodeWidth+rankGap)
		y := margin + headingHeight + (tallest-len(r.Nodes))*rowHeight/2
		for _, n := range r.Nodes {
			n.X, n.Y = r.X, y
			y += rowHeight
		}
		r.MoreY = y + moreHeight/3
	}
	for _, r := range g.Ranks {
		for _, n := range r.Nodes {
			for _, source := range n.Sources {
				g.Edges = append(g.Edges, edge{curve(source, n), n.rank.Generation != source.rank.Generation+1})
			}
		}
	}
}

func curve(from, to *node) string {
	const middle, bend, aside = nodeHeight / 2, rankGap / 2, nodeHeight / 4
	x1, y1, x2, y2 := from.X+nodeWidth, from.Y+middle, to.X, to.Y+middle
	switch steps := to.rank.Generation - from.rank.Generation; {
	case steps == 0: // a loop beside the column
		return fmt.Sprintf("M%d %dc%d 0 %[3]d %d 0 %[4]d", x1, y1+aside, bend, y2-y1-2*aside)
	case steps < 0:
		return fmt.Sprintf("M%d %dC%d %[2]d %[4]d %d %d %[5]d", from.X, y1+aside, from.X-bend, to.X+nodeWidth+bend, y2+aside, to.X+nodeWidth)
	case steps > 1: // an arch, or it would hide behind the nodes between
		top := max(min(from.Y, to.Y)-aside*3, 0)
		return fmt.Sprintf("M%d %dC%d %d %d %[4]d %[6]d %d", x1, y1-aside, x1+bend, top, x2-bend, x2, y2-aside)
	}
	return fmt.Sprintf("M%d %dC%d %[2]d %[3]d %d %d %[4]d", x1, y1, x1+bend, y2, x2)
}

type box struct{ Width, Height, Padding, TextWidth int }

// Box returns the measures that all nodes share.
func (*node) Box() box { return box{nodeWidth, nodeHeight, nodePadding, nodeWidth - 3*nodePadding/2} }

// Lines returns the title as two lines, since SVG does not wrap text.
func (n *node) Lines() [2]string {
	title := plain(n.Title())
	first, rest := takeColumns(title, titleColumns)
	if space := strings.LastIndexByte(first, ' '); rest != "" && rest[0] != ' ' && space > 0 {
		first, rest = title[:space], title[space:]
	}
	return [2]string{first, shorten(strings.TrimSpace(rest), titleColumns)}
}

// ShortTitle names the node where another one refers to it.
func (n *node) ShortTitle() string { return shorten(plain(n.Title()), 2*titleColumns) }

// Caption is the line below the title.
func (n *node) Caption() string {
	switch {
	case n.Card == nil:
		return brief(path.Base(string(n.ID)))
	case !n.Card.Standing.IsActive():
		return plain(n.Card.Standing.Label())
	}
	return shorten(plain(n.Card.Type), titleColumns)
}

func shorten(s string, columns int) string {
	taken, rest := takeColumns(s, columns)
	if rest == "" {
		return s
	}
	return strings.TrimRight(taken, " .") + "…"
}

func takeColumns(s string, columns int) (taken, rest string) {
	for rest = s; rest != ""; {
		_, after, width, _ := uniseg.FirstGraphemeClusterInString(rest, -1)
		if columns -= width; columns < 0 {
			break
		}
		rest = after
	}
	return s[:len(s)-len(rest)], rest
}
