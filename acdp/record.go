package acdp

import (
	"bytes"
	"slices"
	"time"

	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/did"
)

// A Record is a body whose schema, content hash and signature have been verified.
// Only a Verifier makes one, and it shows only the canonical form that was signed.
//
// A signature says who made a record, not that they deserve trust: compare Agent
// with the signers that you expect.
type Record struct {
	fields
	key        did.Method
	envelope   canon.Value
	receipt    *Receipt
	inclusion  *Inclusion
	events     []Event
	isAbridged bool

	keyAttestation *KeyAttestation // or nil

	lifecycle Lifecycle
	stated    Status           // by the registry, if it was asked
	now       func() time.Time // nil for time.Now
}

// Key returns the key that signed the record. One that is not Current has been
// retired, and a receipt attests that it signed in its time.
func (r *Record) Key() did.Method { return r.key }

// Receipt returns the registry's receipt, or nil unless one was verified.
func (r *Record) Receipt() *Receipt { return r.receipt }

// Inclusion returns the record's place in the log, or nil unless it was proved.
func (r *Record) Inclusion() *Inclusion { return r.inclusion }

// Status returns the record's status, or "" if nothing told it. A record that is
// kept for long enough expires.
func (r *Record) Status() Status {
	lifecycle, now := r.lifecycle, time.Now
	if r.now != nil {
		now = r.now
	}
	lifecycle.accept(r.stated)
	lifecycle.Expires, lifecycle.ExpiresAt = r.body.Get("expires_at").Exists(), r.ExpiresAt()
	if status := lifecycle.Status(now()); status != Active {
		return status
	}
	return r.stated
}

// IsCurrent reports whether nothing says that the record is superseded, expired
// or retracted.
func (r *Record) IsCurrent() bool {
	status := r.Status()
	return !status.IsWithdrawn() && status != Expired
}

// Succeeds reports whether r is the next version of earlier: it names it, and has
// the same producer, registry and lineage.
func (r *Record) Succeeds(earlier *Record) bool { return r.succeeds(earlier.fields) }

func (f fields) succeeds(earlier fields) bool {
	return f.Supersedes() == earlier.ID() && f.Agent() == earlier.Agent() && f.Lineage() == earlier.Lineage() &&
		f.ID().Authority() == earlier.ID().Authority()
}

// Events returns the record's retractions and republications, oldest first.
func (r *Record) Events() []Event { return slices.Clone(r.events) }

// JSON returns the record in canonical form: as an envelope where it came in one,
// with the proof of its inclusion if that was verified.
func (r *Record) JSON() []byte {
	if !r.envelope.Exists() {
		return bytes.Clone(r.body.Raw())
	}
	envelope := object{"body": r.body, "registry_state": r.envelope.Get("registry_state")}
	if r.receipt != nil {
		envelope["registry_receipt"] = r.receipt.json
	}
	if r.inclusion != nil {
		envelope["log_inclusion"] = r.inclusion.json
	}
	text, _ := canon.Marshal(envelope) // of canonical values, so it cannot fail
	return text
}

// A Receipt is a registry's verified statement that it accepted a record, under
// which names and when (RFC-ACDP-0010).
type Receipt struct {
	json canon.Value
	key  did.Method
}

// Registry returns the DID of the registry.
func (r *Receipt) Registry() string { return r.json.Get("registry_did").Text() }

// CreatedAt returns when the registry accepted the record.
func (r *Receipt) CreatedAt() time.Time { return timeOf(r.json.Get("created_at").Text()) }

// Key returns the registry's key. One that is not Current has been retired.
func (r *Receipt) Key() did.Method { return r.key }

// JSON returns the receipt in canonical form.
func (r *Receipt) JSON() []byte { return bytes.Clone(r.json.Raw()) }
