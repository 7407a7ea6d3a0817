package explorer

import (
	"bytes"
	"cmp"
	"slices"
	"unicode"

	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/toollock"
)

const (
	maxChanges = 100
	// diffContext is how many unchanged characters stand on each side of a change.
	diffContext = 160
)

type changeView struct {
	Kind        toollock.Kind
	Tool, Field string
	OnlyFor     toollock.Client
	Old, New    *excerpt
}

// An excerpt is one side of a change: what differs, between what does not.
type excerpt struct{ Before, Changed, After string }

var severities = []toollock.Severity{toollock.High, toollock.Medium, toollock.Low}

// compare puts the gravest changes first, so that slight ones cannot crowd them out.
func (a *attestationView) compare(previous, current *toollock.Entry) {
	changes := toollock.Diff(previous, current)
	slices.SortStableFunc(changes, func(x, y toollock.Change) int {
		return cmp.Compare(slices.Index(severities, x.Kind.Severity()), slices.Index(severities, y.Kind.Severity()))
	})
	a.ChangeCount = len(changes)
	for _, change := range changes[:min(len(changes), maxChanges)] {
		view := changeView{
			Kind: change.Kind, Tool: clip(change.Tool, maxShortText), Field: clip(change.Field(), maxShortText), OnlyFor: onlyOne(change.Clients),
		}
		if change.Kind != toollock.ToolRemoved {
			view.Old, view.New = excerpts(change.Old, change.New)
		}
		a.Changes = append(a.Changes, view)
	}
}

// excerpts returns nil for a side that is missing.
func excerpts(oldValue, newValue canon.Value) (before, after *excerpt) {
	switch {
	case !oldValue.Exists():
		return nil, &excerpt{Changed: indented(newValue, maxLongText/2)}
	case !newValue.Exists():
		return &excerpt{Changed: indented(oldValue, maxLongText/2)}, nil
	}
	a, b := []rune(oldValue.Text()), []rune(newValue.Text())
	if len(a) == 0 || len(b) == 0 {
		a, b = bytes.Runes(oldValue.Raw()), bytes.Runes(newValue.Raw())
	}
	head, tail := commonEnds(a, b)
	return excerptOf(a, head, len(a)-tail), excerptOf(b, head, len(b)-tail)
}

func excerptOf(text []rune, start, end int) *excerpt {
	from, to := max(start-diffContext, 0), min(end+diffContext, len(text))
	e := &excerpt{string(text[from:start]), clip(string(text[start:end]), maxLongText/2), string(text[end:to])}
	if from > 0 {
		e.Before = "…" + e.Before
	}
	if to < len(text) {
		e.After += "…"
	}
	return e
}

// commonEnds returns how much two texts share at each end, in whole words.
func commonEnds(a, b []rune) (head, tail int) {
	shorter := min(len(a), len(b))
	for i := 1; i <= shorter && a[i-1] == b[i-1]; i++ {
		if !splitsWord(a, i) && !splitsWord(b, i) {
			head = i
		}
	}
	for i := 1; i <= shorter-head && a[len(a)-i] == b[len(b)-i]; i++ {
		if !splitsWord(a, len(a)-i) && !splitsWord(b, len(b)-i) {
			tail = i
		}
	}
	return head, tail
}

func splitsWord(text []rune, at int) bool {
	isInWord := func(r rune) bool { return unicode.In(r, unicode.Latin, unicode.Digit) }
	return 0 < at && at < len(text) && isInWord(text[at-1]) && isInWord(text[at])
}
