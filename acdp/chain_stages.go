package acdp

import (
	"errors"
	"slices"
	"time"

	"github.com/kedge-acdp/kedge/did"
)

// The stages that only a chain has. It shares the others with a Report.
const (
	stagePresence     Stage = "presence"
	stageIdentity     Stage = "identity"
	stageChainReceipt Stage = "registry_receipt"
	stageKey          Stage = "key"
	stageChainLog     Stage = "log"
	stageRetraction   Stage = "retraction"
)

// A stageResult is the value of one stage, in the words of RFC-ACDP-0017 §7.
type stageResult struct {
	value      string
	basis      string
	at         time.Time // of the evidence
	unprovable bool      // for want of evidence at the as-of time
	details    object
}

type stageResults map[Stage]stageResult

func (p *chainPass) stages(f *findings) stageResults {
	receipt := p.receiptStage(f)
	presence := stageResult{value: "present", basis: receipt.basis, at: receipt.at}
	if f.receipt != nil && !p.admits(receipt.at) {
		presence.value = "not_yet_published"
		return stageResults{stagePresence: presence}
	}
	results := stageResults{
		stagePresence:     presence,
		stageIdentity:     {value: "ok", basis: receipt.basis},
		StageContentHash:  {value: "ok", basis: basisSelf},
		stageChainReceipt: receipt,
		stageChainLog:     p.logStage(f),
		stageRetraction:   p.retractionStage(f),
		StageRevocation:   p.revocationStage(f),
	}
	if f.misfiled {
		results[stageIdentity] = stageResult{value: "mismatch"}
	} else if f.receipt == nil {
		results[stageIdentity] = stageResult{value: "unbound"}
	}
	if f.altered {
		results[StageContentHash] = stageResult{value: "mismatch", basis: basisSelf}
	}
	p.addKeyStages(results, f)
	if results.isRevoked() {
		revocation := results[StageRevocation]
		results[stageKey] = stageResult{value: revocation.value, basis: revocation.basis, at: revocation.at}
	}
	return results
}

func (s stageResults) isRevoked() bool {
	standing := KeyStanding(s[StageRevocation].value)
	return standing == KeyRevoked || standing == KeyUnplaceable
}

func (s stageResults) isRetracted() bool { return s[stageRetraction].value == "retracted" }

func (p *chainPass) addKeyStages(results stageResults, f *findings) {
	unresolvable := stageResult{value: "unresolvable"}
	if errors.Is(f.keyErr, errKeyNotInEvidence) && p.isAsOf() {
		results[stageKey] = stageResult{value: "unknown", unprovable: true}
		return
	}
	if f.keyErr != nil {
		results[stageKey], results[StageSignature] = unresolvable, unresolvable
		return
	}

	key := stageResult{value: "current", basis: basisSelf}
	if !did.IsKey(f.body.Agent()) {
		source := p.snapshots[f.body.Agent()]
		key.basis, key.at = source.basis, source.at
	}
	signature := stageResult{value: "ok", basis: key.basis}
	if f.signatureErr != nil {
		signature.value = "invalid"
	}
	switch {
	case f.key.Current:
	case f.receipt != nil:
		key.value = "historical_receipt_attested"
	default:
		key = unresolvable
	}
	results[stageKey], results[StageSignature] = key, signature
}

func (p *chainPass) registryBasis(f *findings) string {
	if p.isPinned("registries", f.registry) {
		return basisPinned
	}
	return basisRegistry
}

func (p *chainPass) receiptStage(f *findings) stageResult {
	switch {
	case f.receiptErr != nil:
		onlyLaterSnapshots := p.snapshots[f.registry] == nil && p.histories[f.registry] != nil
		return stageResult{value: "invalid", unprovable: onlyLaterSnapshots && CodeOf(f.receiptErr) == KeyResolutionUnreachable}
	case f.receipt == nil:
		return stageResult{value: "absent"}
	}
	keyStatus := "current"
	if !f.receipt.key.Current {
		keyStatus = "historical"
	}
	return stageResult{value: "ok", basis: p.registryBasis(f), at: f.receipt.CreatedAt(), details: object{"key_status": keyStatus}}
}

