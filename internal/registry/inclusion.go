package registry

import (
	"context"
	"slices"
	"sync/atomic"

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
	signed, err := r.checkpointAt(ctx, size)
	if err != nil {
		return 0, 0, err
	}
	for _, envelope := range envelopes {
		path, err := r.inclusionPath(ctx, signed, envelope.LeafIndex)
		if err != nil {
			return 0, 0, err
		}
		envelope.Inclusion, err = canon.Marshal(object{
			"log_id": r.logID, "leaf_index": envelope.LeafIndex, "tree_size": size,
			"inclusion_path": formatPath(path), "log_checkpoint": canon.Raw(signed.json),
		})
		if err != nil {
			return 0, 0, err
		}
	}
	return size, current, nil
}

// inclusionPath takes hashes from memory only where they lead to the checkpoint's root,
// which is read from the store: another node may have rewritten a tail that was lost.
func (r *Registry) inclusionPath(ctx context.Context, signed *checkpoint, index int64) (tlog.RecordProof, error) {
	stored := r.store.Tree(ctx)
	var leaf tlog.Hash
	path, err := tlog.ProveRecord(signed.size, index, tlog.HashReaderFunc(func(indexes []int64) ([]tlog.Hash, error) {
		hashes, err := r.treeHashes.read(stored, append(slices.Clip(indexes), tlog.StoredHashIndex(0, index)))
		if err != nil {
			return nil, err
		}
		leaf = hashes[len(indexes)]
		return hashes[:len(indexes)], nil
	}))
	if err != nil || len(path) == 0 || tlog.CheckRecord(path, signed.size, signed.root, index, leaf) == nil {
		return path, err
	}
	r.treeHashes.forget()
	return tlog.ProveRecord(signed.size, index, stored)
}

// A hashCache has the hashes of the log that were read last, 4 MB at most. All proofs
// share those near the root.
type hashCache [1 << 16]atomic.Pointer[indexedHash]

type indexedHash struct {
	index int64
	hash  tlog.Hash
}

func (c *hashCache) slot(index int64) *atomic.Pointer[indexedHash] { return &c[index%int64(len(c))] }

func (c *hashCache) read(stored tlog.HashReader, indexes []int64) ([]tlog.Hash, error) {
	hashes := make([]tlog.Hash, len(indexes))
	var missing, places []int64
	for place, index := range indexes {
		if known := c.slot(index).Load(); known != nil && known.index == index {
			hashes[place] = known.hash
		} else {
			missing, places = append(missing, index), append(places, int64(place))
		}
	}
	if missing == nil {
		return hashes, nil
	}
	read, err := stored.ReadHashes(missing)
	if err != nil {
		return nil, err
	}
	for i, hash := range read {
		hashes[places[i]] = hash
		c.slot(missing[i]).Store(&indexedHash{missing[i], hash})
	}
	return hashes, nil
}

func (c *hashCache) forget() {
	for i := range c {
		c[i].Store(nil)
	}
}
