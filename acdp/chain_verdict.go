package acdp

import (
	"maps"
	"slices"
	"time"

	"github.com/kedge-acdp/kedge/canon"
)

const chainVerdictKind = "acdp-chain-verdict/1"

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

// The rules of RFC-ACDP-0017 §8.1, by stage and value.
var (
	chainFaults = map[Stage]map[string]ChainVerdict{
		stagePresence: {
			"cycle": ChainRefused, "not_yet_published": ChainRefused,
			"withheld": ChainUnknown, "unresolved": ChainUnknown, "absent": ChainUnknown,
		},
		stageIdentity:     {"mismatch": ChainRefused},
		StageContentHash:  {"mismatch": ChainRefused},
		StageSignature:    {"invalid": ChainRefused, "unresolvable": ChainRefused},
		stageChainReceipt: {"invalid": ChainUnknown},
		stageKey:          {"unresolvable": ChainRefused, "unknown": ChainUnknown},
		stageChainLog:     {"invalid": ChainUnknown},
		stageRetraction:   {"unknown": ChainUnknown, "invalid": ChainUnknown},
		StageRevocation:   {"revoked": ChainRefused, "unplaceable": ChainRefused, "unknown": ChainUnknown},
	}
	chainCaveats = map[Stage]map[string]string{
		stageIdentity:   {"unbound": "identity_unbound"},
		stageKey:        {"historical_receipt_attested": "historical_key"},
		stageChainLog:   {"cannot_verify": "log_cannot_verify"},
		stageRetraction: {"retracted": "retracted"},
		StageRevocation: {"pre-compromise": "pre_compromise"},
	}
)

func judge(stages stageResults, isUndated bool) *NodeVerdict {
	v := &NodeVerdict{Verdict: ChainOK, Retracted: stages.isRetracted(), stages: stages}
	caveat := func(holds bool, word string) {
		if holds && !slices.Contains(v.Caveats, word) {
			v.Verdict, v.Caveats = v.Verdict.worse(ChainWithCaveats), append(v.Caveats, word)
		}
	}
	caveat(isUndated, "undated")
	caveat(stages[stageChainReceipt].details["key_status"] == "historical", "historical_receipt_key")
	for stage, result := range stages {
		if verdict, isFault := chainFaults[stage][result.value]; isFault {
			v.Verdict, v.Faults = v.Verdict.worse(verdict), append(v.Faults, string(stage)+" "+result.value)
		}
		word, isCaveat := chainCaveats[stage][result.value]
		caveat(isCaveat, word)
		caveat(result.basis == basisObserved, "observed_basis")
	}
	slices.Sort(v.Faults)
	slices.Sort(v.Caveats)
	return v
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

func (c *Chain) taintedPaths(pass passOf, paths map[ID][]ID) (tainted [][]ID) {
	for _, node := range c.Nodes {
		if verdict := pass(node); verdict.Verdict == ChainRefused || verdict.Retracted {
			tainted = append(tainted, paths[node.ID])
		}
	}
	slices.SortFunc(tainted, slices.Compare)
	return tainted
}

// seal writes the verdict and its digests (RFC-ACDP-0017 §9). It builds the as-of
// projection first, and then adds what only the whole verdict has.
func (r *chainRun) seal(c *Chain) error {
	paths := r.walk.paths()
	nodes, verdicts, tainted := make([]object, len(c.Nodes)), object{"as_of": orNull(c.AsOf)}, object{"as_of": nil}
	for i, node := range c.Nodes {
		nodes[i] = object{"ctx_id": node.ID, "depth": node.Depth, "as_of": node.AsOf.object()}
		if node.Latest.stages[stagePresence].value == "present" {
			nodes[i]["derived_from"] = node.Sources
		}
	}
	whole := object{
		"verdict_version":         chainVerdictKind,
		"roots":                   c.Roots,
		"as_of":                   timeOrNull(r.AsOf),
		"limits":                  object{"max_depth": r.limits.Depth, "max_nodes": r.limits.Nodes, "max_fanout": r.limits.Fanout},
		"require_attested_events": !r.BelieveEventTimes,
		"options_digest":          nil,
		"complete":                c.Control == "",
		"control":                 orNull(c.Control),
		"frontier":                c.Frontier,
		"nodes":                   nodes,
		"chain":                   verdicts,
		"tainted_paths":           tainted,
	}
	if r.pinned.Len() > 0 {
		whole["options_digest"] = hashOf(r.pinned.Raw())
	}
	if r.asOf != nil {
		tainted["as_of"] = c.taintedPaths(asOfOf, paths)
		projection, err := canon.Marshal(whole)
		if err != nil {
			return err
		}
		c.AsOfDigest = hashOf(projection)
	}

	var drifts []object
	for i, node := range c.Nodes {
		nodes[i]["latest"] = node.Latest.object()
		for _, kind := range node.Drift {
			drifts = append(drifts, object{"ctx_id": node.ID, "kind": kind})
		}
	}
	verdicts["latest"], tainted["latest"] = c.Latest, c.taintedPaths(latestOf, paths)
	whole["horizon"], whole["evidence_digest"], whole["drift"] = timeOrNull(c.Horizon), hashOf(r.bundle.Raw()), drifts
	unsealed, err := canon.From(whole)
	if err != nil {
		return err
	}
	c.Digest = hashOf(unsealed.Raw())
	c.json, err = canon.Marshal(canon.Extended{Base: unsealed, With: object{"as_of_digest": orNull(c.AsOfDigest), "verdict_digest": c.Digest}})
	return err
}

func (v *NodeVerdict) object() any {
	if v == nil {
		return nil
	}
	stages := make(object, len(v.stages))
	for stage, result := range v.stages {
		written := object{"value": result.value}
		maps.Copy(written, result.details)
		if result.basis != "" {
			written["basis"] = result.basis
		}
		if !result.at.IsZero() {
			written["evidence_time"] = FormatTime(result.at)
		}
		if result.unprovable {
			written["reason"] = "no_evidence_at_as_of"
		}
		stages[string(stage)] = written
	}
	return object{"verdict": string(v.Verdict), "caveats": v.Caveats, "stages": stages}
}

func orNull[T ~string](text T) any {
	if text == "" {
		return nil
	}
	return string(text)
}

func timeOrNull(t time.Time) any {
	if t.IsZero() {
		return nil
	}
	return FormatTime(t)
}
