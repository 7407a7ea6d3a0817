package store

import (
	"context"
	"database/sql"
	"errors"
	"math/rand/v2"
)

// NoEvent is the Ordinal of a Change whose evidence is a record's own receipt.
const NoEvent = -1

// A Change is what the feed keeps of an entry. Its evidence stays with its record.
type Change struct {
	Kind               string // empty for a blank, which a withheld record has left
	Seq, Ordinal       int64
	ID, Lineage, Agent string
}

// A Position is a place in the feed. Its zero value is before the first change. No other
// history of the database has the same Mark at that Place.
type Position struct{ Place, Mark int64 }

// A FeedRow is a Change in the feed.
type FeedRow struct {
	Position
	Change
	Readers sql.NullString // of its record, as in Record; null without one
}

// Evidence is what a change's record holds for it. All is nil for a blank.
type Evidence struct{ Receipt, Event, EventReceipt []byte }

var changesTable = table{"changes", []string{"place", "mark", "kind", "seq", "ordinal", "ctx_id", "lineage_id", "agent_id"}}

const (
	selectFeedHead query = `SELECT place, mark FROM changes WHERE place = (SELECT max(place) FROM changes)`
	selectMark     query = `SELECT mark FROM changes WHERE place = $1`
	selectChanges  query = `SELECT place, mark, kind, changes.seq, ordinal, ctx_id, lineage_id, agent_id, readers
		FROM changes LEFT JOIN bodies ON bodies.seq = changes.seq WHERE place > $1 AND place <= $2 ORDER BY place`
	selectEvidence query = `SELECT place, bodies.receipt, event, events.receipt FROM changes
		LEFT JOIN bodies ON bodies.seq = changes.seq
		LEFT JOIN events ON events.seq = changes.seq AND events.ordinal = changes.ordinal WHERE place {in numbers}`
	selectIndexed       query = `SELECT readers, terms FROM records JOIN bodies USING (seq) WHERE id = $1`
	selectChangesListed query = `SELECT changes_listed FROM registry`

	updateChangesListed query = `UPDATE registry SET changes_listed = TRUE`
	updateMarks         query = `UPDATE changes SET mark = mark + 1`
	blankChanges        query = `UPDATE changes SET kind = '', seq = -1, ordinal = -1, ctx_id = '', lineage_id = '', agent_id = '' WHERE seq = $1`
)

// FeedHead returns the position of the newest change.
func (r reader) FeedHead(ctx context.Context) (head Position, err error) {
	if err = r.one(ctx, selectFeedHead, nil, &head.Place, &head.Mark); errors.Is(err, ErrNotFound) {
		err = nil
	}
	return head, err
}

// HasPosition reports whether a position is one of this feed's.
func (r reader) HasPosition(ctx context.Context, at Position) (bool, error) {
	var mark int64
	err := r.one(ctx, selectMark, []any{at.Place}, &mark)
	if errors.Is(err, ErrNotFound) {
		return at == Position{}, nil
	}
	return mark == at.Mark, err
}

// Changes returns the rows after one place and up to another, oldest first.
func (r reader) Changes(ctx context.Context, after, upTo int64) ([]FeedRow, error) {
	var c FeedRow
	return collect(ctx, r, selectChanges, []any{after, upTo}, &c, &c.Place, &c.Mark, &c.Kind, &c.Seq, &c.Ordinal, &c.ID, &c.Lineage, &c.Agent, &c.Readers)
}

// Evidence returns the evidence of changes, by their places.
func (r reader) Evidence(ctx context.Context, places []int64) (map[int64]Evidence, error) {
	var place int64
	var e Evidence
	found := make(map[int64]Evidence, len(places))
	for _, err := range r.rows(ctx, selectEvidence, []any{r.dialect.numbers(places)}, &place, &e.Receipt, &e.Event, &e.EventReceipt) {
		if err != nil {
			return nil, err
		}
		found[place] = e
	}
	return found, nil
}

// Indexed returns who may read a record and what it is found by, or ErrNotFound. It reads no body.
func (r reader) Indexed(ctx context.Context, id []byte) (readers string, terms Terms, err error) {
	err = r.one(ctx, selectIndexed, []any{id}, &readers, (*[]byte)(&terms))
	return readers, terms, err
}

// AppendChanges adds changes to the feed.
func (tx *Tx) AppendChanges(ctx context.Context, changes []Change) error {
	if len(changes) == 0 {
		return nil
	}
	head, err := tx.FeedHead(ctx)
	if err != nil {
		return err
	}
	rows := make([][]any, len(changes))
	for i, c := range changes {
		mark := rand.Int64() >> 1 // which leaves room for ExpirePositions
		rows[i] = []any{head.Place + 1 + int64(i), mark, c.Kind, c.Seq, c.Ordinal, c.ID, c.Lineage, c.Agent}
	}
	return tx.dialect.insert(ctx, tx, changesTable, rows)
}

// ExpirePositions makes every position that was given out one of another history.
func (tx *Tx) ExpirePositions(ctx context.Context) error {
	_, err := tx.exec(ctx, updateMarks)
	return err
}

// ChangesListed reports whether the feed has the changes among the records. It has not
// in a store that was just upgraded or restored.
func (r reader) ChangesListed(ctx context.Context) (listed bool, err error) {
	err = r.one(ctx, selectChangesListed, nil, &listed)
	return listed, err
}

// SetChangesListed sets the mark that ChangesListed reports.
func (tx *Tx) SetChangesListed(ctx context.Context) error {
	_, err := tx.exec(ctx, updateChangesListed)
	return err
}

// A FeedReader reads the feed of a Store or of a Snapshot.
type FeedReader interface {
	ChangesListed(ctx context.Context) (bool, error)
	FeedHead(ctx context.Context) (Position, error)
	Changes(ctx context.Context, after, upTo int64) ([]FeedRow, error)
	Subscriptions(ctx context.Context) ([]Subscription, error)
}

// Feed returns the feed as of the snapshot.
func (s *Snapshot) Feed() FeedReader { return s.reader }
