package registry

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/registry/store"
)

// A CopyQuery asks for the records that have one content hash. Anyone who holds a
// signed request can publish it again, and each such copy has a status of its own.
type CopyQuery struct {
	ContentHash string
	// Changed leaves out the copies that have neither an event nor a successor.
	Changed bool
	Limit   int // by default 20, and at most 100
	Cursor  string
}

// copyCursors keeps the cursors of this listing apart from those of a search, which run the other way.
const copyCursors = "copies"

// Copies returns one page of the copies that the reader may retrieve, in any
// status, oldest first. For withheld content it returns the refusal that Get would.
func (r *Registry) Copies(ctx context.Context, reader string, q CopyQuery) (*Page, error) {
	if err := cmp.Or(r.checkReader(reader), q.check()); err != nil {
		return nil, err
	}
	now := r.now()
	from, err := r.openCursor(copyCursors, q.Cursor, 0, now)
	if err != nil {
		return nil, err
	}
	limit := pageLimit(q.Limit)
	rows, err := r.store.Copies(ctx, q.ContentHash, q.Changed, from, limit+1)
	if err != nil {
		return nil, err
	}
	page, err := r.fillCopies(ctx, reader, rows[:min(len(rows), limit)], now)
	if err != nil {
		return nil, err
	}
	if shown := len(page.Matches); shown > 0 && shown < len(rows) {
		page.Next = r.sealCursor(copyCursors, rows[shown].Seq, now)
	}
	page.isWhole = q.Cursor == "" && page.Next == ""
	return page, nil
}

func (q *CopyQuery) check() error {
	switch {
	case !acdp.IsHash(q.ContentHash):
		return malformed("content_hash must be sha256: and 64 lower-case hex digits")
	case q.Limit < 0:
		return malformed("limit must be at least 1")
	}
	return nil
}

// fillCopies takes as many of the rows as fit. Copies have the same readers and
// the same size, so the first speaks for all.
func (r *Registry) fillCopies(ctx context.Context, reader string, rows []store.Row, now time.Time) (*Page, error) {
	first, err := r.loadRows(ctx, rows[:min(len(rows), 1)], math.MaxInt)
	if err != nil || len(first) == 0 || !r.mayRead(reader, &first[0]) {
		return &Page{}, err
	}
	if err := refuseWithheld(&first[0]); err != nil {
		return nil, err
	}
	fitting := min(len(rows), 1+maxBodyBytesPerPage/len(first[0].Body))
	others, err := r.loadRows(ctx, rows[1:fitting], math.MaxInt)
	if err != nil {
		return nil, err
	}
	slices.Reverse(others)
	if len(others) > 0 && others[0].Withheld { // since the first was read
		return nil, refuseWithheld(&others[0])
	}
	return pageOf(append(first, others...), nil, maxMatches, now)
}
