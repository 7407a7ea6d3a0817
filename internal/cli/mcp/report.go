package mcp

import (
	"bufio"
	"fmt"
	"io"
	"slices"

	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/internal/cli/console"
	"github.com/kedge-acdp/kedge/internal/mcp/review"
	"github.com/kedge-acdp/kedge/internal/terminal"
	"github.com/kedge-acdp/kedge/toollock"
)

type serverJSON struct {
	Server    string       `json:"server"`
	Status    string       `json:"status"`
	Tools     int          `json:"tools"`
	Changes   []changeJSON `json:"changes"`
	Unguarded bool         `json:"unguarded,omitempty"`
	Error     string       `json:"error,omitempty"`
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
	result := serverJSON{Server: s.name, Status: s.status(), Tools: len(s.toolNames()), Changes: []changeJSON{}, Unguarded: s.lacksGuard}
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
		if len(server.changes) > 0 {
			fmt.Fprintf(out, "  %s\n", review.Summary(server.changes))
		}
		printChanges(out, stdio.Stdout.Paint, server.changes)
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
	style      terminal.Style
	sarifLevel string
}{
	toollock.High:   {terminal.Bad, "error"},
	toollock.Medium: {terminal.Unsure, "warning"},
	toollock.Low:    {terminal.Faint, "note"},
}

func printChanges(out io.Writer, paint painter, changes []toollock.Change) {
	for _, row := range review.Rows(changes, diffContext) {
		severity := row.Kind.Severity()
		printRow(out, paint(severityStyles[severity].style, fmt.Sprintf("%-6s", severity)), describeRow(row), spanLines(row.Spans, paint)...)
	}
}

func printRow(out io.Writer, label, heading string, details ...string) {
	fmt.Fprintf(out, "  %s  %s\n", label, heading)
	for _, line := range details {
		fmt.Fprintf(out, "          %s\n", line)
	}
}
