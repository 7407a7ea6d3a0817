package explorer

import (
	"slices"
	"strings"

	"github.com/kedge-acdp/kedge/internal/mcp/review"
	"github.com/kedge-acdp/kedge/toollock"
)

const (
	// maxChangeRows keeps a page in proportion to its records: a row's markup is a
	// hundred times as long as the shortest change.
	maxChangeRows = 1000
	// diffContext is how many unchanged characters stand on each side of a change.
	diffContext = 160
)

// changesView is what differs from the release before.
type changesView struct {
	Count   int
	Summary string
	Rows    []changeRow
	LeftOut int // rows, of the least severity
}

type changeRow struct{ review.Row }

func (r changeRow) Place() string { return review.Place(r.Category, r.Names...) }

// FoldedNames names the subjects that Place only counts.
func (r changeRow) FoldedNames() string {
	if len(r.Names) == 1 {
		return ""
	}
	return strings.Join(r.Names, ", ")
}

func (r changeRow) OnlyFor() toollock.Client { return onlyOne(r.Clients) }

func (r changeRow) HasOld() bool {
	return slices.ContainsFunc(r.Spans, func(s review.Span) bool { return s.Same != "" || s.Removed != "" })
}

func (r changeRow) HasNew() bool {
	return slices.ContainsFunc(r.Spans, func(s review.Span) bool { return s.Same != "" || s.Added != "" })
}

func (a *attestationView) compare(previous, current *toollock.Entry) {
	changes := toollock.Diff(previous, current)
	rows := review.Rows(changes, diffContext)
	a.Changes = changesView{Count: len(changes), Summary: review.Summary(changes), LeftOut: max(len(rows)-maxChangeRows, 0)}
	for _, row := range rows[:len(rows)-a.Changes.LeftOut] {
		a.Changes.Rows = append(a.Changes.Rows, changeRow{row})
	}
}
