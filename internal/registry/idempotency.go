package registry

import (
	"bytes"
	"context"
	"crypto/sha256"
	"strings"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/issuer"
)

// idempotencyLifetime is the longest that RFC-ACDP-0003 §6.2 allows.
const idempotencyLifetime = 7 * 24 * time.Hour

// idempotencyKey returns the stored form of an agent's key. A malformed key
// counts as none (§6.2.1), which is nil.
func idempotencyKey(agent, key string) []byte {
	if key == "" || len(key) > 256 || strings.ContainsFunc(key, func(c rune) bool { return c < ' ' || c > '~' }) {
		return nil
	}
	return hashIdempotencyKey(agent, key)
}

func hashIdempotencyKey(owner, key string) []byte {
	digest := sha256.Sum256([]byte(owner + " " + key))
	return digest[:16]
}

// idempotencyHorizon is the time before which keys are forgotten.
func (r *Registry) idempotencyHorizon() int64 { return r.now().Add(-idempotencyLifetime).UnixMicro() }

// An earlierPublish is the record that holds an idempotency key.
type earlierPublish struct {
	body    *acdp.Unverified
	receipt []byte
}

// findEarlier returns nil if the key is free.
func (r *Registry) findEarlier(ctx context.Context, key []byte) (*earlierPublish, error) {
	if key == nil {
		return nil, nil
	}
	seq, isUsed, err := r.findKey(ctx, key)
	if isUsed {
		return r.loadEarlier(ctx, seq)
	}
	return nil, err
}

func (r *Registry) loadEarlier(ctx context.Context, seq int64) (*earlierPublish, error) {
	stored, err := r.loadSeq(ctx, seq)
	if err != nil {
		return nil, err
	}
	body, err := parseStored(stored.Body)
	return &earlierPublish{body, stored.Receipt}, err
}

// isCopyOf reports whether a request has the content and the signature that were verified then.
func (e *earlierPublish) isCopyOf(request *acdp.Request) bool {
	return e.body.ContentHash() == request.ContentHash() &&
		bytes.Equal(e.body.Body().Get("signature").Raw(), request.Body().Get("signature").Raw())
}

// maxRevocationCopies bounds the records with one revocation's content that are
// compared. Each is signed with another key.
const maxRevocationCopies = 100

// findSameRevocation makes every revocation idempotent. Each reader must read them
// all, so anyone could otherwise stop all verification by copying one often enough.
func (r *Registry) findSameRevocation(ctx context.Context, request *acdp.Request) (*earlierPublish, error) {
	copies, err := r.store.Copies(ctx, request.ContentHash(), false, 0, maxRevocationCopies)
	for _, row := range copies {
		if earlier, err := r.loadEarlier(ctx, row.Seq); err != nil || earlier.body.KeyID() == request.KeyID() {
			return earlier, err
		}
	}
	return nil, err
}

// replay repeats the first answer, byte for byte, if the content is the same.
func (r *Registry) replay(ctx context.Context, e *earlierPublish, request *acdp.Request) (*Published, error) {
	if e.body.ContentHash() != request.ContentHash() {
		return nil, acdp.Errorf(acdp.DuplicatePublish, "this Idempotency-Key was used for other content")
	}
	accepted := issuer.Acceptance{
		ID: e.body.ID(), Lineage: e.body.Lineage(), Version: e.body.Version(), CreatedAt: e.body.CreatedAt(), Receipt: e.receipt,
	}
	response, err := accepted.Response()
	if err != nil {
		return nil, err
	}
	withdrawn, err := r.store.Withdrawn(ctx, []string{request.ContentHash()})
	return &Published{ID: accepted.ID, Response: response, Replayed: true, Withdrawn: len(withdrawn) > 0}, err
}
