package store

import (
	"cmp"
	"context"
	"slices"
)

const (
	// markChanged is part of each update that gives the record $1 an event or a successor, or withholds it.
	markChanged = `changed_content = (SELECT content_hash FROM bodies WHERE seq = $1)`

	selectCopies query = `SELECT ` + rowColumns + ` FROM records JOIN (
			SELECT seq FROM bodies WHERE substr(content_hash, 8, 16) = substr($1, 8, 16) AND content_hash = $1 AND seq >= $2
			ORDER BY seq LIMIT $3
		) AS sample USING (seq)`
	selectChangedCopies query = `SELECT ` + rowColumns + ` FROM records WHERE changed_content = $1 AND seq >= $2 ORDER BY seq LIMIT $3`
	selectWithdrawn     query = `SELECT changed_content, withheld FROM records
		WHERE changed_content {in texts} AND (retracted OR superseded OR withheld)`
)

// Copies returns up to limit rows that have a content hash, oldest first, from a
// Seq on. With onlyChanged it returns those that have an event or a successor.
func (r reader) Copies(ctx context.Context, contentHash string, onlyChanged bool, from int64, limit int) ([]Row, error) {
	q := selectCopies
	if onlyChanged {
		q = selectChangedCopies
	}
	var row Row
	rows, err := collect(ctx, r, q, []any{contentHash, from, limit}, &row, row.targets()...)
	slices.SortFunc(rows, func(a, b Row) int { return cmp.Compare(a.Seq, b.Seq) })
	return rows, err
}

// Withdrawn returns those of some content hashes that have a retracted, superseded or
// withheld copy, and for each whether it is withheld.
func (r reader) Withdrawn(ctx context.Context, contentHashes []string) (map[string]bool, error) {
	var hash string
	var withheld bool
	found := map[string]bool{}
	for _, err := range r.rows(ctx, selectWithdrawn, []any{r.dialect.texts(contentHashes)}, &hash, &withheld) {
		if err != nil {
			return nil, err
		}
		found[hash] = found[hash] || withheld
	}
	return found, nil
}
