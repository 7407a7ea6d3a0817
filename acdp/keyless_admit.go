package acdp

import (
	"context"
	"errors"

	"github.com/kedge-acdp/kedge/did"
)

// Why an attested key may not sign now.
var (
	ErrAttestationWithdrawn = &Error{Code: KeyNotAuthorized, Reason: ReasonAttestationWithdrawn, Message: "the key attestation is withdrawn"}
	ErrOutsideWindow        = &Error{Code: KeyNotAuthorized, Reason: ReasonOutsideWindow, Message: "the key is not attested for the time of the record"}
)

// admitKeyless is RFC-ACDP-0021 §6.3.
func (v *Verifier) admitKeyless(ctx context.Context, request *Request, authority string) (*Record, error) {
	attestation, err := v.ownKeyAttestation(ctx, request, authority)
	if err != nil {
		return nil, err
	}
	terms := attestation.terms
	switch {
	case !terms.binds(request.fields):
		return nil, errOtherKeyAttested
	case attestation.withdrawal() != nil:
		return nil, ErrAttestationWithdrawn
	case !terms.Covers(v.now()):
		return nil, ErrOutsideWindow
	}
	grant, err := v.AdmitWorkload(ctx, terms.Controller, terms.Workload)
	if err != nil {
		return nil, err
	}
	if terms.OrgWide && !grant.OrgWide {
		return nil, &Error{Code: KeyNotAuthorized, Reason: ReasonIdentityNotAuthorized, Message: "the workload is no longer org-wide: have a new key attested"}
	}
	if err := checkSignatureValue(terms.Key, request.body.Get("signature"), request.ContentHash()); err != nil {
		return nil, err
	}
	return &Record{fields: request.fields, key: terms.method(), keyAttestation: attestation}, nil
}

func (v *Verifier) ownKeyAttestation(ctx context.Context, request *Request, authority string) (*KeyAttestation, error) {
	unresolved := func(reason, message string) error {
		return &Error{Code: KeyResolutionFailed, Reason: reason, Message: message}
	}
	id := request.KeyAttestationID()
	switch {
	case id == "":
		return nil, unresolved(ReasonAttestationMissing, "a record with an attested key needs key_attestation")
	case v.KeyAttestations == nil:
		return nil, Errorf(KeyResolutionFailed, "this registry attests no keys")
	case id.Authority() != authority:
		return nil, unresolved(ReasonAttestationForeign, "a key signs only at the registry that has attested it")
	}
	stored, err := v.KeyAttestations(ctx, id)
	if CodeOf(err) == NotFound {
		return nil, unresolved(ReasonAttestationNotFound, "there is no such key attestation")
	} else if err != nil {
		return nil, err
	}
	attestation, err := v.VerifyKeyAttestation(ctx, stored, id)
	if OutcomeOf(err) == Failed || !request.names(stored.fields) {
		return nil, unresolved(ReasonAttestationMismatch, "key_attestation does not name a valid key attestation and its content hash")
	}
	return attestation, err
}

// AdmitWorkload returns what a did:web grants a workload now, or a registry's refusal.
func (v *Verifier) AdmitWorkload(ctx context.Context, controller string, workload did.Workload) (did.Grant, error) {
	// The document may come from a cache, and the workload may be newer than that.
	for _, resolve := range []resolveFunc{v.resolver().Resolve, v.resolver().Refresh} {
		document, err := resolve(ctx, controller)
		if err != nil {
			return did.Grant{}, keyError(err)
		}
		if grant, isListed := document.Grant(workload); isListed {
			return grant, nil
		}
	}
	return did.Grant{}, &Error{Code: KeyNotAuthorized, Reason: ReasonIdentityNotAuthorized, Message: "the controller's DID document does not list this workload"}
}

// auditKeyless is auditSignature for an attested key. The attestation is audited as a
// record of its own, and may have been withheld.
func (v *Verifier) auditKeyless(ctx context.Context, stored *Unverified, receipt *Receipt) (checked bool, err error) {
	if v.KeyAttestations == nil {
		return false, nil
	}
	attestation, err := v.KeyAttestations(ctx, stored.KeyAttestationID())
	if errors.Is(err, ErrWithheld) {
		return false, nil
	} else if err != nil {
		return false, unavailableAttestation(stored.KeyAttestationID(), err)
	}
	switch terms, err := attestation.KeyTerms(); {
	case err != nil:
		return false, invalidAttestation(err)
	case !stored.names(attestation.fields):
		return false, invalidAttestation(errOtherAttestation)
	case !terms.binds(stored.fields) || receipt.json.Get("key_fingerprint").Text() != terms.Key.Fingerprint():
		return false, errOtherKeyAttested
	case !terms.Covers(receipt.CreatedAt()):
		return false, ErrOutsideWindow
	default:
		return true, checkSignatureValue(terms.Key, stored.body.Get("signature"), stored.ContentHash())
	}
}
