package registry

import (
	"context"
	"time"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/internal/issuer"
	"github.com/kedge-acdp/kedge/internal/protocol"
	"github.com/kedge-acdp/kedge/internal/registry/store"
)

// CurrentSize stands for the size of the log at the time of a call.
const CurrentSize = -1

const (
	maxEntriesPerPage = 256
	// checkpointReuse is how long the signature on an unchanged log is served again.
	checkpointReuse = time.Second
)

type checkpoint struct {
	size     int64
	root     tlog.Hash
	signedAt time.Time
	json     []byte
}

// Checkpoint returns the signed head of the log, which covers every record
// that any node has acknowledged.
func (r *Registry) Checkpoint(ctx context.Context) ([]byte, error) {
	size, err := r.resolveSize(ctx, CurrentSize)
	if err != nil {
		return nil, err
	}
	signed, err := r.checkpointAt(ctx, size)
	if err != nil {
		return nil, err
	}
	return signed.json, nil
}

// resolveSize refuses a size that is not committed: only such are ever signed.
func (r *Registry) resolveSize(ctx context.Context, size int64) (int64, error) {
	head, err := r.Head(ctx)
	switch {
	case err != nil:
		return 0, err
	case size == CurrentSize:
		return head.TreeSize, nil
	case size > head.TreeSize:
		return 0, acdp.Errorf(acdp.SchemaViolation, "the log has only %d entries", head.TreeSize)
	}
	return size, nil
}

func (r *Registry) checkpointAt(ctx context.Context, size int64) (*checkpoint, error) {
	now := r.now()
	if last := r.lastCheckpoint.Load(); last != nil && last.size == size && now.Sub(last.signedAt).Abs() < checkpointReuse {
		return last, nil
	}
	if err := r.checkNotStolen(ctx, r.store); err != nil {
		return nil, err
	}
	root, err := tlog.TreeHash(size, r.store.Tree(ctx))
	if err != nil {
		return nil, err
	}
	signed, err := r.issuer.Checkpoint(r.logID, size, root, now)
	if err != nil {
		return nil, err
	}
	made := &checkpoint{size, root, now, signed}
	r.lastCheckpoint.Store(made)
	return made, nil
}

// ProveRecord returns the proof that a record is in the log of the given size.
func (r *Registry) ProveRecord(ctx context.Context, reader string, id acdp.ID, size int64) ([]byte, error) {
	if err := r.checkReader(reader); err != nil {
		return nil, err
	}
	stored, err := r.loadFor(ctx, reader, id)
	if err != nil {
		return nil, err
	}
	return r.ProveLeaf(ctx, reader, stored.Seq, size)
}

// ProveLeaf is ProveRecord for a position. The leaf of a hidden record is left out.
func (r *Registry) ProveLeaf(ctx context.Context, reader string, index, size int64) ([]byte, error) {
	if err := r.checkReader(reader); err != nil {
		return nil, err
	}
	size, err := r.resolveSize(ctx, size)
	if err != nil {
		return nil, err
	}
	if index >= size {
		return nil, acdp.Errorf(acdp.SchemaViolation, "the leaf is not among the first %d entries of the log", size)
	}
	signed, err := r.checkpointAt(ctx, size)
	if err != nil {
		return nil, err
	}
	path, err := r.inclusionPath(ctx, signed, index)
	if err != nil {
		return nil, err
	}
	entries, err := r.entries(ctx, reader, index, index+1)
	if err != nil {
		return nil, err
	}
	proof := entries[0]
	delete(proof, "leaf_hash")
	proof["tree_size"], proof["inclusion_path"] = size, formatPath(path)
	return r.withCheckpoint(proof, signed)
}

// ProveConsistency returns the proof that the log of size first is a prefix of
// the log of size second. Like a checkpoint it needs no login, for witnesses.
func (r *Registry) ProveConsistency(ctx context.Context, first, second int64) ([]byte, error) {
	if first < 1 || first > second {
		return nil, acdp.Errorf(acdp.SchemaViolation, "first must be at least 1 and at most second")
	}
	if _, err := r.resolveSize(ctx, second); err != nil {
		return nil, err
	}
	path, err := tlog.ProveTree(second, first, r.store.Tree(ctx))
	if err != nil {
		return nil, err
	}
	signed, err := r.checkpointAt(ctx, second)
	if err != nil {
		return nil, err
	}
	proof := object{"first_tree_size": first, "second_tree_size": second, "consistency_path": formatPath(path)}
	return r.withCheckpoint(proof, signed)
}

func (r *Registry) withCheckpoint(proof object, signed *checkpoint) ([]byte, error) {
	proof["log_id"], proof["log_checkpoint"] = r.logID, canon.Raw(signed.json)
	return canon.Marshal(proof)
}

// Entries returns a page of the log from start, up to but without end.
func (r *Registry) Entries(ctx context.Context, reader string, start, end int64) ([]byte, error) {
	if err := r.checkReader(reader); err != nil {
		return nil, err
	}
	if start >= end {
		return nil, acdp.Errorf(acdp.SchemaViolation, "start must be less than end")
	}
	if _, err := r.resolveSize(ctx, end); err != nil {
		return nil, err
	}
	entries, err := r.entries(ctx, reader, start, min(end, start+maxEntriesPerPage))
	if err != nil {
		return nil, err
	}
	return canon.Marshal(object{"log_id": r.logID, "start": start, "entries": entries})
}

// entries describes committed leaves. Those that the reader may not see are only hashes.
func (r *Registry) entries(ctx context.Context, reader string, start, end int64) ([]object, error) {
	var receipts [][]byte
	var visible []bool
	err := r.store.EachReceipt(ctx, start, end, func(record store.Record) {
		receipts, visible = append(receipts, record.Receipt), append(visible, r.mayRead(reader, &record))
	})
	if err != nil {
		return nil, err
	}
	if int64(len(receipts)) != end-start {
		return nil, damaged("the log has a gap after entry %d", start)
	}
	entries := make([]object, len(receipts))
	for i, receipt := range receipts {
		index := start + int64(i)
		leaf, err := issuer.Leaf(receipt)
		if err != nil {
			return nil, damaged("the receipt of entry %d: %v", index, err)
		}
		entries[i] = object{"leaf_index": index, "leaf_hash": acdp.FormatHash(protocol.LeafHash(leaf))}
		if visible[i] {
			entries[i]["leaf"] = canon.Raw(leaf)
		}
	}
	return entries, nil
}

func formatPath(hashes []tlog.Hash) []string {
	path := make([]string, len(hashes))
	for i, hash := range hashes {
		path[i] = acdp.FormatHash(hash)
	}
	return path
}
