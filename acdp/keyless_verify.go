package acdp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kedge-acdp/kedge/did"
)

// This file is a consumer's procedure for a record with an attested key (RFC-ACDP-0021 §8).

// StageWorkload says who signed with an attested key, and whether the DID still lists them.
const StageWorkload Stage = "workload"

// ErrUntrustedAttester marks a key that is attested by none of Verifier.KeyAttesters.
var ErrUntrustedAttester = errors.New("is not among the accepted key attesters")

var (
	errNoAttestersReceipt = errors.New("it has no receipt of the attesting registry")
	errOtherKeyAttested   = &Error{Code: KeyNotAuthorized, Reason: ReasonAttestationMismatch, Message: "the key attestation is for another key or another DID"}
	errOtherAttestation   = errors.New("it has another content hash than the record names")
)

func invalidAttestation(cause error) error {
	return &Error{Code: KeyResolutionFailed, Reason: ReasonAttestationInvalid, Message: "the key attestation is invalid", Cause: cause}
}

func untrustedAttester(id ID) error {
	return &Error{
		Code: KeyResolutionFailed, Reason: ReasonUntrustedAttester, Message: "the record is keyless",
		Cause: fmt.Errorf("%s %w", RegistryDID(id.Authority()), ErrUntrustedAttester),
	}
}

func unavailableAttestation(id ID, cause error) error {
	if errors.Is(cause, ErrWithheld) {
		cause = errors.New(cause.Error()) // which is not so of the record that names it
	}
	return WithOutcome(Undecided, fmt.Errorf("the key attestation %s cannot be checked: %w", id, cause))
}

// checkKeylessSignature is steps 1 to 6.
func (v *verification) checkKeylessSignature(ctx context.Context) bool {
	body := v.document.fields
	attestation, err := v.findKeyAttestation(ctx, body)
	if err != nil {
		return v.Add(StageSignature, err, "")
	}
	key := attestation.terms.method()
	if v.fingerprint = key.Key.Fingerprint(); v.receiptJSON.Exists() {
		v.receipt, v.receiptErr = v.verifyReceipt(ctx, v.receiptJSON, body, v.fingerprint)
	}
	if cause := cmp.Or(v.receiptErr, v.registryErr); v.receipt == nil && OutcomeOf(cause) == Undecided {
		return v.Add(StageSignature, fmt.Errorf("the key is attested for a short time, and the receipt cannot be checked: %w", cause), "")
	}
	if err := cmp.Or(attestation.checkPlace(v.receipt, v.receiptErr), checkSignatureValue(key.Key, body.body.Get("signature"), body.ContentHash())); err != nil {
		return v.Add(StageSignature, err, "")
	}
	v.accept(key)
	v.record.keyAttestation = attestation
	return v.Add(StageSignature, nil, fmt.Sprintf("%s, keyless: attested in %s", key.Key.Algorithm(), attestation.record.ID()))
}

// findKeyAttestation is steps 1 to 3.
func (v *Verifier) findKeyAttestation(ctx context.Context, body fields) (*KeyAttestation, error) {
	id := body.KeyAttestationID()
	switch {
	case id == "":
		return nil, invalidAttestation(errors.New("the record names none"))
	case !did.IsKeyless(body.KeyID()):
		return nil, errOtherKeyAttested
	case len(v.KeyAttesters) == 0 && v.AcceptAttester == nil:
		return nil, untrustedAttester(id)
	case v.KeyAttestations == nil:
		return nil, unavailableAttestation(id, errors.New("it is not at hand"))
	}
	served, err := v.KeyAttestations(ctx, id)
	if err != nil {
		return nil, unavailableAttestation(id, err)
	}
	attestation, err := v.VerifyKeyAttestation(ctx, served, id)
	switch {
	case err != nil:
		return nil, err
	case !body.names(served.fields):
		return nil, invalidAttestation(errOtherAttestation)
	}
	if err := v.checkAttester(ctx, body, attestation); err != nil {
		return nil, err
	}
	if !attestation.terms.binds(body) {
		return nil, errOtherKeyAttested
	}
	return attestation, nil
}

