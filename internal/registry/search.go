package registry

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/internal/registry/store"
)

const (
	cursorLifetime = time.Hour
	searchCursors  = ""
	// maxSummaryBytes leaves room for the rest of a page within 64,000 bytes.
	maxSummaryBytes = 63_500
	// maxBodyBytesPerPage bounds the work of a page whose records are large.
	maxBodyBytesPerPage = 4 << 20
)

// A Page is part of a listing.
type Page struct {
	Matches []Match
	// Next is the cursor of the next page, or "" at the end. A page may be short,
	// even empty, and not be the last.
	Next string

	isWhole   bool
	examined  int // how many rows it has taken or passed over
	summaries [][]byte
}

// A Match is a record that fits a query. It was verified when it was stored.
type Match struct {
	*acdp.Unverified
	Status acdp.Status
}

// Search returns one page of the records that match and that the reader may find.
// Records published after the first page do not appear in later ones.
func (r *Registry) Search(ctx context.Context, reader string, q Query) (*Page, error) {
	if err := cmp.Or(r.checkReader(reader), q.check()); err != nil {
		return nil, err
	}
	now := r.now()
	below, err := r.openCursor(searchCursors, q.Cursor, store.Newest, now)
	if err != nil {
		return nil, err
	}
	limit := pageLimit(q.Limit)
	rows := limit
	if q.scansBodies() {
		rows = maxScannedBodies
	}
	// One row more than the page holds tells whether there is another page.
	found, err := r.find(ctx, reader, &q, store.Query{
		Below: below, Limit: rows + 1, Budget: r.scanBudget,
		Keep: func(row *store.Row, _ store.Terms) bool { return q.keeps(row, now) },
	})
	if err != nil {
		return nil, err
	}
	page, err := r.fillPage(ctx, found.Rows[:min(len(found.Rows), rows)], q.textFilter(), limit, now)
	if err != nil {
		return nil, err
	}
	if page.examined < len(found.Rows) {
		found.Below = found.Rows[page.examined].Seq + 1
	}
	if found.Below > 0 {
		page.Next = r.sealCursor(searchCursors, found.Below, now)
	}
	page.isWhole = q.Cursor == "" && page.Next == ""
	return page, nil
}

func pageLimit(asked int) int { return min(cmp.Or(asked, defaultMatches), maxMatches) }

func (r *Registry) sealCursor(listing string, position int64, now time.Time) string {
	return ticket{position, now.Add(cursorLifetime).Unix()}.seal(r.secrets.cursors, listing)
}

// openCursor returns a position only: who may see what is decided anew on each page.
func (r *Registry) openCursor(listing, cursor string, start int64, now time.Time) (int64, error) {
	if cursor == "" {
		return start, nil
	}
	t, ok := openTicket(r.secrets.cursors, listing, cursor)
	if !ok {
		return 0, acdp.Errorf(acdp.InvalidCursor, "the cursor is not one of this registry's")
	}
	if now.Unix() > t.ExpiresAt {
		return 0, acdp.Errorf(acdp.CursorExpired, "the cursor has expired: start again from the first page")
	}
	return t.Position, nil
}

// fillPage takes as many of the rows as fit.
func (r *Registry) fillPage(ctx context.Context, rows []store.Row, matches func(*acdp.Unverified) bool, limit int, now time.Time) (*Page, error) {
	records, err := r.loadRows(ctx, rows, maxBodyBytesPerPage)
	if err != nil {
		return nil, err
	}
	return pageOf(records, matches, limit, now)
}

// pageOf takes as many of the records as fit, up to limit. A nil matches accepts all.
func pageOf(records []store.Record, matches func(*acdp.Unverified) bool, limit int, now time.Time) (*Page, error) {
	page, size := &Page{}, 0
	for _, stored := range records {
		body, err := parseStored(stored.Body)
		if err != nil {
			return nil, err
		}
		// A record may have been withheld since it was found.
		if stored.Withheld || matches != nil && !matches(body) {
			page.examined++
			continue
		}
		match := Match{body, statusOf(&stored.Row, now)}
		summary := match.summary()
		if size += len(summary) + 1; size > maxSummaryBytes || len(page.Matches) == limit {
			break
		}
		page.examined++
		page.Matches, page.summaries = append(page.Matches, match), append(page.summaries, summary)
	}
	return page, nil
}

var summaryMembers = []string{"agent_id", "created_at", "ctx_id", "domain", "lineage_id", "summary", "title", "type", "visibility"}

// summary returns the match_summary of RFC-ACDP-0005 §2.2.
func (m Match) summary() []byte {
	text := canon.AppendString([]byte(`{"status":`), string(m.Status))
	for name, value := range m.Body().Members() {
		if slices.Contains(summaryMembers, name) {
			text = append(canon.AppendString(append(text, ','), name), ':')
			text = append(text, value.Raw()...)
		}
	}
	return append(text, '}')
}

// JSON returns the search response. It has a count only where that costs
// nothing: when the page is the whole result.
func (p *Page) JSON() []byte {
	text := slices.Concat([]byte(`{"matches":[`), bytes.Join(p.summaries, []byte{','}), []byte{']'})
	if p.Next != "" {
		text = canon.AppendString(append(text, `,"next_cursor":`...), p.Next)
	}
	if p.isWhole {
		text = strconv.AppendInt(append(text, `,"total_estimate":`...), int64(len(p.Matches)), 10)
	}
	return append(text, '}')
}
