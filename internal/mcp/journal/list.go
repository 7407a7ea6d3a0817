package journal

import (
	"iter"
	"math"
	"slices"
	"strconv"

	"github.com/kedge-acdp/kedge/internal/format/trail"
)

// pageSize is how many calls are read at once. Between pages no transaction is open,
// so a slow reader costs the guards nothing.
const pageSize = 200

// List yields the calls that fit, newest first.
func (j *Journal) List(filter trail.Filter) iter.Seq2[Entry, error] {
	equal := [][2]string{{"definition", filter.Definition}, {"tool", filter.Tool}, {"version", filter.Version}, {"server", filter.Server}}
	outcome := [2]string{"outcome", string(filter.Outcome)}
	if filter.Outcome == trail.OK {
		equal = append(equal, outcome)
	} else {
		equal = slices.Insert(equal, 0, outcome)
	}
	// They are in the order of how few calls each is likely to leave. A + keeps SQLite
	// from the indexes of all but the first.
	conditions, values, prefix := "started_at >= ?3", []any{filter.Since.UnixMilli()}, ""
	for _, pair := range equal {
		if pair[1] != "" {
			conditions, values, prefix = conditions+" AND "+prefix+pair[0]+" = "+parameter(3+len(values)), append(values, pair[1]), "+"
		}
	}
	until := int64(math.MaxInt64)
	if !filter.Until.IsZero() {
		until = filter.Until.UnixMilli()
	}
	return j.list(conditions, values, until)
}

// WithResult yields the calls with a ResultDigest, newest first.
func (j *Journal) WithResult(digest string) iter.Seq2[Entry, error] {
	return j.list("result_digest != '' AND result_digest = ?3", []any{digest}, math.MaxInt64)
}

func (j *Journal) list(conditions string, values []any, until int64) iter.Seq2[Entry, error] {
	return func(yield func(Entry, error) bool) {
		for before := []any{until, ""}; ; {
			page, err := readEntries(j.db.Query(listQuery(conditions), append(before, values...)...))
			if err != nil {
				yield(Entry{}, j.named(err))
				return
			}
			for _, entry := range page {
				if !yield(entry, nil) {
					return
				}
			}
			if len(page) < pageSize {
				return
			}
			last := page[pageSize-1]
			before = []any{milliseconds(last.StartedAt), last.ID}
		}
	}
}

func listQuery(conditions string) string {
	where := " WHERE (started_at, id) < (?1, ?2) AND " + conditions
	return fromPending + where + " UNION ALL " + fromPublished + where + " ORDER BY started_at DESC, id DESC LIMIT " + strconv.Itoa(pageSize)
}

func parameter(number int) string { return "?" + strconv.Itoa(number) }