// checkAttester is step 2.
func (v *Verifier) checkAttester(ctx context.Context, body fields, attestation *KeyAttestation) error {
	refusal := untrustedAttester(attestation.record.ID())
	switch {
	case slices.Contains(v.KeyAttesters, attestation.Attester()):
		return nil
	case v.AcceptAttester == nil:
		return refusal
	}
	err := v.AcceptAttester(ctx, body.body, attestation)
	if OutcomeOf(err) == Failed {
		return fmt.Errorf("%w, and %w", refusal, err)
	}
	return err
}

// VerifyKeyAttestation verifies the envelope that was served for id, with its events. It
// does not ask whether the attester is accepted, and the attestation may be retracted.
func (v *Verifier) VerifyKeyAttestation(ctx context.Context, served *Unverified, id ID) (*KeyAttestation, error) {
	if served.ID() != id || !served.receipt().Exists() {
		return nil, unavailableAttestation(id, errors.New("it was not served with its receipt"))
	}
	terms, err := served.KeyTerms()
	if err != nil {
		return nil, invalidAttestation(err)
	}
	if _, err := v.resolver().Resolve(ctx, served.Agent()); err != nil {
		return nil, unavailableAttestation(id, err)
	}
	run := v.start(served)
	if run.checkContent(nil) && run.checkSignature(ctx) {
		run.reportReceipt()
		run.checkEvents(ctx, served.state())
		run.record.replay(nil)
	}
	switch err := run.Err(); OutcomeOf(err) {
	case Failed:
		return nil, invalidAttestation(err)
	case Undecided:
		return nil, unavailableAttestation(id, err)
	}
	return &KeyAttestation{terms, run.record}, nil
}

// checkWorkload is step 9. A revocation has settled what the DID's document could add.
func (v *verification) checkWorkload(ctx context.Context) {
	if v.record.keyAttestation == nil || v.revoked != nil {
		return
	}
	terms := v.record.keyAttestation.terms
	document, err := v.resolver().Resolve(ctx, terms.Controller)
	if err != nil {
		v.Add(StageWorkload, &Error{Code: KeyResolutionUnreachable, Reason: ReasonControllerUnreachable, Message: "the signer's DID document is out of reach", Cause: err}, "")
		return
	}
	detail := terms.String()
	if _, v.record.key.Current = document.Grant(terms.Workload); !v.record.key.Current {
		detail += ", historical: the signer's DID document does not list it now"
	}
	v.Add(StageWorkload, nil, detail)
}

// An UnevaluatedError names keys with a revocation whose own key is attested, where that
// attestation is out of reach or its attester is not accepted. It leaves those keys
// undecided, and says nothing of any other (RFC-ACDP-0021 §9.3).
type UnevaluatedError struct {
	Fingerprints []string
	Cause        error // of one of them
}

func (e *UnevaluatedError) Error() string { return e.Cause.Error() }

func (e *UnevaluatedError) Unwrap() error { return WithOutcome(Undecided, e.Cause) }

// explainKeylessRevocation returns the error for a revocation that is not authentic.
func explainKeylessRevocation(candidate *Unverified, err error) error {
	if OutcomeOf(err) == Failed && !errors.Is(err, ErrUntrustedAttester) && candidate.receipt().Exists() {
		return err
	}
	return &UnevaluatedError{
		Fingerprints: []string{candidate.Metadata().Get("revoked_key_fingerprint").Text()},
		Cause:        fmt.Errorf("the revocation %s cannot be verified: %w", candidate.ID(), err),
	}
}

// concerning returns the error of a search for revocations, unless it is only about other
// keys than those behind the record. An event may be by any key.
func (v *verification) concerning(searchErr error) error {
	doubt, ok := errors.AsType[*UnevaluatedError](searchErr)
	if ok && !slices.Contains(doubt.Fingerprints, v.fingerprint) && !cmp.Or(v.served, v.document).state().Get("lifecycle_events").Exists() {
		return nil
	}
	return searchErr
}
