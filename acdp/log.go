package acdp

import (
	"bytes"
	"context"
	"errors"
	"strings"
	"time"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/internal/protocol"
)

// ErrFork marks two checkpoints of one log that cannot both be true.
var ErrFork = errors.New("the registry has rewritten its history")

// A Checkpoint is a registry's verified commitment to the start of its log.
type Checkpoint struct{ json canon.Value }

// LogID returns the name of the log. A registry that changes it starts afresh.
func (c *Checkpoint) LogID() string { return c.json.Get("log_id").Text() }

// Size returns the number of leaves.
func (c *Checkpoint) Size() int64 { return intOf(c.json.Get("tree_size")) }

// Root returns the hash of the tree, as sha256:HEX.
func (c *Checkpoint) Root() string { return c.json.Get("root_hash").Text() }

// Time returns when the registry says that it signed.
func (c *Checkpoint) Time() time.Time { return timeOf(c.json.Get("timestamp").Text()) }

// JSON returns the signed checkpoint in canonical form.
func (c *Checkpoint) JSON() []byte { return bytes.Clone(c.json.Raw()) }

// Tree returns what the checkpoint commits to.
func (c *Checkpoint) Tree() Tree { return Tree{c.LogID(), c.Size(), c.Root()} }

// A Tree is a log at one size.
type Tree struct {
	LogID string
	Size  int64
	Root  string // sha256:HEX
}

// VerifyCheckpoint checks a checkpoint of the registry at authority
// (RFC-ACDP-0012 §9.3).
func (v *Verifier) VerifyCheckpoint(ctx context.Context, text []byte, authority string) (*Checkpoint, error) {
	checkpoint, err := parseAs(checkpointShape, text)
	if err != nil {
		return nil, recode(InvalidLogProof, "the checkpoint", err)
	}
	return v.verifyCheckpoint(ctx, checkpoint, authority)
}

func (v *Verifier) verifyCheckpoint(ctx context.Context, wellFormed canon.Value, authority string) (*Checkpoint, error) {
	checkpoint, registry := &Checkpoint{wellFormed}, RegistryDID(authority)
	if !strings.HasPrefix(checkpoint.LogID(), registry+protocol.LogIDSeparator) {
		return nil, Errorf(InvalidLogProof, "the checkpoint is of another registry's log")
	}
	if _, err := v.verifyStatement(ctx, wellFormed, registry); err != nil {
		return nil, recode(InvalidLogProof, "the checkpoint", err)
	}
	if err := v.checkDate(InvalidLogProof, "the checkpoint", checkpoint.Time()); err != nil {
		return nil, err
	}
	return checkpoint, nil
}

// An Inclusion is the verified place of a record in a log.
type Inclusion struct {
	json       canon.Value
	checkpoint *Checkpoint
}

// Index returns the number of the record's leaf, from 0.
func (i *Inclusion) Index() int64 { return intOf(i.json.Get("leaf_index")) }

// Checkpoint returns the checkpoint that covers the leaf.
func (i *Inclusion) Checkpoint() *Checkpoint { return i.checkpoint }

// verifyInclusion checks that a receipt's leaf is in the log (RFC-ACDP-0012 §9.1).
func (v *Verifier) verifyInclusion(ctx context.Context, proof canon.Value, receipt *Receipt) (*Inclusion, error) {
	if err := inclusionShape.check(proof); err != nil {
		return nil, recode(InvalidLogProof, "the inclusion proof", err)
	}
	checkpoint, err := v.verifyCheckpoint(ctx, proof.Get("log_checkpoint"), receipt.json.Get("origin_registry").Text())
	if err != nil {
		return nil, err
	}
	if proof.Get("log_id").Text() != checkpoint.LogID() || intOf(proof.Get("tree_size")) != checkpoint.Size() {
		return nil, Errorf(InvalidLogProof, "the inclusion proof is for another tree than its checkpoint")
	}
	leaf, err := protocol.Leaf(receipt.json)
	if err != nil {
		return nil, err
	}
	inclusion := &Inclusion{proof, checkpoint}
	path := hashPath(proof.Get("inclusion_path"))
	if tlog.CheckRecord(path, checkpoint.Size(), digestOf(checkpoint.Root()), inclusion.Index(), protocol.LeafHash(leaf)) != nil {
		return nil, Errorf(InvalidLogProof, "the inclusion proof does not lead to the checkpoint's root")
	}
	return inclusion, nil
}

// CheckConsistency checks that newer extends older (RFC-ACDP-0012 §9.2). The
// proof is the answer to GET /log/proof?first=&second=. It is not read where older
// is empty or as large as newer.
func CheckConsistency(older, newer Tree, proof []byte) error {
	switch {
	case older.LogID != newer.LogID || !IsHash(older.Root) || !IsHash(newer.Root):
		return Errorf(InvalidLogProof, "the checkpoints are not of one log")
	case older.Size > newer.Size:
		return Errorf(InvalidLogProof, "the log has shrunk from %d to %d leaves", older.Size, newer.Size)
	case older.Size == newer.Size && older.Root != newer.Root:
		return Errorf(InvalidLogProof, "the log has two different roots at %d leaves", older.Size)
	case older.Size == newer.Size || older.Size == 0:
		return nil
	}
	parsed, err := parseAs(consistencyShape, proof)
	if err != nil {
		return recode(InvalidLogProof, "the consistency proof", err)
	}
	if tlog.CheckTree(hashPath(parsed.Get("consistency_path")), newer.Size, digestOf(newer.Root), older.Size, digestOf(older.Root)) != nil {
		return Errorf(InvalidLogProof, "the log of %d leaves does not extend the log of %d", newer.Size, older.Size)
	}
	return nil
}

func hashPath(hashes canon.Value) []tlog.Hash {
	path := make([]tlog.Hash, hashes.Len())
	for i, hash := range hashes.Elements() {
		path[i] = digestOf(hash.Text())
	}
	return path
}
