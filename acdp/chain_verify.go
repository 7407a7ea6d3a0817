package acdp

import (
	"cmp"
	"context"
	"maps"
	"runtime"
	"slices"
	"time"

	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/internal/bundle"
	"github.com/kedge-acdp/kedge/internal/parallel"
)

// A Chain is the verdict on some records and all that they derive from
// (RFC-ACDP-0017).
type Chain struct {
	Roots []ID
	Nodes []*ChainNode // sorted by ID
	// Limits are those that the walk kept to.
	Limits ChainLimits
	// KeyAttesters are those that the verdict accepts.
	KeyAttesters []string

	// Latest is the worst verdict of a node by all the evidence, and AsOf by what
	// existed at ChainOptions.AsOf, or "". Neither is good if the walk was cut.
	Latest, AsOf ChainVerdict
	// Horizon is the time of the newest evidence: nothing later can be known.
	Horizon time.Time

	// Control names the limit that cut the walk, or is "" if it is complete.
	// Frontier holds the records that were referred to and not visited.
	Control  string
	Frontier []ID

	// Digest identifies the verdict. AsOfDigest identifies its as-of part, and
	// stays the same as later evidence is added: it is the value to seal.
	Digest, AsOfDigest string

	json []byte
}

// A ChainNode is one record of a chain.
type ChainNode struct {
	ID       ID
	Depth    int
	Sources  []ID     // as its body claims
	Omission Omission // why the bundle lacks it, if the bundle says

	Latest, AsOf *NodeVerdict // AsOf is nil without ChainOptions.AsOf
	// Drift names what changed in between, such as "retracted_after_as_of".
	Drift []string
}

// A NodeVerdict is what one pass makes of one record.
type NodeVerdict struct {
	Verdict ChainVerdict
	// Faults are the stages that refuse it or leave it unknown, such as "signature invalid".
	Faults []string
	// Caveats has the protocol's words, such as "historical_key".
	Caveats []string
	// Retracted is only a caveat: whether to rely on such a record is policy.
	Retracted bool
	// UnprovenEvents counts the lifecycle events that the latest pass had to ignore.
	UnprovenEvents int
	// Successor is the record's next version, if the bundle has it.
	Successor ID
	// Authentic is the record if its producer signed it, whatever the verdict.
	Authentic *Record

	stages      stageResults
	revocations []*Revocation // that speak for the record
}

// Node returns the node of a record, or nil.
func (c *Chain) Node(id ID) *ChainNode {
	if i, found := slices.BinarySearchFunc(c.Nodes, id, func(n *ChainNode, id ID) int { return cmp.Compare(n.ID, id) }); found {
		return c.Nodes[i]
	}
	return nil
}

// JSON returns the verdict as acdp-chain-verdict/1, in canonical form. Every
// implementation of the protocol gives the same bytes.
func (c *Chain) JSON() []byte { return slices.Clone(c.json) }

// VerifyChain verifies the roots and all that they derive from, by the evidence
// alone: it reads neither the network nor the clock. It fails only on bad options.
func VerifyChain(roots []ID, evidence *Evidence, options ChainOptions) (*Chain, error) {
	settings, err := options.settle(roots)
	if err != nil {
		return nil, err
	}
	ctx := context.Background() // nothing waits
	r := newChainRun(evidence.json, settings)
	r.latest = r.passUntil(ctx, endOfTime)
	if !r.AsOf.IsZero() {
		r.asOf = r.passUntil(ctx, r.AsOf)
	}

	chain := &Chain{Roots: r.roots, Limits: r.limits, Horizon: r.latest.horizon(ctx), Control: r.walk.Control, Frontier: r.walk.Frontier}
	chain.KeyAttesters = textsOf[string](r.pinned.Get(pinnedKeyAttesters))
	if options.TimedOut {
		chain.Control = "timeout"
	}
	cycles := r.walk.Cycles()
	chain.Nodes = slices.Collect(parallel.Map(slices.Values(r.walk.Nodes()), runtime.GOMAXPROCS(0), func(id ID) *ChainNode {
		return r.node(ctx, id, cycles[id])
	}))
	chain.Latest = chain.worst(latestOf)
	if r.asOf != nil {
		chain.AsOf = chain.worst(asOfOf)
	}
	return chain, r.seal(chain)
}

// A chainRun is one bundle under one set of options, indexed.
type chainRun struct {
	chainSettings
	evidence      canon.Value
	entries       map[ID]canon.Value
	omitted       map[ID]Omission
	histories     map[string][]*snapshot
	searches      map[string]canon.Value
	revocationIDs []ID // sorted
	successors    map[ID][]ID

	walk         *bundle.Walk[ID]
	latest, asOf *chainPass
}

func newChainRun(evidence canon.Value, settings chainSettings) *chainRun {
	r := &chainRun{
		chainSettings: settings, evidence: evidence, histories: readSnapshots(evidence, settings.pinned),
		entries: map[ID]canon.Value{}, omitted: map[ID]Omission{}, searches: map[string]canon.Value{}, successors: map[ID][]ID{},
	}
	for name, entry := range evidence.Get("contexts").Members() {
		id, body := ID(name), bodyOf(entry)
		r.entries[id] = entry
		if body.IsRevocation() {
			r.revocationIDs = append(r.revocationIDs, id)
		}
		if earlier := body.Supersedes(); earlier != "" {
			r.successors[earlier] = append(r.successors[earlier], id)
		}
	}
	for _, omission := range evidence.Get("omitted").Elements() {
		if id := ID(omission.Get("ctx_id").Text()); r.omitted[id] != Withheld {
			r.omitted[id] = Omission(omission.Get("reason").Text())
		}
	}
	maps.Insert(r.searches, evidence.Get("revocation_discovery").Members())
	r.walk = bundle.NewWalk(r.roots, r.entries, bundle.Limits(r.limits))
	return r
}

