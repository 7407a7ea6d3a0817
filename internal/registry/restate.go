package registry

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
)

// restatesProducer marks, in a revocation's metadata, that the registry only repeats a
// producer's word. No request may bring it, so not even a thief of the registry's key can set it.
const restatesProducer = "kedge_restates_producer"

func isRestatement(revocation revocationBody, registryDID string) bool {
	return revocation.Agent() == registryDID && revocation.Metadata().Get(restatesProducer).Exists()
}

// restateRevocation keeps a key revoked when its revocation is about to be lost:
// the registry attests the same fact, without the words around it.
func (r *Registry) restateRevocation(ctx context.Context, body *acdp.Unverified, why string) error {
	if !body.IsRevocation() {
		return nil
	}
	keys, err := r.store.Keys(ctx)
	if err != nil || slices.Contains(keyIDs(r.DID(), keys, isDropped), body.KeyID()) {
		return err // or it is void already
	}
	old := attestedBy(body)
	signer, forEveryDID := revokedBy(body, r.DID())
	old.Controller, old.Reason, old.RestatesProducer = signer.DID, "", !forEveryDID
	if old.Fingerprint == r.signer.PublicKey().Fingerprint() {
		return acdp.Errorf(acdp.InvalidLifecycleTransition, "this revocation names the registry's own key, which cannot restate it: rotate that key first")
	}
	_, err = r.attestAgain(ctx, old, why)
	return err
}

// attestAgain publishes a revocation that takes the place of another.
func (r *Registry) attestAgain(ctx context.Context, old Attested, why string) (*Published, error) {
	since, err := time.Parse(time.RFC3339, old.Since)
	if err != nil {
		return nil, damaged("%s: %v", old.ID, err)
	}
	draft := acdp.RevocationDraft(old.Fingerprint, since, old.Controller, old.Reason)
	draft.Summary = fmt.Sprintf("Takes the place of %s, %s.", old.ID, why)
	if old.RestatesProducer {
		draft.Metadata.(object)[restatesProducer] = true
	}
	request, err := draft.Sign(r.signer)
	if err != nil {
		return nil, err
	}
	record, err := r.verifier.Admit(ctx, request, r.authority)
	if err != nil {
		return nil, err
	}
	return r.commitRecord(ctx, request, record, idempotencyKey(r.DID(), request.ContentHash()+r.publicKey))
}
