package registry

import (
	"crypto/sha256"
	"slices"

	"golang.org/x/mod/sumdb/tlog"
)

// A frontier rebuilds the Merkle tree from its leaves, and keeps only the root of
// each complete subtree.
type frontier struct {
	size  int64
	roots []tlog.Hash // the largest subtree first
}

// add appends a leaf. It returns the hashes of the subtrees that end with it, as its row holds them.
func (f *frontier) add(hash tlog.Hash) []byte {
	completed := slices.Clone(hash[:])
	for n := f.size; n%2 == 1; n /= 2 {
		last := len(f.roots) - 1
		hash, f.roots = tlog.NodeHash(f.roots[last], hash), f.roots[:last]
		completed = append(completed, hash[:]...)
	}
	f.size, f.roots = f.size+1, append(f.roots, hash)
	return completed
}

func (f *frontier) root() tlog.Hash {
	if f.size == 0 {
		return sha256.Sum256(nil)
	}
	root := f.roots[len(f.roots)-1]
	for _, left := range slices.Backward(f.roots[:len(f.roots)-1]) {
		root = tlog.NodeHash(left, root)
	}
	return root
}
