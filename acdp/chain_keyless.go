package acdp

import (
	"context"
	"errors"
	"time"

	"github.com/kedge-acdp/kedge/did"
)

// This file places the steps of RFC-ACDP-0021 §8.1 among a chain's stages, as its §10 says.

const pinnedKeyAttesters = "keyless_attesters"

// errAttesterUnchecked marks an attestation that is there, and that the pass cannot or may not go by.
var errAttesterUnchecked = errors.New("the key attestation cannot be evaluated")

// keylessFindings are set for an entry whose key is attested.
type keylessFindings struct {
	attestation *KeyAttestation
	withdrawnAt time.Time
	isPlaced    bool // the attester's receipt dates the entry within the key's time
}

// locateKey finds the key that signed an entry.
func (p *chainPass) locateKey(ctx context.Context, f *findings) (did.Method, error) {
	if !f.body.isKeyless() {
		return p.snapshots.locate(ctx, f.body.body.Get("signature"), f.body.Agent())
	}
	id := f.body.KeyAttestationID()
	switch claimed := bodyOf(p.entries[id]); {
	case id == "" || !did.IsKeyless(f.body.KeyID()):
		return did.Method{}, errOtherKeyAttested
	case !p.entries[id].Exists():
		return did.Method{}, errKeyNotInEvidence
	case claimed.ID() != id:
		return did.Method{}, errAttesterUnchecked
	case !f.body.names(claimed) || claimed.isKeyless():
		return did.Method{}, errOtherAttestation
	}
	found, err := p.readKeyAttestation(ctx, id)
	if err != nil {
		return did.Method{}, err
	}
	if !found.attestation.terms.binds(f.body) {
		return did.Method{}, errOtherKeyAttested
	}
	f.keylessFindings = found
	return found.attestation.terms.method(), nil
}

func (p *chainPass) readKeyAttestation(ctx context.Context, id ID) (keylessFindings, error) {
	f := p.examine(ctx, id)
	terms, err := f.body.KeyTerms()
	record := f.record()
	switch {
	case f.receipt != nil && !p.admits(f.receipt.CreatedAt()):
		return keylessFindings{}, errKeyNotInEvidence
	case !f.entry.Get("registry_receipt").Exists() || p.snapshots[f.body.Agent()] == nil:
		return keylessFindings{}, errAttesterUnchecked
	case err != nil || record == nil || f.receipt == nil:
		return keylessFindings{}, invalidAttestation(err)
	case !p.isPinned(pinnedKeyAttesters, record.Agent()):
		return keylessFindings{}, errAttesterUnchecked
	}
	retraction := p.retractionStage(f)
	record.lifecycle.Retracted = retraction.value == retractionInForce
	for _, event := range f.events[:retraction.eventsAdmitted] {
		record.events = append(record.events, event.Event)
	}
	return keylessFindings{attestation: &KeyAttestation{terms, record}, withdrawnAt: retraction.at}, nil
}

// placeKey holds an attested key to the entry's receipt, and to its controller's snapshot.
func (p *chainPass) placeKey(f *findings) {
	if f.keyErr = f.attestation.checkPlace(f.receipt, nil); f.keyErr != nil {
		return
	}
	f.isPlaced = true
	if controller := p.snapshots[f.body.Agent()]; controller == nil {
		f.keyErr = errKeyNotInEvidence
	} else if document := controller.document(); document != nil {
		_, f.key.Current = document.Grant(f.attestation.terms.Workload)
	}
}

// keylessRevoker returns an entry with an attested key as the record of a revocation, or
// nil if that revokes nothing. One that is doubtful has not been verified.
func (f *findings) keylessRevoker() (_ *Record, isDoubtful bool) {
	switch {
	case !f.isIntact():
	case f.isPlaced && f.signatureErr == nil:
		return &Record{fields: f.body, key: f.key, receipt: f.receipt, keyAttestation: f.attestation}, false
	case f.attestation == nil && (errors.Is(f.keyErr, errKeyNotInEvidence) || errors.Is(f.keyErr, errAttesterUnchecked)):
		return &Record{fields: f.body}, true
	}
	return nil, false
}

// withdrawal returns the revocation that a retraction of the entry's attestation amounts to.
func (f *findings) withdrawal() []*Revocation {
	if !f.isPlaced {
		return nil
	}
	return f.attestation.withdrawal()
}
