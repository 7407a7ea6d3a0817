package acdp

import (
	"errors"
	"slices"
	"time"

	"github.com/kedge-acdp/kedge/did"
)

// stages runs the stages of RFC-ACDP-0017 §7 on an entry that the bundle has.
func (p *chainPass) stages(f *findings) stageResults {
	receipt := p.receiptStage(f)
	presence := result[presenceValue]{value: presencePresent, basis: receipt.basis, at: receipt.at}
	if f.receipt != nil && !p.admits(receipt.at) {
		presence.value = presenceNotYet
		return stageResults{presence: presence}
	}
	s := stageResults{
		presence:   presence,
		identity:   identityStage(f, receipt.basis),
		hash:       hashStage(f),
		receipt:    receipt,
		log:        p.logStage(f),
		retraction: p.retractionStage(f),
		revocation: p.revocationStage(f),
	}
	s.key, s.signature = p.keyStages(f)
	if s.revocation.refuses() {
		s.key = result[keyValue]{value: keyValue(s.revocation.value), basis: s.revocation.basis, at: s.revocation.at}
	}
	return s
}

func identityStage(f *findings, receiptBasis basis) result[identityValue] {
	switch {
	case f.misfiled:
		return result[identityValue]{value: identityMismatch}
	case f.receipt == nil:
		return result[identityValue]{value: identityUnbound}
	}
	return result[identityValue]{value: identityOK, basis: receiptBasis}
}

func hashStage(f *findings) result[hashValue] {
	if f.altered {
		return result[hashValue]{value: hashMismatch, basis: basisSelf}
	}
	return result[hashValue]{value: hashOK, basis: basisSelf}
}

func (p *chainPass) keyStages(f *findings) (key result[keyValue], signature result[signatureValue]) {
	if errors.Is(f.keyErr, errKeyNotInEvidence) && p.isAsOf() {
		key.value, key.unprovable = keyUnknown, true
		return key, signature
	}
	if f.keyErr != nil {
		key.value, signature.value = keyUnresolvable, signatureUnresolvable
		return key, signature
	}

	key.value, key.basis = keyCurrent, basisSelf
	if f.attestation != nil {
		key.basis, key.at = p.registryBasis(f), f.receipt.CreatedAt()
	} else if !did.IsKey(f.body.Agent()) {
		source := p.snapshots[f.body.Agent()]
		key.basis, key.at = source.basis, source.at
	}
	signature.value, signature.basis = signatureOK, key.basis
	if f.signatureErr != nil {
		signature.value = signatureInvalid
	}
	if !maySign(f.key, f.receipt) {
		key = result[keyValue]{value: keyUnresolvable}
	} else if !f.key.Current {
		key.value = keyHistorical
	}
	return key, signature
}

func (p *chainPass) registryBasis(f *findings) basis {
	if p.isPinned("registries", f.registry) {
		return basisPinned
	}
	return basisRegistry
}

func (p *chainPass) receiptStage(f *findings) (r receiptResult) {
	switch {
	case f.receiptErr != nil:
		onlyLaterSnapshots := p.snapshots[f.registry] == nil && p.histories[f.registry] != nil
		r.value, r.unprovable = receiptInvalid, onlyLaterSnapshots && CodeOf(f.receiptErr) == KeyResolutionUnreachable
	case f.receipt == nil:
		r.value = receiptAbsent
	default:
		r.value, r.basis, r.at = receiptOK, p.registryBasis(f), f.receipt.CreatedAt()
		r.key, r.keyRetired = f.receipt.key.Key.Fingerprint(), !f.receipt.key.Current
	}
	return r
}

func (p *chainPass) logStage(f *findings) (r logResult) {
	signedAt := f.entry.Get("log_inclusion").Get("log_checkpoint").Get("timestamp")
	switch {
	case !signedAt.Exists() || !p.admits(timeOf(signedAt.Text())):
		r.value = logAbsent
	case f.receipt == nil || f.logKeyMissing:
		r.value = logCannotVerify
	case f.inclusion == nil:
		r.value = logInvalid
	default:
		r.value, r.basis = logIncluded, p.registryBasis(f)
		r.checkpoint, r.witnesses = f.inclusion.checkpoint, len(p.witnesses[f.inclusion.checkpoint.Tree()])
	}
	return r
}

