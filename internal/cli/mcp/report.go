package mcp

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/internal/cli/console"
	"github.com/kedge-acdp/kedge/internal/terminal"
	"github.com/kedge-acdp/kedge/toollock"
)

type serverJSON struct {
	Server  string       `json:"server"`
	Status  string       `json:"status"`
	Tools   int          `json:"tools"`
	Changes []changeJSON `json:"changes"`
	Error   string       `json:"error,omitempty"`
}

type changeJSON struct {
	Tool     string            `json:"tool,omitempty"`
	Path     []string          `json:"path,omitempty"`
	Kind     toollock.Kind     `json:"kind"`
	Severity toollock.Severity `json:"severity"`
	Clients  []toollock.Client `json:"clients,omitempty"`
	Old      canon.Value       `json:"old,omitzero"`
	New      canon.Value       `json:"new,omitzero"`
}

func (s *surveyedServer) status() string {
	switch {
	case s.err != nil:
		return "error"
	case s.pinned == nil:
		return "new"
	case len(s.changes) > 0:
		return "changed"
	}
	return "unchanged"
}

func (s *surveyedServer) toolNames() (names []string) {
	if s.err == nil {
		for _, tool := range s.current.Tools() {
			names = append(names, tool.Name)
		}
	}
	return slices.Compact(names)
}

func (s *surveyedServer) asJSON() serverJSON {
	result := serverJSON{Server: s.name, Status: s.status(), Tools: len(s.toolNames()), Changes: []changeJSON{}}
	if s.err != nil {
		result.Error = s.err.Error()
		return result
	}
	for _, c := range s.changes {
		result.Changes = append(result.Changes, changeJSON{c.Tool, c.Path, c.Kind, c.Kind.Severity(), c.Clients, c.Old, c.New})
	}
	return result
}

// printServers prints the outcome of check, or with accepted that of pin.
func printServers(stdio *console.Console, servers []*surveyedServer, accepted bool) error {
	if stdio.JSON {
		results := make([]serverJSON, len(servers))
		for i, server := range servers {
			results[i] = server.asJSON()
		}
		return stdio.PrintJSON(results)
	}
	out := bufio.NewWriter(stdio.Stdout)
	for _, server := range servers {
		if server.err != nil {
			continue
		}
		fmt.Fprintf(out, "%s: %s\n", stdio.Stdout.Paint(terminal.Strong, terminal.Safe(server.name)), headline(stdio, server, accepted))
		if server.pinned == nil {
			for _, name := range server.toolNames() {
				fmt.Fprintf(out, "  %s\n", terminal.Safe(name))
			}
			continue
		}
		for _, change := range bySeverity(server.changes) {
			printChange(stdio, out, change)
		}
	}
	return out.Flush()
}

func headline(stdio *console.Console, server *surveyedServer, accepted bool) string {
	tools, changes := console.Counted(len(server.toolNames()), "tool"), console.Counted(len(server.changes), "change")
	switch status := server.status(); {
	case status == "unchanged":
		return stdio.Stdout.Paint(terminal.Good, "unchanged") + ", " + tools
	case status == "new" && accepted:
		return fmt.Sprintf("pinned %s in %s", tools, terminal.Safe(server.lock))
	case status == "new":
		return stdio.Stdout.Paint(terminal.Bad, "not pinned") + ", " + tools
	case accepted:
		return fmt.Sprintf("accepted %s in %s", changes, terminal.Safe(server.lock))
	}
	return stdio.Stdout.Paint(terminal.Bad, changes)
}

var severityStyles = map[toollock.Severity]struct {
	rank       int
	style      terminal.Style
	sarifLevel string
}{
	toollock.High:   {0, terminal.Bad, "error"},
	toollock.Medium: {1, terminal.Unsure, "warning"},
	toollock.Low:    {2, terminal.Faint, "note"},
}

func bySeverity(changes []toollock.Change) []toollock.Change {
	return slices.SortedStableFunc(slices.Values(changes), func(a, b toollock.Change) int {
		return severityStyles[a.Kind.Severity()].rank - severityStyles[b.Kind.Severity()].rank
	})
}

// describeChange says where a change is and what it is, safe for a terminal.
func describeChange(change toollock.Change) string {
	place := strings.TrimSpace(cmp.Or(change.Tool, "instructions") + " " + change.Field())
	text := terminal.Safe(place) + ": " + change.Kind.Summary()
	if len(change.Clients) == 1 {
		text += fmt.Sprintf(" (for a %s client)", change.Clients[0])
	}
	return text
}

func printChange(stdio *console.Console, out io.Writer, change toollock.Change) {
	severity := change.Kind.Severity()
	label := stdio.Stdout.Paint(severityStyles[severity].style, fmt.Sprintf("%-6s", severity))
	fmt.Fprintf(out, "  %s  %s\n", label, describeChange(change))
	for _, line := range diffLines(change) {
		style := terminal.Good
		if line[0] == '-' {
			style = terminal.Bad
		}
		fmt.Fprintf(out, "          %s\n", stdio.Stdout.Paint(style, line))
	}
}