func (r *chainRun) node(ctx context.Context, id ID, onCycle bool) *ChainNode {
	node := &ChainNode{ID: id, Depth: r.walk.Depth[id], Sources: bodyOf(r.entries[id]).DerivedFrom()}
	if onCycle || !r.entries[id].Exists() {
		node.Omission = r.omitted[id]
		node.Latest = judge(stageResults{presence: result[presenceValue]{value: absence(onCycle, node.Omission)}}, false)
		if r.asOf != nil {
			node.AsOf = node.Latest
		}
		return node
	}
	f := r.latest.examine(ctx, id)
	node.Latest = r.latest.verdict(ctx, f)
	if r.asOf != nil {
		if !r.asOf.choosesAlike(r.latest, f) {
			f = r.asOf.examine(ctx, id)
		}
		node.AsOf = r.asOf.verdict(ctx, f)
		node.Drift = drift(node.AsOf, node.Latest, slices.ContainsFunc(f.events, func(event eventFindings) bool {
			return r.asOf.admits(event.OccurredAt) && !r.asOf.admits(event.AcceptedAt)
		}))
	}
	return node
}

func absence(onCycle bool, omission Omission) presenceValue {
	switch {
	case onCycle:
		return presenceCycle
	case omission == Withheld:
		return presenceWithheld
	case omission != "":
		return presenceUnresolved
	}
	return presenceAbsent
}

func (p *chainPass) verdict(ctx context.Context, f *findings) *NodeVerdict {
	verdict := judge(p.stages(f), p.isAsOf() && f.receipt == nil)
	if verdict.Authentic = f.record(); verdict.Authentic != nil {
		verdict.Successor = p.successor(ctx, f.body)
		p.addLifecycle(verdict, f)
	}
	if retraction := verdict.stages.retraction; retraction.countedEvents() && !p.isAsOf() {
		verdict.UnprovenEvents = len(f.events) - retraction.eventsAdmitted
	}
	return verdict
}

// addLifecycle gives the authentic record the status that Verify would give it. Unlike
// the protocol's verdict, that knows of expiry and of republications by stolen keys.
func (p *chainPass) addLifecycle(verdict *NodeVerdict, f *findings) {
	record := verdict.Authentic
	for _, event := range f.events[:verdict.stages.retraction.eventsAdmitted] {
		record.events = append(record.events, event.Event)
	}
	for _, revocations := range p.revocations[record.Agent()] {
		verdict.revocations = append(verdict.revocations, speakingFor(f.body, revocations)...)
	}
	verdict.revocations = append(verdict.revocations, f.withdrawal()...)
	record.lifecycle.Superseded = verdict.Successor != ""
	record.replay(verdict.revocations)
	if p.isAsOf() {
		record.now = func() time.Time { return p.until }
	}
}

// Report returns what Verifier.Verify would say of the record's status and key, had
// it the bundle's evidence and the given revocations. It is nil unless the record is
// authentic, and has no stage that the Verdict covers.
func (v *NodeVerdict) Report(revocations ...*Revocation) *Report {
	if v.Authentic == nil {
		return nil
	}
	record := *v.Authentic
	report := &Report{record: &record, revocations: slices.Concat(v.revocations, revocations)}
	if record.replay(report.revocations); record.Status() == Retracted {
		report.Add(StageStatus, report.explainRetraction(), "")
	}
	if report.revoked = earliestOf(report.revocations, record.key.Key.Fingerprint()); report.revoked != nil {
		report.standing = report.revoked.place(record.receipt)
		report.Add(StageRevocation, report.revoked.errorFor(report.standing), "")
	}
	return report
}

// drift names the differences between the passes (RFC-ACDP-0017 §8.4), sorted.
func drift(then, now *NodeVerdict, hasBackdatedEvent bool) (kinds []string) {
	keyIsProvable := then.stages.key.unprovable && now.stages.key.value != keyUnresolvable
	receiptIsProvable := then.stages.receipt.unprovable && now.stages.receipt.value == receiptOK
	for kind, holds := range map[string]bool{
		"published_after_as_of":   then.stages.presence.value == presenceNotYet,
		"revoked_after_as_of":     now.stages.revocation.refuses() && !then.stages.revocation.refuses(),
		"retracted_after_as_of":   now.Retracted && !then.Retracted,
		"republished_after_as_of": then.Retracted && now.stages.retraction.value == retractionNone,
		"backdated_event":         hasBackdatedEvent && then.stages.retraction.countedEvents(),
		"as_of_unprovable":        keyIsProvable || receiptIsProvable,
	} {
		if holds {
			kinds = append(kinds, kind)
		}
	}
	if kinds == nil && then.Verdict != now.Verdict {
		return []string{"verdict_changed"}
	}
	slices.Sort(kinds)
	return kinds
}