// eventBasis returns what an event rests on, or "" if the pass does not admit it.
func (p *chainPass) eventBasis(event eventFindings) basis {
	if !event.AcceptedAt.IsZero() {
		// Today's document may have retired a key that the receipt shows in its time.
		if p.admits(event.AcceptedAt) && (event.authorized || event.onRegistrysWord || event.Signed && !p.isAsOf()) {
			return basisRegistry
		}
	} else if event.authorized && (!p.isAsOf() || p.BelieveEventTimes && p.admits(event.OccurredAt)) {
		return basisObserved
	}
	return ""
}

func (p *chainPass) retractionStage(f *findings) (r retractionResult) {
	if !p.receiptsAreInOrder(f.events) {
		r.value = retractionInvalid
		return r
	}
	admitted := func(event eventFindings) bool { return p.eventBasis(event) != "" }
	var lifecycle Lifecycle
	for _, event := range f.events {
		if !admitted(event) {
			break
		}
		r.eventsAdmitted++
		if r.at = event.AcceptedAt; r.basis != basisObserved {
			r.basis = p.eventBasis(event)
		}
		lifecycle.Apply(event.Type)
	}
	if r.value = retractionNone; lifecycle.Retracted {
		r.value = retractionInForce
	}
	if p.isAsOf() && slices.ContainsFunc(f.events[r.eventsAdmitted:], admitted) {
		r.result = result[retractionValue]{value: retractionUnknown}
	}
	return r
}

func (p *chainPass) receiptsAreInOrder(events []eventFindings) bool {
	var times []time.Time
	for _, event := range events {
		if !event.AcceptedAt.IsZero() && p.admits(event.AcceptedAt) {
			times = append(times, event.AcceptedAt)
		}
	}
	return slices.IsSortedFunc(times, time.Time.Compare)
}

func (p *chainPass) revocationStage(f *findings) (r revocationResult) {
	producer, fingerprint := f.body.Agent(), f.fingerprint()
	r.value = KeyUnknown
	if fingerprint == "" && p.hasRevocations(f.body) {
		return r
	}
	revocation := earliestRevocation(slices.Concat(p.revocations[producer][fingerprint], f.withdrawal()), f.body, fingerprint)
	if revocation != nil {
		if r = placeInChain(revocation, f.receipt); revocation.withdrawn != nil {
			r.at = f.withdrawnAt
		}
	}
	if doubts := p.doubtful[producer][fingerprint]; len(doubts) > 0 && !r.refuses() {
		return revocationResult{result[KeyStanding]{value: KeyUnknown}, doubts[0].record.ID()}
	}
	if search, pinned := p.discovery(producer); revocation == nil && search.Exists() {
		r.value, r.basis, r.at = KeyNotRevoked, basisObserved, timeOf(search.Get("completed_at").Text())
		if pinned {
			r.basis = basisPinned
		}
	}
	return r
}

func placeInChain(revocation *Revocation, receipt *Receipt) (r revocationResult) {
	// In a chain, a receipt under a retired key dates a record on neither side.
	if receipt != nil && !receipt.key.Current {
		receipt = nil
	}
	r.value, r.basis, r.revokedBy = revocation.place(receipt), basisRegistry, revocation.record.ID()
	if revocation.record.receipt != nil {
		r.at = revocation.record.receipt.CreatedAt()
	}
	return r
}

// hasRevocations reports whether any key of a body's producer is revoked.
func (p *chainPass) hasRevocations(body fields) bool {
	for fingerprint, revocations := range p.revocations[body.Agent()] {
		if earliestRevocation(revocations, body, fingerprint) != nil {
			return true
		}
	}
	return false
}
