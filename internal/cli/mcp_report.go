package cli

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/internal/terminal"
	"github.com/kedge-acdp/kedge/toollock"
)

type mcpServerJSON struct {
	Server  string          `json:"server"`
	Status  string          `json:"status"`
	Tools   int             `json:"tools"`
	Changes []mcpChangeJSON `json:"changes"`
	Error   string          `json:"error,omitempty"`
}

type mcpChangeJSON struct {
	Tool     string            `json:"tool,omitempty"`
	Path     []string          `json:"path,omitempty"`
	Kind     toollock.Kind     `json:"kind"`
	Severity toollock.Severity `json:"severity"`
	Clients  []toollock.Client `json:"clients,omitempty"`
	Old      canon.Value       `json:"old,omitzero"`
	New      canon.Value       `json:"new,omitzero"`
}

func (s *mcpServer) status() string {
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

func (s *mcpServer) toolNames() (names []string) {
	if s.err == nil {
		for _, tool := range s.current.Tools() {
			names = append(names, tool.Name)
		}
	}
	return slices.Compact(names)
}

func (s *mcpServer) asJSON() mcpServerJSON {
	result := mcpServerJSON{Server: s.name, Status: s.status(), Tools: len(s.toolNames()), Changes: []mcpChangeJSON{}}
	if s.err != nil {
		result.Error = s.err.Error()
		return result
	}
	for _, c := range s.changes {
		result.Changes = append(result.Changes, mcpChangeJSON{c.Tool, c.Path, c.Kind, c.Kind.Severity(), c.Clients, c.Old, c.New})
	}
	return result
}

// printMCPServers prints the outcome of check, or with accepted that of pin.
func (a *app) printMCPServers(servers []*mcpServer, accepted bool) error {
	if a.json {
		results := make([]mcpServerJSON, len(servers))
		for i, server := range servers {
			results[i] = server.asJSON()
		}
		return a.printJSON(results)
	}
	out := bufio.NewWriter(a.out)
	for _, server := range servers {
		if server.err != nil {
			continue
		}
		fmt.Fprintf(out, "%s: %s\n", a.out.Paint(terminal.Strong, terminal.Safe(server.name)), a.mcpHeadline(server, accepted))
		if server.pinned == nil {
			for _, name := range server.toolNames() {
				fmt.Fprintf(out, "  %s\n", terminal.Safe(name))
			}
			continue
		}
		for _, change := range bySeverity(server.changes) {
			a.printMCPChange(out, change)
		}
	}
	return out.Flush()
}

func (a *app) mcpHeadline(server *mcpServer, accepted bool) string {
	tools, changes := counted(len(server.toolNames()), "tool"), counted(len(server.changes), "change")
	switch status := server.status(); {
	case status == "unchanged":
		return a.out.Paint(terminal.Good, "unchanged") + ", " + tools
	case status == "new" && accepted:
		return fmt.Sprintf("pinned %s in %s", tools, terminal.Safe(server.lock))
	case status == "new":
		return a.out.Paint(terminal.Bad, "not pinned") + ", " + tools
	case accepted:
		return fmt.Sprintf("accepted %s in %s", changes, terminal.Safe(server.lock))
	}
	return a.out.Paint(terminal.Bad, changes)
}

var mcpSeverities = map[toollock.Severity]struct {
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
		return mcpSeverities[a.Kind.Severity()].rank - mcpSeverities[b.Kind.Severity()].rank
	})
}

// describeMCPChange says where a change is and what it is, safe for a terminal.
func describeMCPChange(change toollock.Change) string {
	place := strings.TrimSpace(cmp.Or(change.Tool, "instructions") + " " + change.Field())
	text := terminal.Safe(place) + ": " + change.Kind.Summary()
	if len(change.Clients) == 1 {
		text += fmt.Sprintf(" (for a %s client)", change.Clients[0])
	}
	return text
}

func (a *app) printMCPChange(out io.Writer, change toollock.Change) {
	severity := change.Kind.Severity()
	label := a.out.Paint(mcpSeverities[severity].style, fmt.Sprintf("%-6s", severity))
	fmt.Fprintf(out, "  %s  %s\n", label, describeMCPChange(change))
	for _, line := range mcpDiffLines(change) {
		style := terminal.Good
		if line[0] == '-' {
			style = terminal.Bad
		}
		fmt.Fprintf(out, "          %s\n", a.out.Paint(style, line))
	}
}
