package registry

import (
	"context"
	"errors"
	"net/netip"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/registry/store"
	"github.com/kedge-acdp/kedge/internal/registry/workload"
)

// A token is spent as the idempotency key of its attestation. So one commit does both, on
// whichever node, and a backup has both.

var (
	// ErrNotKeyless is the answer of a registry that takes no issuer's tokens.
	ErrNotKeyless = acdp.Errorf(acdp.NotImplemented, "this registry attests no keys")
	errSpentToken = &acdp.Error{Code: acdp.KeyNotAuthorized, Reason: acdp.ReasonTokenReplayed, Message: "the token has been used: each gets one key"}
	errLongToken  = &acdp.Error{Code: acdp.KeyNotAuthorized, Reason: acdp.ReasonTokenInvalid, Message: "the token must expire within 6 days at this registry"}
)

// maxTokenLifetime keeps a token from outliving its idempotency key, by any node's clock.
const maxTokenLifetime = idempotencyLifetime - 24*time.Hour

// AttestsKeys reports whether the registry offers keyless signing.
func (r *Registry) AttestsKeys() bool { return r.issuers != nil }

// AttestKey follows RFC-ACDP-0021 §5.2, and returns the attestation.
func (r *Registry) AttestKey(ctx context.Context, text []byte, source netip.Addr) (*Envelope, error) {
	if !r.AttestsKeys() {
		return nil, ErrNotKeyless
	}
	if err := r.spendAddressWrite(source); err != nil {
		return nil, err
	}
	request, err := acdp.ParseKeyRequest(text)
	if err != nil {
		return nil, err
	}
	token, spending, err := r.admitToken(ctx, request)
	if err != nil {
		return nil, err
	}
	terms, err := r.admitKey(did.WithOperation(ctx, time.Now()), request, token)
	if err != nil {
		return nil, err
	}
	signed, err := terms.Draft().Sign(r.signer)
	if err != nil {
		return nil, err
	}
	record, err := r.verifier.Admit(ctx, signed, r.authority)
	if err != nil {
		return nil, damaged("this node's key cannot attest: %v", err)
	}
	published, err := r.commitRecord(ctx, signed, record, spending)
	if acdp.CodeOf(err) == acdp.DuplicatePublish || err == nil && published.Replayed {
		return nil, errSpentToken
	} else if err != nil {
		return nil, err
	}
	return r.Get(ctx, r.DID(), published.ID)
}

// admitToken also returns the idempotency key that spends the token.
func (r *Registry) admitToken(ctx context.Context, request acdp.KeyRequest) (token workload.Token, spending []byte, err error) {
	if token, err = r.issuers.Verify(ctx, request, r.DID(), r.now()); err != nil {
		return token, nil, err
	}
	if token.Expiry.After(r.now().Add(maxTokenLifetime)) {
		return token, nil, errLongToken
	}
	spending = hashIdempotencyKey("token", string(token.Claims)) // which is no agent's name
	earlier, err := r.findEarlier(ctx, spending)
	if earlier != nil {
		err = errSpentToken
	}
	return token, spending, err
}

func (r *Registry) admitKey(ctx context.Context, request acdp.KeyRequest, token workload.Token) (terms acdp.KeyTerms, err error) {
	terms = acdp.KeyTerms{Controller: request.Controller, TokenHash: request.TokenHash()}
	if terms.Key, err = request.ProvenKey(r.authority); err != nil {
		return terms, err
	}
	if err := r.checkProducer(request.Controller); err != nil {
		return terms, err
	}
	if err := r.budgets.agentWrites.spend(request.Workload.String(), netip.Addr{}); err != nil {
		return terms, err
	}
	if terms.Grant, err = r.verifier.AdmitWorkload(ctx, request.Controller, request.Workload); err != nil {
		return terms, err
	}
	terms.NotBefore = r.now().Truncate(time.Millisecond)
	terms.NotAfter = terms.NotBefore.Add(min(request.Lifetime, token.Expiry.Sub(terms.NotBefore)))
	if !terms.Covers(terms.NotBefore) {
		return terms, &acdp.Error{Code: acdp.KeyNotAuthorized, Reason: acdp.ReasonTokenInvalid, Message: "the token has expired"}
	}
	return terms, refuseRevoked(ctx, r.store, store.Signer{Fingerprint: terms.Key.Fingerprint(), DID: terms.Controller}, errRevokedKey)
}

// checkKeylessPolicy refuses every key attestation that comes as a request. A copy of one
// would give its key a second attestation, which outlives the first one's retraction.
func (r *Registry) checkKeylessPolicy(request *acdp.Request) error {
	switch {
	case request.Type() == acdp.TypeKeyAttestation && request.Agent() == r.DID():
		return acdp.Errorf(acdp.NotAuthorized, "a key attestation is made only by POST /key-attestations")
	case did.IsKeyless(request.KeyID()) && !r.AttestsKeys():
		return acdp.Errorf(acdp.KeyResolutionFailed, "this registry attests no keys")
	}
	return nil
}

// keyAttestation is the registry's acdp.Verifier.KeyAttestations.
func (r *Registry) keyAttestation(ctx context.Context, id acdp.ID) (*acdp.Unverified, error) {
	envelope, err := r.Get(ctx, r.DID(), id)
	if err != nil {
		return nil, err
	}
	return parseStored(envelope.JSON())
}

// keyAttestation is the same for a check, which needs only the body.
func (c *checker) keyAttestation(ctx context.Context, id acdp.ID) (*acdp.Unverified, error) {
	stored, err := c.db.ByID(ctx, storeID(id))
	if errors.Is(err, store.ErrNotFound) || store.IsCorrupt(err) || err == nil && stored.Withheld {
		return nil, acdp.ErrWithheld // or damaged, which its own entry reports, or left out by a salvage
	} else if err != nil {
		return nil, err
	}
	return parseStored(stored.Body)
}

// checkKeyStands repeats, under the log's lock and for the time on the receipt, the checks
// of an attested key that a moment can change.
func checkKeyStands(ctx context.Context, tx *store.Tx, record *acdp.Record, createdAt time.Time) error {
	attestation := record.KeyAttestation()
	if attestation == nil {
		return nil
	}
	if !attestation.Terms().Covers(createdAt) {
		return acdp.ErrOutsideWindow
	}
	stored, err := tx.ByID(ctx, storeID(attestation.Record().ID()))
	if err == nil && (stored.Retracted || stored.Withheld) {
		return acdp.ErrAttestationWithdrawn
	}
	return err
}

// checkWorkloadSuccession keeps a workload to its own lineages (RFC-ACDP-0021 §7).
func (r *Registry) checkWorkloadSuccession(ctx context.Context, previous *acdp.Unverified, next *acdp.Record) error {
	if next.KeyAttestation() == nil || next.KeyAttestation().Terms().OrgWide {
		return nil
	}
	if did.IsKeyless(previous.KeyID()) {
		attestation, err := r.keyAttestation(ctx, previous.KeyAttestationID())
		if err != nil && acdp.CodeOf(err) != acdp.NotFound {
			return err
		}
		if err == nil {
			if terms, _ := attestation.KeyTerms(); terms.Workload == next.KeyAttestation().Terms().Workload {
				return nil
			}
		}
	}
	return &acdp.Error{Code: acdp.NotAuthorized, Reason: acdp.ReasonKeylessIdentityMismatch, Message: "a workload that is not org-wide may supersede only its own records"}
}
