package registry

import (
	"context"
	"hash/maphash"

	"github.com/kedge-acdp/kedge/internal/registry/store"
)

const postingRanges = 1 << 16

// postingSums is a fingerprint of a set of postings that does not depend on their
// order. The index lists them by term and the log by record, and this way the two
// are compared without sorting either. Each range of the log has its own sum, to
// say where they differ.
type postingSums struct {
	seed         maphash.Seed
	size, stride int64
	sums         []uint64
	// lowest and highest are the extremes of the records that were posted.
	lowest, highest int64
}

func newPostingSums(size int64) *postingSums {
	return (&postingSums{seed: maphash.MakeSeed(), size: size, stride: max(size, 0)/postingRanges + 1}).blank()
}

// blank returns empty sums that can be compared with p.
func (p *postingSums) blank() *postingSums {
	return &postingSums{seed: p.seed, size: p.size, stride: p.stride, sums: make([]uint64, postingRanges), highest: -1}
}

func (p *postingSums) add(term store.Term, seq int64) {
	p.lowest, p.highest = min(p.lowest, seq), max(p.highest, seq)
	if seq >= 0 && seq < p.size {
		p.sums[seq/p.stride] += maphash.Comparable(p.seed, [2]uint64{uint64(term), uint64(seq)})
	}
}

func (c *checker) checkIndex(ctx context.Context, wanted, posted *postingSums) error {
	for i := range wanted.sums {
		if start := int64(i) * wanted.stride; wanted.sums[i] != posted.sums[i] {
			c.problem(entryRange(start, min(start+wanted.stride, wanted.size)), "the search index lacks a term, or has one too many")
		}
	}
	// The index was read after the snapshot began, so it may list newer records.
	now, err := c.db.Head(ctx)
	if err == nil && (posted.lowest < 0 || posted.highest >= now.TreeSize) {
		c.problem("the search index", "it lists a record that is not in the log")
	}
	return err
}
