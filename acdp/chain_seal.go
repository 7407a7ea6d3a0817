package acdp

import (
	"slices"
	"time"

	"github.com/kedge-acdp/kedge/canon"
)

const chainVerdictKind = "acdp-chain-verdict/1"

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
	paths := r.walk.Paths()
	nodes, verdicts, tainted := make([]object, len(c.Nodes)), object{"as_of": orNull(c.AsOf)}, object{"as_of": nil}
	for i, node := range c.Nodes {
		nodes[i] = object{"ctx_id": node.ID, "depth": node.Depth, "as_of": node.AsOf.object()}
		if node.Latest.stages.presence.value == presencePresent {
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
	whole["horizon"], whole["evidence_digest"], whole["drift"] = timeOrNull(c.Horizon), hashOf(r.evidence.Raw()), drifts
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
	return object{"verdict": string(v.Verdict), "caveats": v.Caveats, "stages": v.stages.object()}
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
