package acdp

import (
	"slices"
)

// A ChainVerdict is the answer for one record of a chain, or for all.
type ChainVerdict string

// The verdicts, from best to worst.
const (
	ChainOK          ChainVerdict = "ok"
	ChainWithCaveats ChainVerdict = "ok_with_caveats"
	ChainUnknown     ChainVerdict = "unknown"
	ChainRefused     ChainVerdict = "refused"
)

func (v ChainVerdict) worse(other ChainVerdict) ChainVerdict {
	order := []ChainVerdict{ChainOK, ChainWithCaveats, ChainUnknown, ChainRefused}
	return order[max(slices.Index(order, v), slices.Index(order, other))]
}

// A stageRule is what the values of one stage mean for a verdict.
type stageRule[V ~string] struct {
	stage            Stage
	refused, unknown []V
	caveat           V
	caveatName       string
}

// The rules of RFC-ACDP-0017 §8.1.
var (
	presenceRule = stageRule[presenceValue]{
		stage:   stagePresence,
		refused: []presenceValue{presenceCycle, presenceNotYet},
		unknown: []presenceValue{presenceWithheld, presenceUnresolved, presenceAbsent},
	}
	identityRule = stageRule[identityValue]{
		stage:   stageIdentity,
		refused: []identityValue{identityMismatch},
		caveat:  identityUnbound, caveatName: "identity_unbound",
	}
	hashRule      = stageRule[hashValue]{stage: StageContentHash, refused: []hashValue{hashMismatch}}
	signatureRule = stageRule[signatureValue]{stage: StageSignature, refused: []signatureValue{signatureInvalid, signatureUnresolvable}}
	receiptRule   = stageRule[receiptValue]{stage: stageChainReceipt, unknown: []receiptValue{receiptInvalid}}
	chainKeyRule  = stageRule[keyValue]{
		stage:   stageKey,
		refused: []keyValue{keyUnresolvable},
		unknown: []keyValue{keyUnknown},
		caveat:  keyHistorical, caveatName: "historical_key",
	}
	logRule = stageRule[logValue]{
		stage:   stageChainLog,
		unknown: []logValue{logInvalid},
		caveat:  logCannotVerify, caveatName: "log_cannot_verify",
	}
	retractionRule = stageRule[retractionValue]{
		stage:   stageRetraction,
		unknown: []retractionValue{retractionUnknown, retractionInvalid},
		caveat:  retractionInForce, caveatName: "retracted",
	}
	revocationRule = stageRule[KeyStanding]{
		stage:   StageRevocation,
		refused: []KeyStanding{KeyRevoked, KeyUnplaceable},
		unknown: []KeyStanding{KeyUnknown},
		caveat:  KeyPreCompromise, caveatName: "pre_compromise",
	}
)

func judge(s stageResults, isUndated bool) *NodeVerdict {
	v := &NodeVerdict{Verdict: ChainOK, Retracted: s.retraction.value == retractionInForce, stages: s}
	presenceRule.apply(v, s.presence)
	identityRule.apply(v, s.identity)
	hashRule.apply(v, s.hash)
	signatureRule.apply(v, s.signature)
	receiptRule.apply(v, s.receipt.result)
	chainKeyRule.apply(v, s.key)
	logRule.apply(v, s.log.result)
	retractionRule.apply(v, s.retraction.result)
	revocationRule.apply(v, s.revocation.result)
	v.caveatIf(isUndated, "undated")
	v.caveatIf(s.receipt.keyRetired, "historical_receipt_key")
	slices.Sort(v.Faults)
	slices.Sort(v.Caveats)
	return v
}

func (rule stageRule[V]) apply(v *NodeVerdict, r result[V]) {
	fault := func(verdict ChainVerdict) {
		v.Verdict, v.Faults = v.Verdict.worse(verdict), append(v.Faults, string(rule.stage)+" "+string(r.value))
	}
	switch {
	case r.value == "":
		return
	case slices.Contains(rule.refused, r.value):
		fault(ChainRefused)
	case slices.Contains(rule.unknown, r.value):
		fault(ChainUnknown)
	}
	v.caveatIf(r.value == rule.caveat, rule.caveatName)
	v.caveatIf(r.basis == basisObserved, "observed_basis")
}

func (v *NodeVerdict) caveatIf(holds bool, name string) {
	if holds && !slices.Contains(v.Caveats, name) {
		v.Verdict, v.Caveats = v.Verdict.worse(ChainWithCaveats), append(v.Caveats, name)
	}
}

// A passOf picks one of a node's two verdicts.
type passOf func(*ChainNode) *NodeVerdict

func latestOf(node *ChainNode) *NodeVerdict { return node.Latest }
func asOfOf(node *ChainNode) *NodeVerdict   { return node.AsOf }

func (c *Chain) worst(pass passOf) ChainVerdict {
	worst := ChainOK
	if c.Control != "" {
		worst = ChainUnknown
	}
	for _, node := range c.Nodes {
		worst = worst.worse(pass(node).Verdict)
	}
	return worst
}
