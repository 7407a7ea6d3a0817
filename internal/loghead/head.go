// Package loghead keeps the head of a registry's log, which is the largest checkpoint
// seen so far, and holds each later checkpoint against it. Clients and witnesses
// both remember logs this way.
package loghead

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/did"
)

// A Head is a remembered checkpoint. The zero Head stands for a log never seen.
type Head struct {
	Checkpoint   canon.Value
	Cosignatures []canon.Value // a witness's own, newest first
}

// New returns the head that a verified checkpoint makes.
func New(checkpoint *acdp.Checkpoint) Head {
	parsed, _ := canon.Parse(checkpoint.JSON()) // it was parsed to be verified
	return Head{Checkpoint: parsed}
}

// TreeOf returns what a checkpoint claims, and verifies nothing.
func TreeOf(checkpoint canon.Value) acdp.Tree {
	size, _ := checkpoint.Get("tree_size").Int()
	return acdp.Tree{LogID: checkpoint.Get("log_id").Text(), Size: size, Root: checkpoint.Get("root_hash").Text()}
}

// Unwrap returns the checkpoint of a document that may have cosignatures beside it
// (RFC-ACDP-0015 §6.1).
func Unwrap(document canon.Value) canon.Value {
	if wrapped := document.Get("log_checkpoint"); wrapped.Exists() {
		return wrapped
	}
	return document
}

// Exists reports whether the log was seen before.
func (h Head) Exists() bool { return h.Checkpoint.Exists() }

// Tree returns what the head commits to.
func (h Head) Tree() acdp.Tree { return TreeOf(h.Checkpoint) }

func (h Head) keyID() string { return h.Checkpoint.Get("signature").Get("key_id").Text() }

// GivesWayTo reports whether a consistent checkpoint should be remembered instead. One
// of the same size should if it has another key, since the old key may be dropped.
func (h Head) GivesWayTo(checkpoint *acdp.Checkpoint) bool {
	size := h.Tree().Size
	return !h.Exists() || checkpoint.Size() > size || checkpoint.Size() == size && New(checkpoint).keyID() != h.keyID()
}

// NewLogNotice is what a person is told when a known registry shows an unknown log.
func NewLogNotice(logID string) string {
	return "the registry has changed its log id to " + logID + ", so nothing ties this log to the history seen before"
}

// A Registry is the keeper of the log that a head is from.
type Registry struct {
	Authority string
	Verifier  *acdp.Verifier
	// Prove demands proof that the larger of two trees extends the other, and returns
	// what the registry offered.
	Prove func(a, b acdp.Tree) (proof []byte, err error)
}

// CheckVerified demands that a checkpoint is consistent with a head whose signature
// is known to be good. If it is not, the error is a *Fork.
func (r Registry) CheckVerified(head Head, served *acdp.Checkpoint) error {
	proof, err := r.Prove(head.Tree(), served.Tree())
	if acdp.OutcomeOf(err) == acdp.Failed {
		return newFork(head, served, proof, err)
	}
	return err
}

// CheckStored is CheckVerified for a head that was read from a disk. Only the
// registry's signature makes a head evidence against it, so without that the error
// is an *UnusableError and never a *Fork.
func (r Registry) CheckStored(ctx context.Context, head Head, served *acdp.Checkpoint) error {
	err := r.checkSignature(ctx, head)
	switch {
	case err == nil:
		return r.CheckVerified(head, served)
	case acdp.OutcomeOf(err) != acdp.Failed:
		return err
	case !r.hasDroppedKeyOf(ctx, head):
		return &UnusableError{problem: "is damaged: its signature does not verify"}
	}
	if _, err = r.Prove(head.Tree(), served.Tree()); acdp.OutcomeOf(err) == acdp.Failed {
		return &UnusableError{problem: "does not fit the registry's log, and its key is no longer in the registry's did.json: " +
			"either it is damaged or the log was rewritten"}
	}
	return err
}

// checkSignature leaves the clock out, which may have been set back since.
func (r Registry) checkSignature(ctx context.Context, head Head) error {
	signed, _ := time.Parse(time.RFC3339, head.Checkpoint.Get("timestamp").Text())
	verifier := acdp.Verifier{Resolver: r.Verifier.Resolver, Now: func() time.Time { return signed }}
	_, err := verifier.VerifyCheckpoint(ctx, head.Checkpoint.Raw(), r.Authority)
	return err
}

func (r Registry) hasDroppedKeyOf(ctx context.Context, head Head) bool {
	registry := acdp.RegistryDID(r.Authority)
	document, err := r.Verifier.Resolver.Resolve(ctx, registry)
	if err != nil || !strings.HasPrefix(head.keyID(), registry+"#") {
		return false
	}
	// Every log extends an empty one, so no proof would show a size that decayed to 0.
	if tree := head.Tree(); tree.Size == 0 && tree.Root != acdp.FormatHash(sha256.Sum256(nil)) {
		return false
	}
	if _, err := document.Method(head.keyID()); err == nil {
		return false
	}
	// No signature covers its own key id, so that may be what is damaged.
	return !slices.ContainsFunc(document.Methods(), func(method did.Method) bool {
		renamed, _ := canon.Parse(bytes.Replace(head.Checkpoint.Raw(), []byte(head.keyID()), []byte(method.ID), 1))
		return r.checkSignature(ctx, Head{Checkpoint: renamed}) == nil
	})
}

// An UnusableError is a stored head that proves nothing either way. It leaves the
// question undecided, and accuses nobody.
type UnusableError struct {
	file, problem string
}

func (e *UnusableError) Error() string {
	if e.file == "" {
		return "the remembered checkpoint " + e.problem
	}
	return fmt.Sprintf("%s %s; restore it, or remove it to forget that log's history", e.file, e.problem)
}

// InFile names the file of a head, if err says that the head is unusable.
func InFile(file string, err error) error {
	if unusable, ok := errors.AsType[*UnusableError](err); ok {
		return &UnusableError{file, unusable.problem}
	}
	return err
}

// A Fork is two checkpoints of one log that cannot both be true, or that the
// registry cannot show to be.
type Fork struct {
	// Evidence is a JSON object with both signed checkpoints, and the registry's
	// attempt at a proof. Anyone can check it against the registry's key.
	Evidence []byte
	// Path is where the evidence was saved, if anywhere.
	Path  string
	cause error
}

func newFork(head Head, served *acdp.Checkpoint, proof []byte, cause error) error {
	offered, _ := canon.Parse(proof) // left out unless it is JSON
	evidence, err := json.MarshalIndent(map[string]any{
		"remembered": head.Checkpoint, "served": json.RawMessage(served.JSON()), "consistency_proof": offered,
	}, "", "  ")
	if err != nil {
		return cause
	}
	return &Fork{Evidence: evidence, cause: cause}
}

// Is makes every Fork an acdp.ErrFork.
func (f *Fork) Is(target error) bool { return target == acdp.ErrFork }

func (f *Fork) Error() string {
	message := acdp.ErrFork.Error() + ": " + f.cause.Error()
	if f.Path != "" {
		message += "; the evidence is in " + f.Path
	}
	return message
}

func (f *Fork) Unwrap() error { return f.cause }
