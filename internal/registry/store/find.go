package store

import (
	"context"
	"database/sql"
	"math"
)

// Newest is the value of [Query.Below] that starts at the newest record.
const Newest = math.MaxInt64

// A Query asks for the newest rows that have all of some terms.
//
// The database only lists the records of one term, the rarest. The other terms
// are checked here, against each row's own set. Neither database can be told
// to give up half-way through an intersection, and this way the work is bounded
// and the answer is the same on both.
type Query struct {
	Terms  []Term                 // at least one; put those that are likely to be rare first
	Below  int64                  // only rows with a lower Seq
	Keep   func(*Row, Terms) bool // a further filter; nil keeps all
	Limit  int                    // how many rows to find
	Budget int                    // about how many rows to examine
}

// Found is the answer to a Query.
type Found struct {
	Rows []Row // newest first
	// Below is where to go on: every match from it upwards has been seen. It is 0 at the end.
	Below int64
}

const (
	selectPosted  query = `SELECT ` + rowColumns + `, terms FROM {posted records}`
	selectDensity query = `SELECT count(*), coalesce(min(seq), 0) FROM ({postings}) AS sample`

	densitySample  = 32   // postings read to judge how rare a term is
	maxTermsProbed = 32   // terms considered for the role of the rarest
	termBytesAsRow = 1024 // a row with many terms costs more of the budget
)

// Find answers a query.
func (s *Store) Find(ctx context.Context, q Query) (Found, error) {
	driver, err := s.rarest(ctx, q.Terms, q.Below)
	if err != nil {
		return Found{}, err
	}
	found := Found{Below: q.Below}
	// PostgreSQL sends every row that was asked for, so ask for few at first.
	for chunk := q.Limit; found.Below > 0 && len(found.Rows) < q.Limit && q.Budget > 0; chunk *= 4 {
		if err := s.scan(ctx, &q, driver, min(chunk, q.Budget), &found); err != nil {
			return Found{}, err
		}
	}
	return found, nil
}

// scan examines up to chunk more records of the driving term, at the expense of q's budget.
func (s *Store) scan(ctx context.Context, q *Query, driver Term, chunk int, found *Found) error {
	var row Row
	var terms sql.RawBytes
	seen := 0
	for _, err := range s.rows(ctx, selectPosted, []any{s.dialect.term(driver), found.Below, chunk}, row.targets(&terms)...) {
		if err != nil {
			return err
		}
		seen++
		found.Below = row.Seq
		q.Budget -= 1 + len(terms)/termBytesAsRow
		if Terms(terms).hasAll(q.Terms) && (q.Keep == nil || q.Keep(&row, Terms(terms))) {
			found.Rows = append(found.Rows, row)
		}
		if len(found.Rows) == q.Limit || q.Budget <= 0 {
			return nil
		}
	}
	if seen < chunk {
		found.Below = 0
	}
	return nil
}

// rarest returns the term whose next few records reach furthest back.
func (s *Store) rarest(ctx context.Context, terms []Term, below int64) (Term, error) {
	best, furthest := terms[0], below
	if len(terms) == 1 {
		return best, nil
	}
	for _, term := range terms[:min(len(terms), maxTermsProbed)] {
		var count, reach int64
		if err := s.one(ctx, selectDensity, []any{s.dialect.term(term), below, densitySample}, &count, &reach); err != nil {
			return 0, err
		}
		if count < densitySample {
			return term, nil
		}
		if reach < furthest {
			best, furthest = term, reach
		}
	}
	return best, nil
}

// All returns every row that has a term, newest first, as of one moment.
func (s *Store) All(ctx context.Context, term Term) ([]Row, error) {
	found, err := s.Find(ctx, Query{Terms: []Term{term}, Below: Newest, Limit: math.MaxInt32, Budget: math.MaxInt})
	return found.Rows, err
}
