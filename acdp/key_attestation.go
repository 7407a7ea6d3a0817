package acdp

import (
	"cmp"
	"slices"
	"time"

	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/did"
)

// The names and the limit of keyless signing (RFC-ACDP-0021).
const (
	ProfileKeyless     = "acdp-registry-keyless"
	TypeKeyAttestation = "acdp:key-attestation"
	// MaxKeyLifetime is the longest that a key is attested for.
	MaxKeyLifetime = time.Hour

	keyAttestationKind   = "acdp-key-attestation/1"
	keyAttestationSchema = "https://schemas.acdp.io/v0.1.0/acdp-key-attestation.schema.json"
)

// The reasons that come with a refusal of a token, or of a record with an attested key.
const (
	ReasonIssuerNotAccepted       = "issuer_not_accepted"
	ReasonIssuerUnreachable       = "issuer_unreachable"
	ReasonTokenInvalid            = "token_invalid"
	ReasonAudienceMismatch        = "audience_mismatch"
	ReasonConfirmationMismatch    = "confirmation_mismatch"
	ReasonTokenReplayed           = "token_replayed"
	ReasonProofInvalid            = "pop_invalid"
	ReasonIdentityNotAuthorized   = "identity_not_authorized"
	ReasonAttestationMissing      = "attestation_missing"
	ReasonAttestationForeign      = "attestation_foreign"
	ReasonAttestationNotFound     = "attestation_not_found"
	ReasonAttestationInvalid      = "attestation_invalid"
	ReasonAttestationMismatch     = "attestation_mismatch"
	ReasonAttestationWithdrawn    = "attestation_withdrawn"
	ReasonOutsideWindow           = "outside_attestation_window"
	ReasonUntrustedAttester       = "untrusted_attester"
	ReasonUnplaceable             = "unplaceable"
	ReasonControllerUnreachable   = "controller_unreachable"
	ReasonKeylessIdentityMismatch = "keyless_identity_mismatch"
	ReasonKeylessEvent            = "keyless_event_unsupported"
)

// KeyTerms are what a key attestation says: that a workload may sign as the DID
// Controller with a key, from NotBefore until just before NotAfter.
type KeyTerms struct {
	did.Grant
	Controller          string
	Key                 did.PublicKey
	NotBefore, NotAfter time.Time
	TokenHash           string
}

// Covers reports whether the key may sign at a time.
func (t KeyTerms) Covers(at time.Time) bool { return !at.Before(t.NotBefore) && at.Before(t.NotAfter) }

// Draft returns the key attestation, for a registry to sign.
func (t KeyTerms) Draft() Draft {
	return Draft{
		Title: "Key attestation", Type: TypeKeyAttestation, Visibility: Public, SchemaURI: keyAttestationSchema,
		Metadata: object{
			"attestation_version": keyAttestationKind,
			"controller":          t.Controller,
			"identity":            t.Members(),
			"org_wide":            t.OrgWide,
			"key_id":              t.Key.KeylessID(t.Controller),
			"algorithm":           string(t.Key.Algorithm()),
			"public_key_jwk":      t.Key.JWK(),
			"key_fingerprint":     t.Key.Fingerprint(),
			"not_before":          FormatTime(t.NotBefore),
			"not_after":           FormatTime(t.NotAfter),
			"token_hash":          t.TokenHash,
		},
	}
}

var (
	webDIDText = formatted(func(id string) bool { return IsDID(id) && did.IsWeb(id) }, "must be a did:web")

	keyAttestationShape = open(members{
		"type":         oneOf(TypeKeyAttestation),
		"visibility":   oneOf(Public),
		"version":      integer(1, 1),
		"data_refs":    list(anything, 0, 0),
		"derived_from": list(anything, 0, 0),
		"schema_uri":   oneOf(keyAttestationSchema),
		"metadata": closed(members{
			"attestation_version": oneOf(keyAttestationKind),
			"controller":          webDIDText,
			"identity":            workloadShape(members{}),
			"org_wide":            boolean,
			"key_id":              anyText,
			"algorithm":           anyText,
			"public_key_jwk":      jwkShape,
			"key_fingerprint":     hashText,
			"not_before":          exactTimeText,
			"not_after":           exactTimeText,
			"token_hash":          hashText,
		}),
	})
)

func workloadShape(others members) shape {
	others["type"], others["issuer?"], others["subject"] = anyText, anyText, anyText
	return allOf(closed(others), func(identity canon.Value) *violation {
		if _, ok := did.ReadWorkload(identity); !ok {
			return broken("must be of type oidc with an issuer's URL and a subject, or of type spiffe with a SPIFFE ID")
		}
		return nil
	})
}

// jwkShape takes one spelling of each key, so that its thumbprint is the hash of its text.
func jwkShape(jwk canon.Value) *violation {
	key, err := did.ParseJWK(jwk)
	if exact, _ := canon.Marshal(key.JWK()); err != nil || !slices.Equal(exact, jwk.Raw()) {
		return broken("must be an Ed25519 or P-256 public key, with only the members that RFC 7638 requires")
	}
	return nil
}