func (p *chainPass) logStage(f *findings) stageResult {
	signedAt := f.entry.Get("log_inclusion").Get("log_checkpoint").Get("timestamp")
	switch {
	case !signedAt.Exists() || !p.admits(timeOf(signedAt.Text())):
		return stageResult{value: "absent"}
	case f.receipt == nil || f.logKeyMissing:
		return stageResult{value: "cannot_verify"}
	case f.inclusion == nil:
		return stageResult{value: "invalid"}
	}
	tree := f.inclusion.checkpoint.Tree()
	return stageResult{value: "included", basis: p.registryBasis(f), details: object{
		"tree_size": tree.Size, "checkpoint_time": signedAt, "witnesses": len(p.witnesses[tree]),
	}}
}

// eventBasis returns what an event rests on, or "" if the pass does not admit it.
func (p *chainPass) eventBasis(event eventFindings) string {
	if !event.acceptedAt.IsZero() {
		// Today's document may have retired a key that the receipt shows in its time.
		if p.admits(event.acceptedAt) && (event.authorized || event.onRegistrysWord || event.signed && !p.isAsOf()) {
			return basisRegistry
		}
	} else if event.authorized && (!p.isAsOf() || p.BelieveEventTimes && p.admits(event.occurredAt)) {
		return basisObserved
	}
	return ""
}

func (p *chainPass) retractionStage(f *findings) stageResult {
	var times []time.Time
	for _, event := range f.events {
		if !event.acceptedAt.IsZero() && p.admits(event.acceptedAt) {
			times = append(times, event.acceptedAt)
		}
	}
	if !slices.IsSortedFunc(times, time.Time.Compare) {
		return stageResult{value: "invalid"}
	}

	admitted := func(event eventFindings) bool { return p.eventBasis(event) != "" }
	result, count := stageResult{value: "not_retracted"}, 0
	for ; count < len(f.events) && admitted(f.events[count]); count++ {
		event := f.events[count]
		if result.at = event.acceptedAt; result.basis != basisObserved {
			result.basis = p.eventBasis(event)
		}
		switch event.kind {
		case Retraction:
			result.value = "retracted"
		case Republication:
			result.value = "not_retracted"
		}
	}
	if p.isAsOf() && slices.ContainsFunc(f.events[count:], admitted) {
		result = stageResult{value: "unknown"}
	}
	result.details = object{"events_admitted": count}
	return result
}

func (p *chainPass) revocationStage(f *findings) stageResult {
	producer, fingerprint := f.body.Agent(), f.fingerprint()
	result := stageResult{value: string(KeyUnknown)}
	if fingerprint == "" && p.hasRevocations(f.body) {
		return result
	}
	revocation := earliestRevocation(p.revocations[producer][fingerprint], f.body, fingerprint)
	if revocation != nil {
		result = placeInChain(revocation, f.receipt)
	}
	isRefused := revocation != nil && KeyStanding(result.value) != KeyPreCompromise
	if doubts := p.keyless[producer][fingerprint]; len(doubts) > 0 && !isRefused {
		return stageResult{value: string(KeyUnknown), details: object{"revocation_ctx_id": doubts[0].record.ID()}}
	}
	if search, pinned := p.discovery(producer); revocation == nil && search.Exists() {
		result = stageResult{value: string(KeyNotRevoked), basis: basisObserved, at: timeOf(search.Get("completed_at").Text())}
		if pinned {
			result.basis = basisPinned
		}
	}
	return result
}

func placeInChain(revocation *Revocation, receipt *Receipt) stageResult {
	// In a chain, a receipt under a retired key dates a record on neither side.
	if receipt != nil && !receipt.key.Current {
		receipt = nil
	}
	result := stageResult{value: string(revocation.place(receipt)), basis: basisRegistry, details: object{"revocation_ctx_id": revocation.record.ID()}}
	if revocation.record.receipt != nil {
		result.at = revocation.record.receipt.CreatedAt()
	}
	return result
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
