package registry

import (
	"context"
	"slices"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/kedge-acdp/kedge/canon"
)

// Include gives an envelope its log_inclusion (RFC-ACDP-0012 §10).
func (r *Registry) Include(ctx context.Context, envelope *Envelope) error {
	_, _, err := r.include(ctx, 0, []*Envelope{envelope})
	return err
}

// include proves all the envelopes against one checkpoint: of the preferred size if
// the log has that and it covers them, and else of the current one.
func (r *Registry) include(ctx context.Context, preferred int64, envelopes []*Envelope) (size, current int64, err error) {
	if current, err = r.resolveSize(ctx, CurrentSize); err != nil {
		return 0, 0, err
	}
	size = preferred
	if size > current || slices.ContainsFunc(envelopes, func(e *Envelope) bool { return e.LeafIndex >= size }) {
		size = current
	}
	checkpoint, err := r.checkpointAt(ctx, size)
	if err != nil {
		return 0, 0, err
	}
	tree := remembering(r.store.Tree(ctx))
	for _, envelope := range envelopes {
		path, err := tlog.ProveRecord(size, envelope.LeafIndex, tree)
		if err != nil {
			return 0, 0, err
		}
		envelope.Inclusion, err = canon.Marshal(object{
			"log_id": r.logID, "leaf_index": envelope.LeafIndex, "tree_size": size,
			"inclusion_path": formatPath(path), "log_checkpoint": canon.Raw(checkpoint),
		})
		if err != nil {
			return 0, 0, err
		}
	}
	return size, current, nil
}

// remembering reads each hash once, since the proofs of one tree share most of theirs.
func remembering(tree tlog.HashReader) tlog.HashReader {
	known := map[int64]tlog.Hash{}
	return tlog.HashReaderFunc(func(indexes []int64) ([]tlog.Hash, error) {
		missing := slices.DeleteFunc(slices.Clone(indexes), func(index int64) bool { _, ok := known[index]; return ok })
		if len(missing) > 0 {
			read, err := tree.ReadHashes(missing)
			if err != nil {
				return nil, err
			}
			for i, index := range missing {
				known[index] = read[i]
			}
		}
		hashes := make([]tlog.Hash, len(indexes))
		for i, index := range indexes {
			hashes[i] = known[index]
		}
		return hashes, nil
	})
}
