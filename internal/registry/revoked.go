package registry

import (
	"context"
	"slices"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/internal/registry/store"
)

// From the commit of a revocation on, its key can neither write nor log in, and its
// tokens are void. Every check asks the store, so that holds at once on every node.

var errRevokedKey = acdp.Errorf(acdp.KeyNotAuthorized, "the signing key is revoked: sign with another")

// A revocationBody is a revocation on its way in, or one that is stored.
type revocationBody interface {
	Agent() string
	Metadata() canon.Value
}

// revokedBy returns whose key a revocation names. A producer speaks only for itself, or
// anyone could lock out anyone. The operator speaks for every DID, or a thief would
// only have to take a new one.
func revokedBy(revocation revocationBody, registryDID string) (signer store.Signer, forEveryDID bool) {
	metadata := revocation.Metadata()
	signer = store.Signer{Fingerprint: metadata.Get("revoked_key_fingerprint").Text(), DID: revocation.Agent()}
	if revocation.Agent() == registryDID {
		signer.DID, forEveryDID = metadata.Get("revoked_key_controller").Text(), !isRestatement(revocation, registryDID)
	}
	return signer, forEveryDID
}

func (r *Registry) applyRevocation(ctx context.Context, tx *store.Tx, revocation revocationBody) error {
	signer, forEveryDID := revokedBy(revocation, r.DID())
	return tx.Revoke(ctx, signer, forEveryDID)
}

func signerOf(record *acdp.Record) store.Signer {
	return store.Signer{Fingerprint: record.Key().Key.Fingerprint(), DID: record.Agent()}
}

// A revokedList is a store or a transaction.
type revokedList interface {
	Revoked(ctx context.Context, signers ...store.Signer) ([]store.Signer, error)
}

// refuseRevoked returns refusal if the signer's key is revoked.
func refuseRevoked(ctx context.Context, list revokedList, signer store.Signer, refusal error) error {
	revoked, err := list.Revoked(ctx, signer)
	if err == nil && len(revoked) > 0 {
		return refusal
	}
	return err
}

// listRevocations applies the revocations of a store that was upgraded or restored.
// Nodes that start together may all do so.
func (r *Registry) listRevocations(ctx context.Context) error {
	if listed, err := r.store.RevocationsListed(ctx); err != nil || listed {
		return err
	}
	rows, err := r.store.All(ctx, r.secrets.terms.term(scopePublic, fieldType, acdp.TypeKeyRevocation))
	if err != nil {
		return err
	}
	return r.store.Update(ctx, func(tx *store.Tx) error {
		dropped, err := r.revokeOwnStolenKeys(ctx, tx)
		if err != nil {
			return err
		}
		for _, row := range rows {
			revocation, err := r.loadBody(ctx, row.Seq)
			if err == nil && !slices.Contains(dropped, revocation.KeyID()) {
				err = r.applyRevocation(ctx, tx, revocation)
			}
			if err != nil {
				return err
			}
		}
		return tx.SetRevocationsListed(ctx)
	})
}

// checkRevokedKey finds a revocation whose key the registry would still let in.
func (c *checker) checkRevokedKey(ctx context.Context, e *examined) error {
	if !e.isAuthentic || e.derived.Withheld || !e.derived.body.IsRevocation() || slices.Contains(c.dropped, e.derived.body.KeyID()) {
		return nil
	}
	signer, _ := revokedBy(e.derived.body, acdp.RegistryDID(c.authority()))
	listed, err := c.db.RevocationsListed(ctx)
	if err != nil || !listed {
		return err
	}
	revoked, err := c.db.Revoked(ctx, signer)
	if err == nil && len(revoked) == 0 || store.IsCorrupt(err) {
		e.fault("the key that it revokes is missing from the list of revoked keys")
		return nil
	}
	return err
}
