package acdp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/did"
)

// TypeInterimKeyRevocation is how registries before ACDP 0.3.0 spell
// TypeKeyRevocation. It counts when read, and cannot be published any more.
const TypeInterimKeyRevocation = "acdp:key-revocation"

// IsRevocation reports whether the record has one of the revocation types.
func (f fields) IsRevocation() bool {
	return f.Type() == TypeKeyRevocation || f.Type() == TypeInterimKeyRevocation
}

var revocationShape = open(members{
	"visibility": oneOf(Public),
	"metadata": open(members{
		"revoked_key_fingerprint": hashText,
		"compromised_since":       exactTimeText,
		"revoked_key_id?":         didURLText,
		"revoked_key_controller?": didText,
		"reason?":                 text(0, 1024),
	}),
})

func revocationIsWellFormed(request canon.Value) *violation {
	switch request.Get("type").Text() {
	case TypeInterimKeyRevocation:
		return broken("must be %s from ACDP 0.5.0 on", TypeKeyRevocation).within("type")
	case TypeKeyRevocation:
		return revocationShape(request)
	}
	return nil
}

// RevocationDraft returns the record that declares a key stolen since a time.
// The producer signs it with another key and leaves controller empty, or the
// registry signs it and names the producer as controller.
func RevocationDraft(fingerprint string, since time.Time, controller, reason string) Draft {
	return Draft{
		Title:      "Revocation of the key " + fingerprint,
		Type:       TypeKeyRevocation,
		Visibility: Public,
		Metadata: withExtra(nil, object{
			"revoked_key_fingerprint": fingerprint,
			"compromised_since":       FormatTime(since),
			"revoked_key_controller":  controller,
			"reason":                  reason,
		}),
	}
}

// RevocationClass says on whose word a key is revoked.
type RevocationClass string

// The classes. The second is the weaker: it holds only at that registry.
const (
	ProducerSigned   RevocationClass = "producer-signed"
	RegistryAttested RevocationClass = "registry-attested"
)

// A Revocation is a verified statement that a key is stolen (RFC-ACDP-0014).
// Nothing undoes it: not a retraction, a successor or an expiry.
type Revocation struct {
	record *Record
	class  RevocationClass
	// withdrawn is set where the record is a key attestation that is retracted.
	withdrawn *KeyTerms
}

// Record returns the record that makes the statement.
func (r *Revocation) Record() *Record { return r.record }

// Class returns on whose word the key is revoked.
func (r *Revocation) Class() RevocationClass { return r.class }

// Fingerprint returns the fingerprint of the key.
func (r *Revocation) Fingerprint() string {
	if r.withdrawn != nil {
		return r.withdrawn.Key.Fingerprint()
	}
	return r.record.Metadata().Get("revoked_key_fingerprint").Text()
}

// Since returns the time from which the key's signatures prove nothing.
func (r *Revocation) Since() time.Time {
	if r.withdrawn != nil {
		return r.withdrawn.NotBefore
	}
	return timeOf(r.record.Metadata().Get("compromised_since").Text())
}

// Controller returns the DID of the producer whose key it is.
func (r *Revocation) Controller() string {
	if r.withdrawn != nil {
		return r.withdrawn.Controller
	}
	return cmp.Or(r.record.Metadata().Get("revoked_key_controller").Text(), r.record.Agent())
}

// speaksFor reports whether r is about a key of a body's producer. What a registry
// attests holds for its own records, and beyond them only if it is among the trusted.
func (r *Revocation) speaksFor(body fields, trusted ...string) bool {
	attester := r.record.ID().Authority()
	return r.Controller() == body.Agent() &&
		(r.class == ProducerSigned || body.ID() == "" || r.record.Agent() == RegistryDID(body.text("origin_registry")) || slices.Contains(trusted, attester))
}

// revocationIn reads the revocation in a record of the registry at authority.
func revocationIn(record *Record, authority string) (*Revocation, error) {
	if !record.IsRevocation() {
		return nil, Errorf(SchemaViolation, "the record is not a revocation")
	}
	if err := revocationShape.check(record.body); err != nil {
		return nil, err
	}
	revocation := &Revocation{record: record, class: ProducerSigned}
	if record.Agent() == RegistryDID(authority) {
		revocation.class = RegistryAttested
	}
	switch {
	case revocation.class == RegistryAttested && !record.Metadata().Get("revoked_key_controller").Exists():
		return nil, Errorf(SchemaViolation, "metadata.revoked_key_controller is required where the registry revokes")
	case revocation.class == ProducerSigned && revocation.Controller() != record.Agent():
		return nil, Errorf(SchemaViolation, "metadata.revoked_key_controller must be agent_id: nobody revokes another's key")
	case revocation.Fingerprint() == record.key.Key.Fingerprint():
		return nil, Errorf(KeyNotAuthorized, "a key cannot sign its own revocation")
	case record.keyAttestation != nil && !record.keyAttestation.terms.OrgWide:
		return nil, Errorf(KeyNotAuthorized, "a workload revokes keys only if its DID document lists it as org-wide")
	case record.keyAttestation.withdrawal() != nil:
		return nil, ErrAttestationWithdrawn
	}
	return revocation, nil
}

