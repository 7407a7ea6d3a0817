package store

import (
	"regexp"
	"strings"
	"testing"
)

// A scan or a sort would make a read slower as the store grows, and no other test would notice.
func TestSQLiteReadsWalkAnIndex(t *testing.T) {
	s, err := Open(t.Context(), Location{Dir: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	defer s.Close()
	// FTS5 names the constraints that it takes: a match, and an upper bound on the rowid.
	bounded := regexp.MustCompile(`^SCAN (registry|signing_keys|sample|json_each|CONSTANT ROW|postings VIRTUAL TABLE INDEX \d+:M\d<)`)
	for _, q := range readQueries {
		rows, err := s.pool.db.Query("EXPLAIN QUERY PLAN "+s.dialect.expand(q), "[]", 1, 1)
		if err != nil {
			t.Fatal(err)
		}
		for rows.Next() {
			var step string
			if err := rows.Scan(new(any), new(any), new(any), &step); err != nil {
				t.Fatal(err)
			}
			if strings.HasPrefix(step, "SCAN") && !bounded.MatchString(step) || strings.Contains(step, "TEMP B-TREE") {
				t.Errorf("%s: %s", q, step)
			}
		}
		if err := rows.Err(); err != nil {
			t.Fatal(err)
		}
	}
}
