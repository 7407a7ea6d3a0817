package acdp

import "time"

// The stages that only a chain has. It shares the others with a Report.
const (
	stagePresence     Stage = "presence"
	stageIdentity     Stage = "identity"
	stageChainReceipt Stage = "registry_receipt"
	stageKey          Stage = "key"
	stageChainLog     Stage = "log"
	stageRetraction   Stage = "retraction"
)

// Each stage has its own type of value, spelled as in RFC-ACDP-0017 §7. That of the
// revocation stage is KeyStanding.
type (
	presenceValue   string
	identityValue   string
	hashValue       string
	signatureValue  string
	receiptValue    string
	keyValue        string
	logValue        string
	retractionValue string
)

const (
	presencePresent    presenceValue = "present"
	presenceNotYet     presenceValue = "not_yet_published"
	presenceCycle      presenceValue = "cycle"
	presenceWithheld   presenceValue = "withheld"
	presenceUnresolved presenceValue = "unresolved"
	presenceAbsent     presenceValue = "absent"

	identityOK       identityValue = "ok"
	identityMismatch identityValue = "mismatch"
	identityUnbound  identityValue = "unbound"

	hashOK       hashValue = "ok"
	hashMismatch hashValue = "mismatch"

	signatureOK           signatureValue = "ok"
	signatureInvalid      signatureValue = "invalid"
	signatureUnresolvable signatureValue = "unresolvable"

	receiptOK      receiptValue = "ok"
	receiptAbsent  receiptValue = "absent"
	receiptInvalid receiptValue = "invalid"

	// The key stage also repeats a KeyStanding that refuses the record.
	keyCurrent      keyValue = "current"
	keyHistorical   keyValue = "historical_receipt_attested"
	keyUnresolvable keyValue = "unresolvable"
	keyUnknown      keyValue = "unknown"

	logIncluded     logValue = "included"
	logAbsent       logValue = "absent"
	logCannotVerify logValue = "cannot_verify"
	logInvalid      logValue = "invalid"

	retractionNone    retractionValue = "not_retracted"
	retractionInForce retractionValue = "retracted"
	retractionUnknown retractionValue = "unknown"
	retractionInvalid retractionValue = "invalid"
)

// A basis is the kind of trust that a result rests on.
type basis string

const (
	basisSelf     basis = "self"
	basisPinned   basis = "pinned"
	basisRegistry basis = "registry"
	basisObserved basis = "observed"
)

// A result is what one stage found. A stage that did not run has no value.
type result[V ~string] struct {
	value      V
	basis      basis
	at         time.Time // of the evidence
	unprovable bool      // for want of evidence at the as-of time
}

type receiptResult struct {
	result[receiptValue]
	key        string // the fingerprint of the registry's
	keyRetired bool
}

type logResult struct {
	result[logValue]
	checkpoint *Checkpoint // if the record is included
	witnesses  int
}

type retractionResult struct {
	result[retractionValue]
	eventsAdmitted int
}

type revocationResult struct {
	result[KeyStanding]
	revokedBy ID
}

// stageResults is what one pass found of one record.
type stageResults struct {
	presence   result[presenceValue]
	identity   result[identityValue]
	hash       result[hashValue]
	signature  result[signatureValue]
	receipt    receiptResult
	key        result[keyValue]
	log        logResult
	retraction retractionResult
	revocation revocationResult
}

func (r revocationResult) refuses() bool { return r.value == KeyRevoked || r.value == KeyUnplaceable }

// countedEvents reports whether the stage got as far as admitting events.
func (r retractionResult) countedEvents() bool { return r.value != "" && r.value != retractionInvalid }

// object returns the stages of a verdict, as RFC-ACDP-0017 §9 writes them.
func (s *stageResults) object() object {
	stages := make(object, 9)
	s.presence.writeTo(stages, stagePresence)
	s.identity.writeTo(stages, stageIdentity)
	s.hash.writeTo(stages, StageContentHash)
	s.signature.writeTo(stages, StageSignature)
	s.key.writeTo(stages, stageKey)
	if receipt := s.receipt.writeTo(stages, stageChainReceipt); s.receipt.keyRetired {
		receipt["key_status"] = "historical"
	} else if s.receipt.value == receiptOK {
		receipt["key_status"] = "current"
	}
	if log := s.log.writeTo(stages, stageChainLog); s.log.value == logIncluded {
		log["tree_size"], log["checkpoint_time"] = s.log.checkpoint.Size(), s.log.checkpoint.json.Get("timestamp")
		log["witnesses"] = s.log.witnesses
	}
	if retraction := s.retraction.writeTo(stages, stageRetraction); s.retraction.countedEvents() {
		retraction["events_admitted"] = s.retraction.eventsAdmitted
	}
	if revocation := s.revocation.writeTo(stages, StageRevocation); s.revocation.revokedBy != "" {
		revocation["revocation_ctx_id"] = s.revocation.revokedBy
	}
	return stages
}

// writeTo adds a stage that ran, and returns it for its details to be added.
func (r result[V]) writeTo(stages object, stage Stage) object {
	if r.value == "" {
		return nil
	}
	written := object{"value": string(r.value)}
	put(written, "basis", string(r.basis))
	if !r.at.IsZero() {
		written["evidence_time"] = FormatTime(r.at)
	}
	if r.unprovable {
		written["reason"] = "no_evidence_at_as_of"
	}
	stages[string(stage)] = written
	return written
}
