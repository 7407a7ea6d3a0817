package acdp

import (
	"bytes"

	"github.com/kedge-acdp/kedge/canon"
)

// Unverified is a publish request, a body or an envelope that nobody has checked.
// Its fields are claims until a Verifier turns it into a Record.
type Unverified struct {
	fields
	envelope canon.Value // missing for a request or a bare body
	received []byte      // the text, if its canonical form rounds a number: only to explain a wrong hash
}

// Parse reads a publish request, a body or an envelope. It refuses only text that
// is not JSON.
func Parse(text []byte) (*Unverified, error) {
	var received []byte
	document, err := parseWith(text, func(written canon.Value) (canon.Value, error) {
		if written.CheckExact() != nil {
			received = bytes.Clone(text)
		}
		return written.Canonical()
	})
	if err != nil {
		return nil, err
	}
	u := unverified(document)
	u.received = received
	return u, nil
}

// ParseLineage reads the answer to GET /lineages/{lineage_id}.
func ParseLineage(text []byte) ([]*Unverified, error) {
	array, err := parseAs(list(anything, 0, unbounded), text)
	if err != nil {
		return nil, err
	}
	versions := make([]*Unverified, array.Len())
	for i, version := range array.Elements() {
		versions[i] = unverified(version)
	}
	return versions, nil
}

func unverified(document canon.Value) *Unverified {
	// A body may have an unknown member named body, but it also has a signature.
	if body := document.Get("body"); body.Exists() && !document.Get("signature").Exists() {
		return &Unverified{fields: fields{body}, envelope: document}
	}
	return &Unverified{fields: fields{document}}
}

// JSON returns the whole document in canonical form.
func (u *Unverified) JSON() []byte {
	if u.envelope.Exists() {
		return bytes.Clone(u.envelope.Raw())
	}
	return bytes.Clone(u.body.Raw())
}

// IsEnvelope reports whether the document has a registry's state beside its body.
func (u *Unverified) IsEnvelope() bool { return u.envelope.Exists() }

// IsIntact reports whether the document is well formed and has the hash that it states.
// That says nothing of who made it.
func (u *Unverified) IsIntact() bool { return u.checkShape() == nil && u.checkContentHash() == nil }

// Status returns the status that an envelope states, or "".
func (u *Unverified) Status() Status { return Status(u.state().Get("status").Text()) }

func (u *Unverified) state() canon.Value   { return u.envelope.Get("registry_state") }
func (u *Unverified) receipt() canon.Value { return u.envelope.Get("registry_receipt") }

// isPublished tells a body or an envelope from a publish request.
func (u *Unverified) isPublished() bool {
	return u.envelope.Exists() || u.body.Get("ctx_id").Exists()
}

var envelopeShape = open(members{"body": bodyShape, "registry_state": stateShape})

func (u *Unverified) checkShape() error {
	switch {
	case u.envelope.Exists():
		return envelopeShape.check(u.envelope)
	case u.isPublished():
		return bodyShape.check(u.body)
	}
	return requestShape.check(u.body)
}

// CheckVersions checks the order in which a registry lists the versions of a lineage.
// Some between them may be hidden from the reader.
func CheckVersions(versions []*Unverified) error {
	for i := 1; i < len(versions); i++ {
		earlier, later := versions[i-1], versions[i]
		isNext := later.Version() == earlier.Version()+1
		if later.Version() <= earlier.Version() || later.Agent() != earlier.Agent() || isNext != later.succeeds(earlier.fields) {
			return Errorf(SchemaViolation, "the registry lists version %d after one that it does not follow", later.Version())
		}
	}
	return nil
}
