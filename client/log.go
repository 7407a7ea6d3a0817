package client

import (
	"context"
	"fmt"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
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
	if pinned, fresh := s.pinnedTrees.Peek(authority); fresh && record.CreatedAt().Before(pinned.time) {
		if proof, err := s.read(ctx, authority, fmt.Sprintf("%s&tree_size=%d", path, pinned.size), smallAnswer); err == nil {
			return proof, nil
		}
	}
	proof, err := s.read(ctx, authority, path, smallAnswer)
	// The pin is only a hint for the next request, so it need not be verified.
	if hint, err := canon.Parse(proof); err == nil {
		size, _ := hint.Get("tree_size").Int()
		signed, _ := time.Parse(time.RFC3339, hint.Get("log_checkpoint").Get("timestamp").Text())
		s.pinnedTrees.Put(authority, pinnedTree{size, signed})
	}
	return proof, err
}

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
