package canon_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/kedge-acdp/kedge/canon"
)

// BenchmarkShapes times the shapes that can make a canonicaliser slower than linear,
// each at two sizes: the rates should be close.
func BenchmarkShapes(b *testing.B) {
	for _, shape := range []struct {
		name string
		text func(size int) string
	}{
		{"wide", func(size int) string { return string(wideObject(size)) }},
		{"deep", func(size int) string {
			depth := size / 1001
			return strings.Repeat(`{"z":0,"a":`, depth) + `"` + strings.Repeat("x", size) + `"` + strings.Repeat("}", depth)
		}},
		{"dense", func(size int) string { return "[ " + strings.Repeat("0,", size) + "0]" }},
		{"escapes", func(size int) string { return `"` + strings.Repeat(`\u00e9\n`, size) + `"` }},
	} {
		for _, size := range []int{100_000, 1_000_000} {
			b.Run(fmt.Sprint(shape.name, "/", size), func(b *testing.B) {
				text := []byte(shape.text(size))
				room := make([]byte, 0, len(text))
				b.SetBytes(int64(len(text)))
				b.ReportAllocs()
				for b.Loop() {
					if _, err := canon.AppendCanonical(room, text, canon.CesteralV1); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}

func BenchmarkMarshal(b *testing.B) {
	hash := "sha256:" + strings.Repeat("5a", 32)
	receipt := map[string]any{
		"ctx_id": "acdp://example.com/0d9c41a6-52f1-4a0b-9c55-7b1f3e6d2a84", "lineage_id": "lin:" + hash,
		"content_hash": hash, "key_fingerprint": hash, "created_at": "2026-03-01T09:00:00.250Z", "leaf_index": 4096,
		"signature": map[string]any{"algorithm": "ed25519", "value": strings.Repeat("A", 88)},
	}
	b.ReportAllocs()
	for b.Loop() {
		if _, err := canon.Marshal(receipt); err != nil {
			b.Fatal(err)
		}
	}
}
