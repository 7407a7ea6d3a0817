package client

import (
	"bytes"
	"context"
	"fmt"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/internal/format/bulk"
	"github.com/kedge-acdp/kedge/internal/loghead"
)

// A pinnedTree is a size that a log had a moment ago. Asking for proofs at that
// size keeps a batch of records on one checkpoint while the log grows, so that one
// consistency proof serves them all.
type pinnedTree struct {
	size int64
	time time.Time
}

func (s source) InclusionProof(ctx context.Context, record *acdp.Record) ([]byte, error) {
	authority, path := record.ID().Authority(), "/log/proof?ctx_id="+segment(record.ID())
	// Of many at once, one asks first, and the others take its tree.
	first := make(chan []byte, 1)
	pinned, err := s.pinnedTrees.Get(ctx, authority, func(ctx context.Context) (pinnedTree, error) {
		proof, err := s.read(ctx, authority, path, smallAnswer)
		if err == nil {
			first <- proof
		}
		return treeIn(proof), err
	})
	if len(first) > 0 {
		return <-first, nil
	}
	if err == nil && record.CreatedAt().Before(pinned.time) {
		if proof, err := s.read(ctx, authority, fmt.Sprintf("%s&tree_size=%d", path, pinned.size), smallAnswer); err == nil {
			return proof, nil
		}
	}
	proof, err := s.read(ctx, authority, path, smallAnswer)
	if err == nil {
		s.pinnedTrees.Put(authority, treeIn(proof))
	}
	return proof, err
}

// treeIn returns the tree of a proof. That is only a hint for the next request, so it
// need not be verified.
func treeIn(proof []byte) (tree pinnedTree) {
	hint, _ := canon.Parse(proof)
	tree.size, _ = hint.Get("tree_size").Int()
	tree.time, _ = time.Parse(time.RFC3339, hint.Get("log_checkpoint").Get("timestamp").Text())
	return tree
}

// knownLog returns the sizes that a bulk answer should have its proofs for.
func (c *Client) knownLog(authority string) bulk.Log {
	log := bulk.Log{KnownSize: c.logs.of(authority).knownSize()}
	if pinned, fresh := c.pinnedTrees.Peek(authority); fresh {
		log.TreeSize = max(pinned.size, 0)
	}
	return log
}

// A treePair names the proof that one size of a registry's log extends another.
type treePair struct {
	authority     string
	first, second int64
}

// noteLog keeps what a bulk answer says of the log, for the next requests.
func (c *Client) noteLog(authority string, answer *bulk.Answer) {
	if pinned, fresh := c.pinnedTrees.Peek(authority); answer.TreeSize > 0 && (!fresh || pinned.size != answer.TreeSize) {
		c.pinnedTrees.Put(authority, pinnedTree{size: answer.TreeSize})
	}
	if proof, err := canon.Parse(bytes.Clone(answer.Consistency)); err == nil && len(answer.Consistency) < maxCarriedProof {
		first, _ := proof.Get("first_tree_size").Int()
		second, _ := proof.Get("second_tree_size").Int()
		c.carriedProofs.Put(treePair{authority, first, second}, proof.Raw())
	}
}

// maxCarriedProof has room for a log of any size.
const maxCarriedProof = 8 << 10

// Checkpoint returns the current checkpoint of the registry at authority, if it is
// consistent with the last one that the client saw. Otherwise the error is a *Fork.
func (c *Client) Checkpoint(ctx context.Context, authority string) (*acdp.Checkpoint, error) {
	checkpoint, err := c.fetchCheckpoint(ctx, authority)
	if err != nil {
		return nil, err
	}
	if _, err := c.follow(ctx, authority, checkpoint); err != nil {
		return nil, err
	}
	return checkpoint, nil
}

// CheckpointAfter is Checkpoint for a caller with a memory of its own, such as a
// witness. It demands consistency with the checkpoint that retained returns for the
// log, if any, and remembers nothing. A retained checkpoint whose signature does not
// verify leaves the answer undecided.
func (c *Client) CheckpointAfter(ctx context.Context, authority string, retained func(logID string) canon.Value) (*acdp.Checkpoint, error) {
	checkpoint, err := c.fetchCheckpoint(ctx, authority)
	if err != nil {
		return nil, err
	}
	if head := (loghead.Head{Checkpoint: retained(checkpoint.LogID())}); head.Exists() {
		if err := c.logKeeper(ctx, authority).CheckStored(ctx, head, checkpoint); err != nil {
			return nil, err
		}
	}
	return checkpoint, nil
}

func (c *Client) fetchCheckpoint(ctx context.Context, authority string) (*acdp.Checkpoint, error) {
	text, err := c.read(ctx, authority, "/log/checkpoint", smallAnswer)
	if err != nil {
		return nil, err
	}
	// A registry that passes cosignatures on wraps its checkpoint (RFC-ACDP-0015 §6.1).
	if answer, err := canon.Parse(text); err == nil {
		text = loghead.Unwrap(answer).Raw()
	}
	return c.verifier.VerifyCheckpoint(ctx, text, authority)
}

// follow demands that a checkpoint agrees with all that is remembered of its log.
func (c *Client) follow(ctx context.Context, authority string, checkpoint *acdp.Checkpoint) (detail string, err error) {
	return c.logs.of(authority).follow(ctx, c.logKeeper(ctx, authority), checkpoint)
}

func (c *Client) logKeeper(ctx context.Context, authority string) loghead.Registry {
	return loghead.Registry{Authority: authority, Verifier: c.verifier, Prove: func(a, b acdp.Tree) ([]byte, error) {
		return c.proveConsistent(ctx, authority, a, b)
	}}
}

func treeOf(checkpoint canon.Value) acdp.Tree { return loghead.TreeOf(checkpoint) }

// proveConsistent demands proof that the larger of two trees extends the other.
// It returns what the registry offered.
func (c *Client) proveConsistent(ctx context.Context, authority string, a, b acdp.Tree) (proof []byte, err error) {
	if a.Size > b.Size {
		a, b = b, a
	}
	// Only a proof that was asked for can show a fork.
	if carried, _ := c.carriedProofs.Peek(treePair{authority, a.Size, b.Size}); carried != nil && acdp.CheckConsistency(a, b, carried) == nil {
		return carried, nil
	}
	if 0 < a.Size && a.Size < b.Size {
		proof, err = c.read(ctx, authority, fmt.Sprintf("/log/proof?first=%d&second=%d", a.Size, b.Size), smallAnswer)
		if acdp.CodeOf(err) == acdp.SchemaViolation {
			return nil, acdp.Errorf(acdp.InvalidLogProof, "the log once had %d leaves, and now does not", b.Size)
		}
		if err != nil {
			return nil, err
		}
	}
	return proof, acdp.CheckConsistency(a, b, proof)
}
