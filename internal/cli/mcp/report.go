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

// A report is what pin, check, review, approve or deny has to say about one server.
type report struct {
	server    review.Server
	status    string // for scripts
	headline  string // for people, and safe for a terminal
	items     []toollock.Item
	findings  []review.Finding
	changes   []toollock.Change
	isNew     bool // every item is a change, so only their names are shown
	unguarded bool // although a guard is required
	err       error
}

func printReports(stdio *console.Console, reports ...report) error {
	if stdio.JSON {
		results := make([]reportJSON, len(reports))
		for i, r := range reports {
			results[i] = r.asJSON()
		}
		return stdio.PrintJSON(results)
	}
	out := bufio.NewWriter(stdio.Stdout)
	for _, r := range reports {
		if r.err == nil {
			r.print(out, stdio.Stdout.Paint)
		}
	}
	return out.Flush()
}

func (r report) print(out io.Writer, paint painter) {
	fmt.Fprintf(out, "%s: %s\n", paint(terminal.Strong, terminal.Safe(r.server.Name)), r.headline)
	if len(r.changes) > 0 && !r.isNew {
		fmt.Fprintf(out, "  %s\n", review.Summary(r.changes))
	}
	printFindings(out, paint, r.findings)
	if !r.isNew {
		printChanges(out, paint, r.changes)
		return
	}
	for _, subject := range slices.Compact(review.Subjects(r.items)) {
		fmt.Fprintf(out, "  %s\n", terminal.Safe(review.Place(subject.Category, subject.Name)))
	}
}

var severityStyles = map[toollock.Severity]struct {
	style      terminal.Style
	sarifLevel string
}{
	toollock.High:   {terminal.Bad, "error"},
	toollock.Medium: {terminal.Unsure, "warning"},
	toollock.Low:    {terminal.Faint, "note"},
}

// severityOfLevel is how grave a finding looks beside the changes.
var severityOfLevel = map[review.Level]toollock.Severity{review.Stop: toollock.High, review.Known: toollock.Medium, review.Note: toollock.Low}

func printChanges(out io.Writer, paint painter, changes []toollock.Change) {
	for _, row := range review.Rows(changes, diffContext) {
		severity := row.Kind.Severity()
		printRow(out, label(paint, severity, string(severity)), describeRow(row), spanLines(row.Spans, paint)...)
	}
}

func printFindings(out io.Writer, paint painter, findings []review.Finding) {
	for _, row := range review.FoldFindings(findings) {
		printRow(out, label(paint, severityOfLevel[row.Level], string(row.Level)), describeFinding(row.Finding, row.Names...))
	}
}

// describeFinding is safe for a terminal.
func describeFinding(finding review.Finding, names ...string) string {
	return describePlace(finding.Category, names, finding.Field()) + ": " + finding.Rule.Summary() + ": " + terminal.Safe(finding.Evidence) + listNames(names)
}

func label(paint painter, severity toollock.Severity, word string) string {
	return paint(severityStyles[severity].style, fmt.Sprintf("%-6s", word))
}

func printRow(out io.Writer, label, heading string, details ...string) {
	fmt.Fprintf(out, "  %s  %s\n", label, heading)
	for _, line := range details {
		fmt.Fprintf(out, "          %s\n", line)
	}
}

type reportJSON struct {
	Server      string        `json:"server"`
	Status      string        `json:"status"`
	Tools       int           `json:"tools"`
	Changes     []changeJSON  `json:"changes"`
	Findings    []findingJSON `json:"findings"`
	Lock        string        `json:"lock,omitempty"`
	Attestation string        `json:"attestation,omitempty"`
	Unguarded   bool          `json:"unguarded,omitempty"`
	Error       string        `json:"error,omitempty"`
}

// placeJSON has no name for the instructions.
type placeJSON struct {
	Tool     string   `json:"tool,omitempty"`
	Prompt   string   `json:"prompt,omitempty"`
	Template string   `json:"template,omitempty"`
	Path     []string `json:"path,omitempty"`
}

type changeJSON struct {
	placeJSON
	Kind     toollock.Kind     `json:"kind"`
	Severity toollock.Severity `json:"severity"`
	Clients  []toollock.Client `json:"clients,omitempty"`
	Old      canon.Value       `json:"old,omitzero"`
	New      canon.Value       `json:"new,omitzero"`
}

type findingJSON struct {
	placeJSON
	Rule     review.Rule  `json:"rule"`
	Level    review.Level `json:"level"`
	Evidence string       `json:"evidence"`
}

func placeOf(subject toollock.Subject, path []string) placeJSON {
	name := map[toollock.Category]string{subject.Category: subject.Name}
	return placeJSON{name[toollock.Tools], name[toollock.Prompts], name[toollock.Templates], path}
}

func (r report) asJSON() reportJSON {
	result := reportJSON{
		Server: r.server.Name, Status: r.status, Changes: []changeJSON{}, Findings: []findingJSON{},
		Lock: r.server.Lock, Attestation: r.server.Attestation, Unguarded: r.unguarded,
	}
	if r.err != nil {
		result.Status, result.Error = "error", r.err.Error()
	}
	tools := map[string]bool{}
	for _, item := range r.items {
		if item.Category == toollock.Tools {
			tools[item.Name] = true
		}
	}
	result.Tools = len(tools)
	for _, c := range r.changes {
		result.Changes = append(result.Changes, changeJSON{placeOf(c.Subject, c.Path), c.Kind, c.Kind.Severity(), c.Clients, c.Old, c.New})
	}
	for _, f := range r.findings {
		result.Findings = append(result.Findings, findingJSON{placeOf(f.Subject, f.Path), f.Rule, f.Level, f.Evidence})
	}
	return result
}
