package feed

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/registry/store"
)

const (
	defaultPage = 100
	// maxEntryBytes leaves room for the rest of a page within 1 MiB.
	maxEntryBytes = 1<<20 - 256
)

// Page answers GET /changes.
func (f *Feed) Page(ctx context.Context, reader string, q acdp.ChangeQuery) ([]byte, error) {
	if err := cmp.Or(f.Access.CheckReader(reader), checkFilter(q.ChangeFilter)); err != nil {
		return nil, err
	}
	from, head, err := f.span(ctx, q.Since)
	if err != nil {
		return nil, err
	}
	rows, end, err := f.scan(ctx, f.viewOf(reader, q.ChangeFilter), from, head, pageLimit(q.Limit))
	if err != nil {
		return nil, err
	}
	entries, taken, err := f.entriesOf(ctx, rows)
	if err != nil {
		return nil, err
	}
	if taken < len(rows) {
		end = rows[taken-1].Position
	}
	return f.pageOf(entries, end, end.Place < head.Place), nil
}

// Recent returns a page of the newest entries that the reader may see, newest first,
// out of the last ScanBudget. Its cursor is at the head.
func (f *Feed) Recent(ctx context.Context, reader string, limit int) ([]byte, error) {
	if err := f.Access.CheckReader(reader); err != nil {
		return nil, err
	}
	head, err := f.Store.FeedHead(ctx)
	if err != nil {
		return nil, err
	}
	from := store.Position{Place: max(0, head.Place-int64(f.ScanBudget))}
	rows, _, err := f.scan(ctx, f.viewOf(reader, acdp.ChangeFilter{}), from, head, f.ScanBudget)
	if err != nil {
		return nil, err
	}
	slices.Reverse(rows)
	entries, _, err := f.entriesOf(ctx, rows[:min(len(rows), pageLimit(limit))])
	return f.pageOf(entries, head, false), err
}

func pageLimit(asked int) int { return min(cmp.Or(max(asked, 0), defaultPage), MaxPage) }

func checkFilter(filter acdp.ChangeFilter) error {
	if filter.Len() > MaxFilterValues {
		return &acdp.Error{Code: acdp.SchemaViolation, Field: "filter", Message: fmt.Sprintf("a filter must have at most %d values in all", MaxFilterValues)}
	}
	return filter.Check()
}

// span returns where a page begins, and where the feed ends.
func (f *Feed) span(ctx context.Context, since string) (from, head store.Position, err error) {
	if since != "" && since != acdp.FeedHead {
		if from, err = f.positionOf(ctx, since); err != nil {
			return from, head, err
		}
	}
	if head, err = f.Store.FeedHead(ctx); since == acdp.FeedHead {
		from = head
	}
	return from, head, err
}

// A view is what one reader sees through one filter.
type view struct {
	access   Access
	reader   string
	filter   acdp.ChangeFilter
	isSigner func(agent string) bool // of the filter's IDs; looked up at the first revocation
}

func (f *Feed) viewOf(reader string, filter acdp.ChangeFilter) *view {
	return &view{access: f.Access, reader: reader, filter: filter}
}

func (v *view) shows(ctx context.Context, row store.FeedRow) (_ bool, err error) {
	kind := acdp.ChangeKind(row.Kind)
	switch {
	case kind == "":
		return false, nil
	case !row.Readers.Valid:
		return false, fmt.Errorf("%w: change %d has no record", errDamaged, row.Place)
	case kind == acdp.RevocationChange && v.isSigner == nil:
		if v.isSigner, err = v.access.SignersOf(ctx, v.reader, v.filter.IDs); err != nil {
			return false, err
		}
	}
	return v.filter.Selects(kind, acdp.ID(row.ID), acdp.LineageID(row.Lineage), row.Agent, v.isSigner) &&
		v.access.MayRead(v.reader, row.Readers.String), nil
}

// scan returns up to limit rows that a view shows, and the last position that it examined.
func (f *Feed) scan(ctx context.Context, v *view, from, head store.Position, limit int) (shown []store.FeedRow, end store.Position, err error) {
	const maxRead = 512 // rows, each of which may name a thousand readers
	last := min(head.Place, from.Place+int64(f.ScanBudget))
	end = from
	for size := min(limit, maxRead); end.Place < last; size = min(4*size, maxRead) {
		upTo := min(last, end.Place+int64(size))
		rows, err := f.Store.Changes(ctx, end.Place, upTo)
		if err != nil {
			return nil, end, err
		}
		if int64(len(rows)) != upTo-end.Place {
			return nil, end, fmt.Errorf("%w: it has a gap after change %d", errDamaged, end.Place)
		}
		for _, row := range rows {
			isShown, err := v.shows(ctx, row)
			if end = row.Position; isShown {
				shown = append(shown, row)
			}
			if err != nil || len(shown) == limit {
				return shown, end, err
			}
		}
	}
	return shown, end, nil
}

// entriesOf takes as many of the rows as fit a page, and at least one.
func (f *Feed) entriesOf(ctx context.Context, rows []store.FeedRow) (entries [][]byte, taken int, err error) {
	if len(rows) == 0 {
		return nil, 0, nil
	}
	places := make([]int64, len(rows))
	for i, row := range rows {
		places[i] = row.Place
	}
	evidence, err := f.Store.Evidence(ctx, places)
	if err != nil {
		return nil, 0, err
	}
	size := 0
	for i, row := range rows {
		if evidence[row.Place].Receipt == nil {
			continue // its record was withheld a moment ago
		}
		entry, err := entryOf(row, evidence[row.Place])
		if size += len(entry) + 1; err != nil || size > maxEntryBytes && entries != nil {
			return entries, i, err
		}
		entries = append(entries, entry)
	}
	return entries, len(rows), nil
}

func (f *Feed) pageOf(entries [][]byte, end store.Position, hasMore bool) []byte {
	return fmt.Appendf(nil, `{"changes":[%s],"has_more":%t,"next_cursor":"%s"}`, bytes.Join(entries, []byte{','}), hasMore, f.cursorAt(end))
}
