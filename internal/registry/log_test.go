package registry_test

import (
	"encoding/hex"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/internal/testing/testregistry"
)

func hashIn(value canon.Value) tlog.Hash {
	return tlog.Hash(must(hex.DecodeString(strings.TrimPrefix(value.Text(), "sha256:"))))
}

func hashesIn(array canon.Value) (hashes []tlog.Hash) {
	for _, value := range array.Elements() {
		hashes = append(hashes, hashIn(value))
	}
	return hashes
}

func TestEveryProofFitsTheCheckpointsThatWereServed(t *testing.T) {
	onBoth(t, options{}, func(t *testing.T, n node) {
		const size = 11
		nodes, signer := []node{n, start(t, n.Options)}, testregistry.NewSigner(t)
		root := func() tlog.Hash { return hashIn(n.Read(t, "", "/log/checkpoint").JSON.Get("root_hash")) }
		roots := []tlog.Hash{root()}
		if acdp.FormatHash(roots[0]) != digest("") {
			t.Errorf("the empty log has the root %v", roots[0])
		}
		for i := range size {
			nodes[i%2].Publish(t, signer, acdp.Draft{Title: "x", Visibility: []acdp.Visibility{acdp.Private, acdp.Public, acdp.Public}[i%3]})
			roots = append(roots, root())
		}
		entries := n.Read(t, "", fmt.Sprint("/log/entries?start=0&end=", size)).JSON.Get("entries")
		for i := range int64(size) {
			leafHash, leaf := hashIn(entries.Index(int(i)).Get("leaf_hash")), entries.Index(int(i)).Get("leaf")
			if leaf.Exists() != (i%3 != 0) || leaf.Exists() && tlog.RecordHash(leaf.Raw()) != leafHash {
				t.Errorf("entry %d has the leaf %s", i, leaf.Raw())
			}
			for at := i + 1; at <= size; at++ {
				inclusion := n.Read(t, "", fmt.Sprintf("/log/proof?leaf_index=%d&tree_size=%d", i, at)).JSON
				consistency := n.Read(t, "", fmt.Sprintf("/log/proof?first=%d&second=%d", i+1, at)).JSON
				if tlog.CheckRecord(hashesIn(inclusion.Get("inclusion_path")), at, roots[at], i, leafHash) != nil ||
					hashIn(inclusion.Get("log_checkpoint").Get("root_hash")) != roots[at] || inclusion.Get("leaf").Exists() != leaf.Exists() {
					t.Errorf("leaf %d at size %d: %s", i, at, inclusion.Raw())
				}
				if err := tlog.CheckTree(hashesIn(consistency.Get("consistency_path")), at, roots[at], i+1, roots[i+1]); err != nil {
					t.Errorf("size %d to %d: %v", i+1, at, err)
				}
			}
		}
	})
}

func TestMalformedLogRequests(t *testing.T) {
	n, signer := start(t, options{}), testregistry.NewSigner(t)
	n.Publish(t, signer, public("first"))
	id := string(n.Publish(t, signer, public("second")))
	for _, query := range []string{
		"proof", "proof?ctx_id=x", "proof?leaf_index=2", "proof?leaf_index=-1", "proof?leaf_index=0&tree_size=3",
		"proof?leaf_index=0&tree_size=0", "proof?tree_size=1&ctx_id=" + id, "proof?leaf_index=1&ctx_id=" + id,
		"proof?first=1", "proof?first=0&second=1", "proof?first=2&second=1", "proof?first=1&second=3",
		"proof?first=1&second=2&leaf_index=0", "proof?leaf_index=9223372036854775807", "proof?leaf_index=99999999999999999999",
		"entries", "entries?start=1&end=1", "entries?start=0&end=3", "entries?start=a&end=1", "entries?start=0&end=9223372036854775807",
	} {
		t.Run(query, func(t *testing.T) { expect(t, n.Read(t, "", "/log/"+query), 400, acdp.SchemaViolation) })
	}
}

func TestEntriesComeInPages(t *testing.T) {
	n, request := start(t, options{}), signed(testregistry.NewSigner(t), public("x"))
	for range 10 {
		race(26, func(int) response { return n.post(request) })
	}
	if got := n.Read(t, "", "/log/entries?start=1&end=260").JSON.Get("entries").Len(); got != 256 {
		t.Errorf("%d entries", got)
	}
}
