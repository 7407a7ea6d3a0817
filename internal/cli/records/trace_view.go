package records

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/cli/console"
	"github.com/kedge-acdp/kedge/internal/terminal"
	"github.com/kedge-acdp/kedge/trust"
)

// A chainView shows a chain to people. With --as-of it shows that pass, and what
// has changed since.
type chainView struct {
	stdio *console.Console
	*trust.Chain
	asOf time.Time
}

// word is the one word for a node, as RFC-ACDP-0017 has it. Caveats have a line of their own.
func (v chainView) word(node *acdp.ChainNode) (string, terminal.Style) {
	switch standing := v.Standing(node); standing {
	case trust.Standing(acdp.Active):
		return string(acdp.ChainOK), terminal.Good
	case trust.Unknown:
		return string(acdp.ChainUnknown), terminal.Unsure
	case trust.Invalid:
		return string(acdp.ChainRefused), terminal.Bad
	default:
		return string(standing), terminal.Bad
	}
}

// conclusion returns the sentences that go with the exit code.
func (v chainView) conclusion() string {
	sentence := fmt.Sprintf("The chain of %s is %s.", console.Counted(len(v.Nodes), "record"), spaced(v.Latest))
	if v.AsOf != "" {
		sentence = fmt.Sprintf("As of %s the chain of %s was %s. By all the evidence it is %s.",
			acdp.FormatTime(v.asOf), console.Counted(len(v.Nodes), "record"), spaced(v.AsOf), spaced(v.Latest))
	}
	if cut := v.describeCut(); cut != "" {
		sentence += " It is incomplete: " + cut + "."
	}
	retracted := slices.DeleteFunc(slices.Clone(v.Nodes), func(node *acdp.ChainNode) bool { return !v.IsRetracted(node) })
	isSound := cmp.Or(v.AsOf, v.Latest) == acdp.ChainOK || cmp.Or(v.AsOf, v.Latest) == acdp.ChainWithCaveats
	if slices.ContainsFunc(retracted, func(node *acdp.ChainNode) bool { return node.Depth == 0 }) {
		sentence, isSound = sentence+" Its root is retracted.", false
	} else if len(retracted) > 0 {
		sentence += fmt.Sprintf(" It rests on %s.", console.Counted(len(retracted), "retracted record"))
	}
	if v.HasFork() {
		return "A registry has rewritten its history. That aside: " + sentence
	}
	if err := v.Decision().Err(); err != nil && (isSound || errors.Is(err, trust.ErrFallenSource)) {
		sentence += " But " + err.Error() + "."
	}
	return sentence
}

func (v chainView) describeCut() string {
	switch {
	case v.Control == "timeout":
		return "time ran out (--timeout)"
	case v.Control != "":
		return fmt.Sprintf("--%s kept %s out", strings.ReplaceAll(v.Control, "_", "-"), console.Counted(len(v.Frontier), "record"))
	case slices.ContainsFunc(v.Nodes, func(node *acdp.ChainNode) bool { return node.Omission == acdp.OverLimit }):
		return "a limit cut the gathering of its evidence short"
	}
	return ""
}

func spaced[T ~string](words ...T) string {
	list := make([]string, len(words))
	for i, word := range words {
		list[i] = strings.ReplaceAll(string(word), "_", " ")
	}
	return strings.Join(list, ", ")
}

// details returns the lines under a node. A record's own fields are among them only
// if it is authentic.
func (v chainView) details(node *acdp.ChainNode) (lines []string) {
	add := func(label, content string) {
		if content != "" {
			lines = append(lines, fmt.Sprintf("%-8s %s", label, terminal.Safe(content)))
		}
	}
	verdict := trust.VerdictOn(node)
	if record := verdict.Authentic; record != nil {
		add("title", record.Title())
		add("signer", record.Agent())
		for _, anchor := range record.Anchors() {
			add("anchor", anchor.Scheme+"="+anchor.Hash)
		}
	}
	add("because", spaced(verdict.Faults...))
	add("omitted", spaced(node.Omission))
	add("caveats", spaced(verdict.Caveats...))
	add("next", string(verdict.Successor))
	if verdict.UnprovenEvents > 0 {
		add("problem", console.Counted(verdict.UnprovenEvents, "event")+" in its life cannot be verified")
	}
	if len(node.Drift) > 0 {
		add("since", spaced(node.Drift...)+"; now "+spaced(node.Latest.Verdict))
	}
	for _, problem := range v.Problems[node.ID] {
		add("problem", problem.Error())
	}
	return lines
}

// sources returns a node's sources that were visited, and how many were not.
func (v chainView) sources(node *acdp.ChainNode) (visited []*acdp.ChainNode, unvisited int) {
	for _, id := range node.Sources {
		if source := v.Node(id); source != nil {
			visited = append(visited, source)
		}
	}
	return visited, len(node.Sources) - len(visited)
}

// tree shows each record in full once, at the depth at which the walk found it.
func (v chainView) tree() string {
	var text strings.Builder
	shown := map[acdp.ID]bool{}
	var show func(node *acdp.ChainNode, depth int, branch, indent string)
	show = func(node *acdp.ChainNode, depth int, branch, indent string) {
		word, style := v.word(node)
		fmt.Fprintf(&text, "%s%s  %s", branch, v.stdio.Stdout.Paint(style, word), node.ID)
		if shown[node.ID] || depth != node.Depth {
			fmt.Fprintln(&text, v.stdio.Stdout.Paint(terminal.Faint, map[bool]string{true: "  (see above)", false: "  (see below)"}[shown[node.ID]]))
			return
		}
		shown[node.ID] = true
		text.WriteByte('\n')
		stem := "│  "
		if len(node.Sources) == 0 {
			stem = "   "
		}
		for _, line := range v.details(node) {
			fmt.Fprintln(&text, indent+stem+line)
		}
		visited, unvisited := v.sources(node)
		for i, source := range visited {
			if i == len(node.Sources)-1 {
				show(source, depth+1, indent+"└─ ", indent+"   ")
			} else {
				show(source, depth+1, indent+"├─ ", indent+"│  ")
			}
		}
		if unvisited > 0 {
			fmt.Fprintf(&text, "%s└─ %s\n", indent, v.stdio.Stdout.Paint(terminal.Unsure, console.Counted(unvisited, "source")+" not followed"))
		}
	}
	for _, node := range v.Nodes {
		if node.Depth == 0 {
			show(node, 0, "", "")
		}
	}
	return text.String()
}

func (v chainView) dot(conclusion string) string {
	var text strings.Builder
	fmt.Fprintf(&text, "digraph chain {\n  label=\"%s\";\n  node [shape=box, fontname=monospace];\n", dotEscaper.Replace(conclusion))
	for _, node := range v.Nodes {
		word, style := v.word(node)
		text.WriteString(dotNode(node.ID, word, style, v.details(node)))
		for _, source := range node.Sources {
			text.WriteString(dotEdge(node.ID, source))
		}
	}
	for _, id := range v.Frontier {
		fmt.Fprintf(&text, "  \"%s\" [style=dashed, label=\"not followed  %s\"];\n", id, id)
	}
	return text.String() + "}"
}
