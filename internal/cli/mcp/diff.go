package mcp

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/internal/terminal"
	"github.com/kedge-acdp/kedge/toollock"
)

// diffContext is how many characters are shown around the change in a long line.
const diffContext = 40

// diffLines returns a change as lines that start with "- " or "+ ", safe for a
// terminal. Only what is the same on both sides is ever left out.
func diffLines(change toollock.Change) []string {
	if change.Kind == toollock.ToolRemoved {
		return nil
	}
	asText := isTextOrMissing(change.Old) && isTextOrMissing(change.New)
	before, after := shownLines(change.Old, asText), shownLines(change.New, asText)
	if change.Kind == toollock.ToolAdded {
		after = memberLines(change.New)
	}
	removed, added := linesOnlyIn(before, after), linesOnlyIn(after, before)
	if len(removed)+len(added) == 0 {
		removed, added = before, after // the same lines in another order
	}
	if len(removed) == 1 && len(added) == 1 {
		removed[0], added[0] = trimCommonEnds(removed[0], added[0])
	}
	// A no-break space or a separate accent would leave two lines that look the same.
	if norm.NFKC.String(strings.Join(removed, "\n")) == norm.NFKC.String(strings.Join(added, "\n")) {
		removed, added = spellBeyondASCII(removed), spellBeyondASCII(added)
	}
	return append(markLines("- ", removed), markLines("+ ", added)...)
}

func isTextOrMissing(value canon.Value) bool { return !value.Exists() || value.Text() != "" }

func shownLines(value canon.Value, asText bool) []string {
	switch {
	case !value.Exists():
		return nil
	case asText:
		return strings.Split(value.Text(), "\n")
	}
	return []string{compactText(value)}
}

func memberLines(object canon.Value) (lines []string) {
	for name, value := range object.Members() {
		if name != "name" {
			lines = append(lines, name+": "+compactText(value))
		}
	}
	slices.Sort(lines)
	return lines
}

func compactText(value canon.Value) string {
	text, _ := value.Append(nil, canon.RFC8785) // every value of a lock entry has this form
	return string(text)
}

func linesOnlyIn(lines, others []string) (only []string) {
	unmatched := map[string]int{}
	for _, line := range others {
		unmatched[line]++
	}
	for _, line := range lines {
		if unmatched[line]--; unmatched[line] < 0 {
			only = append(only, line)
		}
	}
	return only
}

func trimCommonEnds(before, after string) (string, string) {
	a, b := []rune(before), []rune(after)
	shorter, head, tail := min(len(a), len(b)), 0, 0
	for head < shorter && a[head] == b[head] {
		head++
	}
	for tail < shorter-head && a[len(a)-1-tail] == b[len(b)-1-tail] {
		tail++
	}
	trim := func(line []rune) string {
		opening, closing := "", ""
		if tail > 2*diffContext {
			line, closing = line[:len(line)-tail+diffContext], "…"
		}
		if head > 2*diffContext {
			line, opening = line[head-diffContext:], "…"
		}
		return opening + string(line) + closing
	}
	return trim(a), trim(b)
}

func spellBeyondASCII(lines []string) (spelled []string) {
	for _, line := range lines {
		var text strings.Builder
		for _, r := range line {
			if r < utf8.RuneSelf {
				text.WriteRune(r)
			} else {
				fmt.Fprintf(&text, `\u{%X}`, r)
			}
		}
		spelled = append(spelled, text.String())
	}
	return spelled
}

// markLines also spells out the spaces at the end of a line.
func markLines(mark string, lines []string) []string {
	marked := make([]string, len(lines))
	for i, line := range lines {
		trimmed := strings.TrimRight(line, " ")
		marked[i] = mark + terminal.Safe(trimmed) + strings.Repeat(`\u{20}`, len(line)-len(trimmed))
	}
	return marked
}
