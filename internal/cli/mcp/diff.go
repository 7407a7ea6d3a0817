package mcp

import (
	"fmt"
	"slices"
	"strings"

	"github.com/kedge-acdp/kedge/internal/mcp/review"
	"github.com/kedge-acdp/kedge/internal/terminal"
	"github.com/kedge-acdp/kedge/toollock"
)

// diffContext is how many unchanged characters are shown on each side of a change.
const diffContext = 40

// A painter colours text, or returns it as it is.
type painter func(terminal.Style, string) string

func unpainted(_ terminal.Style, text string) string { return text }

// describeChange says where a change is and what it is, safe for a terminal.
func describeChange(change toollock.Change) string {
	return describeRow(review.Row{Change: change, Names: []string{change.Name}})
}

func describeRow(row review.Row) string {
	text := describePlace(row.Category, row.Names, row.Field()) + ": " + row.Kind.Summary()
	switch {
	case slices.Equal(row.Clients, []toollock.Client{toollock.Other}):
		text += " (a variant)"
	case len(row.Clients) == 1:
		text += fmt.Sprintf(" (for a %s client)", row.Clients[0])
	}
	return text + listNames(row.Names)
}

func describePlace(category toollock.Category, names []string, field string) string {
	return terminal.Safe(strings.TrimSpace(review.Place(category, names...) + " " + field))
}

// listNames names the subjects that describePlace only counts.
func listNames(names []string) string {
	if len(names) == 1 {
		return ""
	}
	return " (" + terminal.Safe(strings.Join(names, ", ")) + ")"
}

// diffLines returns the two sides of a change, without colour.
func diffLines(change toollock.Change) []string {
	return spanLines(review.NewRow(change, diffContext).Spans, unpainted)
}

// spanLines returns lines that start with "- " and "+ ". Where the two sides share words
// it returns one that starts with "~ ", with changes marked as git diff --word-diff does.
func spanLines(spans []review.Span, paint painter) []string {
	if len(spans) == 1 && spans[0].Same == "" {
		return slices.Concat(wholeLines("- ", spans[0].Removed, terminal.Bad, paint), wholeLines("+ ", spans[0].Added, terminal.Good, paint))
	}
	if len(spans) == 0 {
		return nil
	}
	line := []string{"~ "}
	for _, span := range spans {
		line = append(line, unmarked(span.Same))
		if span.Removed != "" {
			line = append(line, paint(terminal.Bad, "[-"+unmarked(span.Removed)+"-]"))
		}
		if span.Added != "" {
			line = append(line, paint(terminal.Good, "{+"+unmarked(span.Added)+"+}"))
		}
	}
	return []string{strings.Join(line, "")}
}

// falseMarks spells out what would let a server pass new words off as old or as removed.
var falseMarks = strings.NewReplacer("[-", `\u{5B}-`, "-]", `-\u{5D}`, "{+", `\u{7B}+`, "+}", `+\u{7D}`)

func unmarked(text string) string { return falseMarks.Replace(terminal.Safe(text)) }

func wholeLines(mark, text string, style terminal.Style, paint painter) (lines []string) {
	for line := range strings.Lines(text) {
		lines = append(lines, paint(style, mark+terminal.Safe(strings.TrimSuffix(line, "\n"))))
	}
	return lines
}
