package records

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/internal/cli/console"
	"github.com/kedge-acdp/kedge/internal/cli/exit"
	"github.com/kedge-acdp/kedge/internal/terminal"
)

// A chainView shows a chain to people. With --as-of it shows that pass, and what
// has changed since.
type chainView struct {
	stdio *console.Console
	*acdp.Chain
	asOf     time.Time
	problems map[acdp.ID][]error
}

func (v chainView) verdictOf(node *acdp.ChainNode) *acdp.NodeVerdict {
	if node.AsOf != nil {
		return node.AsOf
	}
	return node.Latest
}

func (v chainView) isRetracted(node *acdp.ChainNode) bool {
	onRegistrysWord := slices.ContainsFunc(v.problems[node.ID], func(err error) bool { return errors.Is(err, acdp.ErrRetracted) })
	return v.verdictOf(node).Retracted || onRegistrysWord && node.AsOf == nil
}

func (v chainView) hasFork(node *acdp.ChainNode) bool {
	return slices.ContainsFunc(v.problems[node.ID], func(err error) bool {
		_, isFork := errors.AsType[*client.Fork](err)
		return isFork
	})
}

// word is the one word for a node. Caveats have a line of their own.
func (v chainView) word(node *acdp.ChainNode) (string, terminal.Style) {
	switch verdict := v.verdictOf(node).Verdict; {
	case verdict == acdp.ChainRefused:
		return string(verdict), terminal.Bad
	case v.isRetracted(node):
		return string(acdp.Retracted), terminal.Bad
	case v.hasFork(node):
		return "forked", terminal.Bad
	case verdict == acdp.ChainUnknown:
		return string(verdict), terminal.Unsure
	}
	return string(acdp.ChainOK), terminal.Good
}

// conclude returns the exit code, and the sentences that go with it.
func (v chainView) conclude() (exit.Code, string) {
	verdict, sentence := v.Latest, fmt.Sprintf("The chain of %s is %s.", console.Counted(len(v.Nodes), "record"), spaced(v.Latest))
	if v.AsOf != "" {
		verdict = v.AsOf
		sentence = fmt.Sprintf("As of %s the chain of %s was %s. By all the evidence it is %s.",
			acdp.FormatTime(v.asOf), console.Counted(len(v.Nodes), "record"), spaced(v.AsOf), spaced(v.Latest))
	}
	code := map[acdp.ChainVerdict]exit.Code{acdp.ChainRefused: exit.No, acdp.ChainUnknown: exit.Undecided}[verdict]
	if cut := v.describeCut(); cut != "" {
		sentence += " It is incomplete: " + cut + "."
	}
	retracted := slices.DeleteFunc(slices.Clone(v.Nodes), func(node *acdp.ChainNode) bool { return !v.isRetracted(node) })
	if slices.ContainsFunc(retracted, func(node *acdp.ChainNode) bool { return node.Depth == 0 }) {
		code, sentence = exit.No, sentence+" Its root is retracted."
	} else if len(retracted) > 0 {
		sentence += fmt.Sprintf(" It rests on %s.", console.Counted(len(retracted), "retracted record"))
	}
	if slices.ContainsFunc(v.Nodes, v.hasFork) {
		code, sentence = exit.No, "A registry has rewritten its history. That aside: "+sentence
	}
	return code, sentence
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
	verdict := v.verdictOf(node)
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
	for _, problem := range v.problems[node.ID] {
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

var dotEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "&", "&amp;")

func (v chainView) dot(conclusion string) string {
	colours := map[terminal.Style]string{terminal.Good: "darkgreen", terminal.Unsure: "darkorange", terminal.Bad: "red"}
	var text strings.Builder
	fmt.Fprintf(&text, "digraph chain {\n  label=\"%s\";\n  node [shape=box, fontname=monospace];\n", dotEscaper.Replace(conclusion))
	for _, node := range v.Nodes {
		word, style := v.word(node)
		fmt.Fprintf(&text, `  "%s" [color=%s, label="%s  %s\l`, node.ID, colours[style], word, node.ID)
		for _, line := range v.details(node) {
			text.WriteString(dotEscaper.Replace(line) + `\l`)
		}
		text.WriteString("\"];\n")
		for _, source := range node.Sources {
			fmt.Fprintf(&text, "  \"%s\" -> \"%s\";\n", node.ID, source)
		}
	}
	for _, id := range v.Frontier {
		fmt.Fprintf(&text, "  \"%s\" [style=dashed, label=\"not followed  %s\"];\n", id, id)
	}
	return text.String() + "}"
}