// VerifyRevocation verifies a record as a revocation. Where OutcomeOf its error
// is Failed the record revokes nothing. After any other error it still might.
func (v *Verifier) VerifyRevocation(ctx context.Context, candidate *Unverified) (*Revocation, error) {
	report := v.Authenticate(ctx, candidate)
	record := report.Authentic()
	if record != nil {
		return revocationIn(record, record.ID().Authority())
	}
	if did.IsKeyless(candidate.KeyID()) && candidate.IsIntact() {
		return nil, explainKeylessRevocation(candidate, report.Err())
	}
	if errors.Is(report.Err(), errRetiredKey) {
		return nil, fmt.Errorf("a revocation cannot be verified: %s", errRetiredKey.Message)
	}
	return nil, report.Err()
}

// speakingFor returns those of the revocations that speak for a body.
func speakingFor(body fields, revocations []*Revocation, trusted ...string) []*Revocation {
	return slices.DeleteFunc(slices.Clone(revocations), func(r *Revocation) bool { return !r.speaksFor(body, trusted...) })
}

// earliestRevocation returns the revocation that sets the boundary for the key
// that signed a body, or nil.
func earliestRevocation(revocations []*Revocation, body fields, fingerprint string) *Revocation {
	return earliestOf(speakingFor(body, revocations), fingerprint)
}

func earliestOf(revocations []*Revocation, fingerprint string) (earliest *Revocation) {
	for _, r := range revocations {
		if r.Fingerprint() == fingerprint && (earliest == nil || r.Since().Before(earliest.Since())) {
			earliest = r
		}
	}
	return earliest
}

// disowning returns the revocation of the key that signed an event, unless a
// receipt dates the event earlier.
func disowning(revocations []*Revocation, event Event) *Revocation {
	r := earliestOf(revocations, event.Fingerprint)
	if r == nil || r.Controller() != event.Actor || !event.AcceptedAt.IsZero() && event.AcceptedAt.Before(r.Since()) {
		return nil
	}
	return r
}

// String says since when the key is revoked, and on whose word.
func (r *Revocation) String() string {
	if r.withdrawn != nil {
		return fmt.Sprintf("from the start: %s has retracted its attestation %s (%s)", r.record.Agent(), r.record.ID(), ReasonAttestationWithdrawn)
	}
	return fmt.Sprintf("since %s (%s, by %s in %s)", FormatTime(r.Since()), r.class, r.record.Agent(), r.record.ID())
}

// KeyStanding is where a record's signature stands against revocations.
type KeyStanding string

// The standings.
const (
	KeyNotRevoked    KeyStanding = "not-revoked"
	KeyPreCompromise KeyStanding = "pre-compromise" // revoked, but a receipt dates the record earlier
	KeyRevoked       KeyStanding = "revoked"
	KeyUnplaceable   KeyStanding = "unplaceable" // revoked, and nothing dates the record
	KeyUnknown       KeyStanding = "unknown"     // the search did not finish
)

// place dates a record against the revocation. A receipt under a retired key
// cannot put it before the compromise: whoever has that key could backdate it.
func (r *Revocation) place(receipt *Receipt) KeyStanding {
	switch {
	case receipt == nil:
		return KeyUnplaceable
	case !receipt.CreatedAt().Before(r.Since()):
		return KeyRevoked
	case !receipt.key.Current:
		return KeyUnplaceable
	}
	return KeyPreCompromise
}

// errorFor returns nil for a record that is dated before the compromise.
func (r *Revocation) errorFor(standing KeyStanding) error {
	switch standing {
	case KeyRevoked:
		return fmt.Errorf("%w %v", ErrRevoked, r)
	case KeyUnplaceable:
		return fmt.Errorf("%w %v, and no receipt under a current key dates the record earlier", ErrRevoked, r)
	}
	return nil
}
