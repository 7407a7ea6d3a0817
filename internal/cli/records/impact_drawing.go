package records

import (
	"fmt"
	"strings"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/cli/console"
	"github.com/kedge-acdp/kedge/internal/cli/exit"
	"github.com/kedge-acdp/kedge/internal/terminal"
	"github.com/kedge-acdp/kedge/trust"
)

func styleOf(standing trust.Standing) terminal.Style {
	switch standing {
	case trust.Standing(acdp.Active):
		return terminal.Good
	case trust.Standing(acdp.Superseded), trust.Standing(acdp.Expired), trust.Unknown:
		return terminal.Unsure
	}
	return terminal.Bad
}

// describeDependent has a record's own fields only if it is authentic.
func describeDependent(dependent trust.Dependent) []string {
	if record := dependent.Authentic(); record != nil {
		return []string{record.Type(), record.Agent(), terminal.Safe(record.Title())}
	}
	return []string{terminal.Safe(errorText(dependent.Err()))}
}

// maxTreeDepth keeps the lines of a long chain short. What is deeper starts a tree of its own.
const maxTreeDepth = 20

// An impactTree shows each record once, under the source by which it was found.
type impactTree struct {
	*impactView
	continued []string // the ids of the records whose trees are still to come
}

func (t *impactTree) add(dependent trust.Dependent) {
	standing := trust.StandingOf(dependent.Report)
	line := append([]string{t.stdio.Stdout.Paint(styleOf(standing), string(standing)), string(dependent.ID)}, describeDependent(dependent)...)
	t.kept.Add("under "+string(dependent.Via), []byte(string(dependent.ID)+" "+strings.Join(line, "  ")))
}

func (t *impactTree) finish(incomplete error) {
	for root := range t.values("under ") {
		t.show(root, 0, "", "")
	}
	for ; len(t.continued) > 0; t.continued = t.continued[1:] {
		t.show(t.continued[0]+" "+t.continued[0]+t.stdio.Stdout.Paint(terminal.Faint, "  (continued)"), 0, "", "")
	}
	if len(t.signers) > 0 {
		fmt.Fprintln(t.out, "\nSigners to tell:")
	}
	for _, signer := range t.sortedSigners() {
		fmt.Fprintf(t.out, "  %s  %s\n", signer, console.Counted(t.signers[signer], "record"))
	}
	if t.artifacts > 0 {
		fmt.Fprintln(t.out, "\nArtifacts affected:")
	}
	t.eachArtifact(func(artifact string) { fmt.Fprintln(t.out, "  "+terminal.Safe(artifact)) })
	if t.origins+t.descendants > 0 {
		fmt.Fprintln(t.out)
	}
	_ = t.out.Flush() // it keeps the error
	t.stdio.Conclude(exit.ForVerdict(incomplete), t.conclusion(incomplete))
}

// show prints a node, which is an id, a space and a line, and all below it.
func (t *impactTree) show(node string, depth int, branch, indent string) {
	id, line, _ := strings.Cut(node, " ")
	if depth == maxTreeDepth && t.has("under "+id) {
		fmt.Fprintln(t.out, branch+line+t.stdio.Stdout.Paint(terminal.Faint, "  (continued below)"))
		t.continued = append(t.continued, strings.Clone(id))
		return
	}
	fmt.Fprintln(t.out, branch+line)
	var held string // until it is known whether it is the last
	for child := range t.values("under " + id) {
		if held != "" {
			t.show(held, depth+1, indent+"├─ ", indent+"│  ")
		}
		held = child
	}
	if held != "" {
		t.show(held, depth+1, indent+"└─ ", indent+"   ")
	}
}

// An impactGraph has an arrow from each record to each of its sources in the graph, as a trace's has.
type impactGraph struct{ *impactView }

func newImpactGraph(v *impactView) impactGraph {
	fmt.Fprintln(v.out, "digraph impact {\n  rankdir=BT;\n  node [shape=box, fontname=monospace];")
	return impactGraph{v}
}

func (g impactGraph) add(dependent trust.Dependent) {
	standing := trust.StandingOf(dependent.Report)
	lines, sources := describeDependent(dependent), []acdp.ID{dependent.Via}
	if record := dependent.Authentic(); record != nil {
		lines, sources = append(lines, artifactsOf(record)...), record.DerivedFrom()
	}
	fmt.Fprint(g.out, dotNode(dependent.ID, string(standing), styleOf(standing), lines))
	g.kept.Add("node "+string(dependent.ID), nil)
	for _, source := range sources {
		g.kept.Add("edges", []byte(dependent.ID+" "+source))
	}
}

func (g impactGraph) finish(incomplete error) {
	for edge := range g.values("edges") {
		if record, source, _ := strings.Cut(edge, " "); g.has("node " + source) {
			fmt.Fprint(g.out, dotEdge(acdp.ID(record), acdp.ID(source)))
		}
	}
	fmt.Fprintf(g.out, "  label=\"%s\";\n}\n", dotEscaper.Replace(g.conclusion(incomplete)))
}
