package trust

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/did"
)

// Records returns the lists that a bundle must carry for CheckChain to decide offline
// as it does now: the newest, and those of asOf unless that is zero.
func (l *Lists) Records(ctx context.Context, asOf time.Time) (ids []acdp.ID) {
	all, _ := l.current(ctx) // CheckChain reports the error
	if !asOf.IsZero() {
		all = slices.Concat(all, l.gather(operation(ctx), asOf))
	}
	for _, series := range all {
		ids = append(ids, series.copies...)
	}
	return slices.Compact(slices.Sorted(slices.Values(ids)))
}

// CheckChain applies the lists, with those in the chain's evidence, to each of its records.
// The chain's Decision is then a yes only if all are trusted. It returns the protocol's
// acdp-trust-report/1 on the latest pass, and then that on the as-of pass, if there is one.
func (l *Lists) CheckChain(ctx context.Context, chain *Chain, evidence *acdp.Evidence, options acdp.ChainOptions) (reports [][]byte) {
	ctx = operation(ctx)
	passes := []listPass{{"latest", l.decider.config.Now(), time.Time{}, func(node *acdp.ChainNode) *acdp.NodeVerdict { return node.Latest }}}
	if asOf := options.AsOf.Truncate(time.Millisecond); !asOf.IsZero() {
		passes = append(passes, listPass{"as_of", asOf, asOf, VerdictOn})
	}
	for i, pass := range passes {
		lists := selectAll(l.seriesIn(ctx, pass, evidence, options), pass.at)
		subjects := l.subjectsIn(ctx, pass, chain, evidence)
		reports = append(reports, pass.report(chain, lists, subjects))
		if i == len(passes)-1 {
			chain.holdToLists(lists, subjects, pass.at)
		}
	}
	return reports
}

// A listPass is a pass of a chain, with the time for which the lists are evaluated.
type listPass struct {
	name      string
	at, asOf  time.Time
	verdictOn func(*acdp.ChainNode) *acdp.NodeVerdict
}

func (l *Lists) seriesIn(ctx context.Context, pass listPass, evidence *acdp.Evidence, options acdp.ChainOptions) []*listSeries {
	d, all := l.decider, l.gather(ctx, pass.asOf)
	options.Limits = &acdp.ChainLimits{Nodes: acdp.DefaultChainLimits().Nodes}
	for _, series := range all {
		for ids := range slices.Chunk(evidence.TrustLists(series.pin.Issuer), options.Limits.Nodes) {
			carried, err := acdp.VerifyChain(ids, evidence, options)
			if series.doubtAny(err); err != nil {
				continue
			}
			for _, node := range carried.Nodes {
				d.offerCarried(ctx, series, pass.verdictOn(node))
			}
		}
		d.settleWithMemory(series)
	}
	return all
}

func (d *Decider) offerCarried(ctx context.Context, series *listSeries, verdict *acdp.NodeVerdict) {
	if verdict.Authentic == nil || !verdict.IsPresent() || verdict.IsKeyRevoked() {
		return
	}
	var remembered []*acdp.Revocation
	if series.asOf.IsZero() {
		var damage error
		remembered, damage = d.recallRevocations(ctx, verdict.Authentic.ID().Authority(), series.pin.Issuer)
		series.doubtAny(damage)
	}
	if report := verdict.Report(remembered...); report.Check(acdp.StageRevocation).Err == nil {
		// A bundle's DID documents are a stranger's word, and must not raise this machine's floor.
		isSure := did.IsKey(series.pin.Issuer) || len(series.pin.Fingerprints) > 0
		d.addList(series, report, isSure)
	}
}

func (l *Lists) subjectsIn(ctx context.Context, pass listPass, chain *Chain, evidence *acdp.Evidence) (subjects []listSubject) {
	for _, node := range chain.Nodes {
		if verdict := pass.verdictOn(node); verdict.IsPresent() {
			subject := listSubject{body: evidence.UnverifiedBody(node.ID), receiptKey: verdict.ReceiptKey(), isServed: !l.decider.isOffline()}
			l.addProfiles(ctx, &subject)
			subjects = append(subjects, subject)
		}
	}
	slices.SortStableFunc(subjects, func(a, b listSubject) int { return cmp.Compare(a.id(), b.id()) })
	return subjects
}

// holdToLists files each record that is not trusted as a problem, and against every root.
func (c *Chain) holdToLists(lists []listSelection, subjects []listSubject, at time.Time) {
	var reasons []error
	for _, subject := range subjects {
		if _, err := judgeByLists(lists, subject, at); err != nil {
			c.Problems[subject.id()], reasons = append(c.Problems[subject.id()], err), append(reasons, err)
		}
	}
	for _, root := range c.roots {
		root.Add(StageTrustList, decide(nil, reasons...).Err(), "every record's registry is trusted")
	}
}

type object = map[string]any

// report writes acdp-trust-report/1 (RFC-ACDP-0020 §8).
func (p listPass) report(chain *Chain, lists []listSelection, subjects []listSubject) []byte {
	states, nodes := []object{}, []object{}
	for _, list := range lists {
		states = append(states, list.object())
	}
	for _, subject := range subjects {
		nodes = append(nodes, rule(lists, subject, p.at).object(subject))
	}
	verdict, _ := canon.Parse(chain.JSON()) // it is canonical
	report := object{
		"trust_report_version": "acdp-trust-report/1", "pass": p.name, "evaluated_at": acdp.FormatTime(p.at),
		"verdict_digest": chain.Digest, "evidence_digest": verdict.Get("evidence_digest"), "lists": states, "nodes": nodes,
	}
	unsealed, _ := canon.Marshal(report) // of values that were JSON
	report["report_digest"] = acdp.FormatHash(sha256.Sum256(unsealed))
	sealed, _ := canon.Marshal(report)
	return sealed
}

func (s listSelection) object() object {
	state := object{"issuer": s.pin.Issuer, "list_id": s.pin.ListID, "status": "used"}
	if s.unusable.rank != 0 {
		state["status"], state["reason"] = "expired", s.unusable.reason
	}
	if s.unusable.rank == listInvalid {
		state["status"] = "invalid"
		return state
	}
	if state["serial"], state["content_hash"] = s.serial(), s.top.ContentHash(); s.top.ID() != "" {
		state["ctx_id"] = s.top.ID()
	}
	return state
}

func (r listRuling) object(subject listSubject) object {
	node := object{"ctx_id": subject.id(), "outcome": fmt.Sprint(r.rank), "profiles_checked": subject.capabilities != nil}
	if r.reason != "" {
		node["reason"] = r.reason
	}
	if r.entry.Exists() {
		node["issuer"], node["list_id"], node["entry_index"] = r.pin.Issuer, r.pin.ListID, r.index
	}
	return node
}