// KeyTerms reads the record as a key attestation (RFC-ACDP-0021 §5.3). It checks no signature.
func (f fields) KeyTerms() (KeyTerms, error) {
	if err := keyAttestationShape.check(f.body); err != nil {
		return KeyTerms{}, err
	}
	metadata := f.Metadata()
	text := func(name string) string { return metadata.Get(name).Text() }
	workload, _ := did.ReadWorkload(metadata.Get("identity")) // both have their shape
	key, _ := did.ParseJWK(metadata.Get("public_key_jwk"))
	t := KeyTerms{
		Grant: did.Grant{Workload: workload, OrgWide: metadata.Get("org_wide").Bool()}, Controller: text("controller"), Key: key,
		NotBefore: timeOf(text("not_before")), NotAfter: timeOf(text("not_after")), TokenHash: text("token_hash"),
	}
	switch lifetime := t.NotAfter.Sub(t.NotBefore); {
	case f.Agent() != RegistryDID(f.ID().Authority()) || f.isKeyless() || !declares(f.body, "0.5.0"):
		return KeyTerms{}, Errorf(SchemaViolation, "it must be signed by its own registry, under ACDP 0.5.0 or later")
	case text("key_fingerprint") != key.Fingerprint() || text("key_id") != key.KeylessID(t.Controller) || text("algorithm") != string(key.Algorithm()):
		return KeyTerms{}, Errorf(SchemaViolation, "key_fingerprint, key_id and algorithm must follow from public_key_jwk")
	case lifetime <= 0 || lifetime > MaxKeyLifetime:
		return KeyTerms{}, Errorf(SchemaViolation, "not_after must follow not_before within an hour")
	}
	return t, nil
}

// KeyAttestationID returns the ctx_id of the key attestation that the record names, or "".
func (f fields) KeyAttestationID() ID { return ID(f.body.Get("key_attestation").Get("ctx_id").Text()) }

// names reports whether a record pins the content of this key attestation.
func (f fields) names(attestation fields) bool {
	return f.body.Get("key_attestation").Get("content_hash").Text() == attestation.ContentHash()
}

// isKeyless is true of a record with either of the two marks, which must come together.
func (f fields) isKeyless() bool {
	return did.IsKeyless(f.KeyID()) || f.body.Get("key_attestation").Exists()
}

func keyAttestationFitsKey(request canon.Value) *violation {
	if request.Get("key_attestation").Exists() && !did.IsKeyless(fields{request}.KeyID()) {
		return broken("is only for a record that is signed with an attested key").within("key_attestation")
	}
	return nil
}

// binds reports whether a record claims to be signed with this key, as this controller.
func (t KeyTerms) binds(body fields) bool {
	return body.Agent() == t.Controller && body.KeyID() == t.Key.KeylessID(t.Controller) &&
		body.body.Get("signature").Get("algorithm").Text() == string(t.Key.Algorithm())
}

func (t KeyTerms) method() did.Method {
	return did.Method{ID: t.Key.KeylessID(t.Controller), Key: t.Key}
}

// A KeyAttestation is a registry's verified statement of KeyTerms. That registry is the
// key attester.
type KeyAttestation struct {
	terms  KeyTerms
	record *Record
}

// KeyAttestation returns what vouches for the record's key, or nil unless that is keyless.
func (r *Record) KeyAttestation() *KeyAttestation { return r.keyAttestation }

// Terms returns what is attested.
func (a *KeyAttestation) Terms() KeyTerms { return a.terms }

// Attester returns the DID of the registry.
func (a *KeyAttestation) Attester() string { return a.record.Agent() }

// Record returns the record that makes the statement.
func (a *KeyAttestation) Record() *Record { return a.record }

// Report returns a new report on Record without verdicts, for those of a caller.
func (a *KeyAttestation) Report() *Report {
	record := *a.record
	return &Report{record: &record}
}

// withdrawal returns the revocation that the attestation's retraction amounts to
// (RFC-ACDP-0021 §9.2). A record whose key is not attested has none.
func (a *KeyAttestation) withdrawal() []*Revocation {
	if a == nil || a.record.Status() != Retracted {
		return nil
	}
	return []*Revocation{{record: a.record, class: RegistryAttested, withdrawn: &a.terms}}
}

// checkPlace is steps 4 and 5 of RFC-ACDP-0021 §8.1, given a receipt for the attested key.
func (a *KeyAttestation) checkPlace(receipt *Receipt, receiptErr error) error {
	switch {
	case receipt == nil || receipt.Registry() != a.Attester():
		return &Error{
			Code: KeyNotAuthorized, Reason: ReasonUnplaceable, Message: "the key is attested for a short time, and nothing dates the record",
			Cause: cmp.Or(receiptErr, errNoAttestersReceipt),
		}
	case !a.terms.Covers(receipt.CreatedAt()):
		return ErrOutsideWindow
	}
	return nil
}
