package registry

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/format/bulk"
)

// A derivedCursor is a place in the searches for the children of several records.
type derivedCursor struct {
	parent int    // its index in the request
	search string // the cursor of its search
}

func (c derivedCursor) String() string { return fmt.Sprintf("%d.%s", c.parent, c.search) }

func parseDerivedCursor(text string, parents int) (derivedCursor, error) {
	if text == "" {
		return derivedCursor{}, nil
	}
	number, search, _ := strings.Cut(text, ".")
	parent, err := strconv.Atoi(number)
	if err != nil || parent < 0 || parent >= parents {
		return derivedCursor{}, acdp.Errorf(acdp.InvalidCursor, "the cursor is not one of this request's")
	}
	return derivedCursor{parent, search}, nil
}

// BulkDerived is BulkSearch for the records, in any status, that derive directly from
// any of the request's. It is one Search after another, so it shows what they would.
func (r *Registry) BulkDerived(ctx context.Context, caller Caller, request bulk.Request, cursor string) (*bulk.Answer, error) {
	if err := r.checkReader(caller.Reader); err != nil {
		return nil, err
	}
	parents := request.IDs
	at, err := parseDerivedCursor(cursor, len(parents))
	if err != nil {
		return nil, err
	}
	read := r.newBulkRead(caller, request)
	const maxSearches = bulk.MaxItems
	for searches, size := 0, 0; at.parent < len(parents); searches++ {
		if searches == maxSearches || len(read.Listed) == bulk.MaxItems || size >= maxBulkBytes || !read.charge() {
			read.Next = at.String()
			break
		}
		page, err := r.Search(ctx, caller.Reader, Query{DerivedFrom: parents[at.parent], Status: AnyStatus, Limit: bulk.MaxItems - len(read.Listed), Cursor: at.search})
		if err != nil {
			return nil, err
		}
		for _, match := range page.Matches {
			if size += len(match.Body().Raw()); !slices.Contains(read.Listed, match.ID()) {
				read.Listed = append(read.Listed, clone(match.ID()))
			}
		}
		if at.search = page.Next; page.Next == "" {
			at.parent++
		}
	}
	if err := read.addRecords(ctx, read.Listed); err != nil {
		return nil, err
	}
	return read.finish(ctx)
}
