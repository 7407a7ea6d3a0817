// Package review prepares what a person reads before approving an MCP server: the
// changes since the last approval, the findings of fixed rules, and what guards have
// blocked. Its texts are a server's own, so whoever prints them must make them safe.
package review

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/toollock"
)

// severities has the gravest first.
var severities = []toollock.Severity{toollock.High, toollock.Medium, toollock.Low}

// A Row is one change as a person reads it.
type Row struct {
	toollock.Change          // of the first subject
	Names           []string // of each subject that has this same change
	// Spans compare the two sides. Where a side is missing, one span has all of the other.
	Spans []Span
}

// NewRow compares the two sides of a change, with about context shared characters
// around each difference.
func NewRow(change toollock.Change, context int) Row {
	row := Row{Change: change, Names: []string{change.Name}}
	isWhole := len(change.Path) == 0
	switch {
	case change.Old.Exists() && change.New.Exists():
		row.Spans = shorten(compareValues(change.Old, change.New), context)
	case change.New.Exists():
		row.Spans = []Span{{Added: spellOut(change.New, isWhole)}}
	case !isWhole || change.Kind == toollock.InstructionsChanged:
		row.Spans = []Span{{Removed: spellOut(change.Old, isWhole)}}
	}
	return row
}

// spellOut gives a whole definition a line for each member, with the description first.
func spellOut(value canon.Value, isWhole bool) string {
	if !isWhole || value.Kind() != canon.Object {
		return cmp.Or(value.Text(), compact(value))
	}
	var lines []string
	description := value.Get("description").Text()
	for name, member := range value.Members() {
		isShown := name == "description" && description != "" || name == "name" && !value.Get("uriTemplate").Exists()
		if !isShown {
			lines = append(lines, name+": "+compact(member))
		}
	}
	slices.Sort(lines)
	if description != "" {
		lines = slices.Insert(lines, 0, description)
	}
	return strings.Join(lines, "\n")
}

// Rows folds a change that several subjects share into one row, and puts the gravest
// first. Within a severity, whole new things come before changed fields.
func Rows(changes []toollock.Change, context int) (rows []Row) {
	position := map[string]int{}
	for _, change := range changes {
		row := NewRow(change, context)
		key := row.foldKey()
		i, seen := position[key]
		if !seen {
			position[key], rows = len(rows), append(rows, row)
			continue
		}
		if rows[i].Names = append(rows[i].Names, change.Name); !slices.Equal(rows[i].Spans, row.Spans) {
			rows[i].Spans = withoutContext(row.Spans)
		}
	}
	rank := func(row Row) int { return 2*slices.Index(severities, row.Kind.Severity()) + min(len(row.Path), 1) }
	slices.SortStableFunc(rows, func(a, b Row) int { return rank(a) - rank(b) })
	return rows
}

// selfContained is the length from which a changed passage can be judged by itself.
// A word such as "not" cannot, so it folds only where its context is the same too.
const selfContained = 30

func (r Row) foldKey() string {
	spans := r.Spans
	if !slices.ContainsFunc(spans, func(s Span) bool { return 0 < s.changed() && s.changed() < selfContained }) {
		spans = withoutContext(spans)
	}
	if len(r.Path) == 0 && r.New.Exists() {
		return fmt.Sprintf("%q %q %q", r.Subject, r.Clients, r.New.Raw()) // each new thing is read by itself
	}
	return fmt.Sprintf("%q %q %q %q %q", r.Category, r.Kind, r.Path, r.Clients, spans)
}

func withoutContext(spans []Span) (bare []Span) {
	for _, span := range spans {
		if span.Same != "" {
			span.Same = "…"
		}
		bare = append(bare, span)
	}
	return bare
}

// Place names the subjects of a row or a finding: "read", "prompt greet" or "3 tools".
func Place(category toollock.Category, names ...string) string {
	switch {
	case len(names) > 1:
		return counted(len(names), category)
	case category == toollock.Tools:
		return names[0]
	}
	return strings.TrimSpace(category.Noun() + " " + names[0])
}

// Summary counts changes by severity, and then their subjects by what became of them,
// as in "2 high, 1 low; new: 1 tool; changed: 2 tools".
func Summary(changes []toollock.Change) string {
	subjects, bySeverity := map[string][]toollock.Subject{}, map[toollock.Severity]int{}
	for _, change := range changes {
		bySeverity[change.Kind.Severity()]++
		subjects[fateOf(change)] = append(subjects[fateOf(change)], change.Subject)
	}
	var counts, fates []string
	for _, severity := range severities {
		if count := bySeverity[severity]; count > 0 {
			counts = append(counts, fmt.Sprint(count, " ", severity))
		}
	}
	for _, fate := range []string{"new", "changed", "gone", "denied"} {
		if len(subjects[fate]) > 0 {
			fates = append(fates, fate+": "+Count(subjects[fate]))
		}
	}
	return strings.Join(slices.Insert(fates, 0, strings.Join(counts, ", ")), "; ")
}

// Count counts each subject once, as in "2 tools, 1 prompt, instructions".
func Count(subjects []toollock.Subject) string {
	names := map[toollock.Category]map[string]bool{}
	for _, subject := range subjects {
		if names[subject.Category] == nil {
			names[subject.Category] = map[string]bool{}
		}
		names[subject.Category][subject.Name] = true
	}
	var counts []string
	for _, category := range []toollock.Category{toollock.Tools, toollock.Prompts, toollock.Templates} {
		if count := len(names[category]); count > 0 {
			counts = append(counts, counted(count, category))
		}
	}
	if names[toollock.Instructions] != nil {
		counts = append(counts, toollock.Instructions.Noun())
	}
	return cmp.Or(strings.Join(counts, ", "), counted(0, toollock.Tools))
}

func counted(count int, category toollock.Category) string {
	if count == 1 {
		return "1 " + category.Noun()
	}
	return fmt.Sprintf("%d %ss", count, category.Noun())
}

func fateOf(change toollock.Change) string {
	switch change.Kind {
	case toollock.ToolAdded, toollock.PromptAdded, toollock.TemplateAdded:
		return "new"
	case toollock.ToolRemoved, toollock.PromptRemoved, toollock.TemplateRemoved:
		return "gone"
	case toollock.ToolDenied:
		return "denied"
	}
	return "changed"
}
