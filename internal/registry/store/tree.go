package store

import (
	"context"
	"fmt"

	"golang.org/x/mod/sumdb/tlog"
)

// Each record's row holds the hashes of the Merkle tree that it completed: its
// leaf's, then one for each subtree that ends with it.
const selectTreeHashes query = `SELECT seq, tree_hashes FROM records WHERE seq {in numbers}`

// Tree reads the log's stored hashes, for the functions of package tlog.
func (r reader) Tree(ctx context.Context) tlog.HashReader {
	return tlog.HashReaderFunc(func(indexes []int64) ([]tlog.Hash, error) {
		return r.readHashes(ctx, indexes)
	})
}

func (r reader) readHashes(ctx context.Context, indexes []int64) ([]tlog.Hash, error) {
	seqs, levels := make([]int64, len(indexes)), make([]int, len(indexes))
	for i, index := range indexes {
		level, n := tlog.SplitStoredHashIndex(index)
		seqs[i], levels[i] = (n+1)<<level-1, level
	}
	var seq int64
	var stored []byte
	bySeq := make(map[int64][]byte, len(seqs))
	for _, err := range r.rows(ctx, selectTreeHashes, []any{r.dialect.numbers(seqs)}, &seq, &stored) {
		if err != nil {
			return nil, err
		}
		bySeq[seq] = stored
	}
	hashes := make([]tlog.Hash, len(indexes))
	for i, seq := range seqs {
		offset := levels[i] * tlog.HashSize
		if len(bySeq[seq]) < offset+tlog.HashSize {
			return nil, fmt.Errorf("the log lacks the hash at level %d of record %d", levels[i], seq)
		}
		hashes[i] = tlog.Hash(bySeq[seq][offset:])
	}
	return hashes, nil
}

// An edge holds the hashes that appending to the tree needs, by stored index.
type edge map[int64]tlog.Hash

// loadEdge reads the root of each complete subtree of a tree of the given size.
func (r reader) loadEdge(ctx context.Context, size int64) (edge, error) {
	var indexes []int64
	for level := 0; size>>level > 0; level++ {
		if n := size >> level; n%2 == 1 {
			indexes = append(indexes, tlog.StoredHashIndex(level, n-1))
		}
	}
	hashes, err := r.readHashes(ctx, indexes)
	e := make(edge)
	for i, hash := range hashes {
		e[indexes[i]] = hash
	}
	return e, err
}

func (e edge) ReadHashes(indexes []int64) ([]tlog.Hash, error) {
	hashes := make([]tlog.Hash, len(indexes))
	for i, index := range indexes {
		hash, ok := e[index]
		if !ok {
			return nil, fmt.Errorf("hash %d is not on the tree's edge", index)
		}
		hashes[i] = hash
	}
	return hashes, nil
}

// add appends a leaf, and returns the hashes for its row.
func (e edge) add(seq int64, leaf tlog.Hash) ([]byte, error) {
	hashes, err := tlog.StoredHashesForRecordHash(seq, leaf, e)
	first := tlog.StoredHashIndex(0, seq)
	stored := make([]byte, 0, len(hashes)*tlog.HashSize)
	for i, hash := range hashes {
		e[first+int64(i)] = hash
		stored = append(stored, hash[:]...)
	}
	return stored, err
}
