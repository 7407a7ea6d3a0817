//go:build !race

// The race detector makes sync.Pool drop items, so allocations are not counted under it.

package canon_test

import (
	"testing"

	"github.com/kedge-acdp/kedge/canon"
)

func TestAllocations(t *testing.T) {
	text := []byte(`{"title": "two\nlines", "size": 1.50, "tags": ["é", "\u00e9"], "10": {"b": 1, "a": 2}}`)
	v, room := parse(t, string(text)), make([]byte, 0, len(text))
	receipt := map[string]any{"id": "r1", "index": 4096, "tags": []string{"a"}, "body": v}
	for _, test := range []struct {
		name  string
		limit float64
		run   func()
	}{
		{"AppendCanonical", 0, func() { _, _ = canon.AppendCanonical(room, text, canon.CesteralV1) }},
		{"Sum", 0, func() { _, _ = v.Sum(canon.RFC8785, func(name string) bool { return name != "size" }) }},
		{"Text", 0, func() { _ = v.Get("tags").Index(0).Text() }},
		{"CheckExact", 0, func() { _ = v.CheckExact() }},
		{"Parse", 2, func() { _, _ = canon.Parse(text) }},
		{"Marshal", 1, func() { _, _ = canon.Marshal(receipt) }},
	} {
		if got := testing.AllocsPerRun(100, test.run); got > test.limit {
			t.Errorf("%s allocates %v times, want at most %v", test.name, got, test.limit)
		}
	}
}
