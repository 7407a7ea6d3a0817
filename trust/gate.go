package trust

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/anchor"
	"github.com/kedge-acdp/kedge/internal/parallel"
)

// maxCandidates bounds the records that a gate reads of one signer at one registry,
// so that a flood of one signer's copies takes nothing from another.
const maxCandidates = 10_000

// Gate finds the records that anchor the policy's one artifact. It is a yes if enough
// distinct signers have one that is current and meets the policy. Each record is
// verified, so a registry can hide a signer but not add one.
//
// The decision's results are the authentic records about the artifact, oldest first.
func (d *Decider) Gate(ctx context.Context, policy Policy) *Decision {
	ctx, policy.Current = operation(ctx), true
	if err := cmp.Or(policy.Validate(), d.checkGate(policy)); err != nil {
		return &Decision{made: true, reasons: []error{err}, incomplete: err}
	}
	candidates, incomplete := d.candidates(ctx, policy)
	decision := decide(nil)
	for result := range parallel.Map(slices.Values(candidates), Parallelism, func(listed Listing) Result { return d.examine(ctx, policy, listed) }) {
		if result.Report == nil {
			continue
		}
		if incomplete = cmp.Or(incomplete, doubtIn(result.Err())); result.Authentic() != nil {
			decision.results = append(decision.results, result)
		}
	}
	slices.SortStableFunc(decision.results, func(a, b Result) int {
		x, y := a.Authentic(), b.Authentic()
		return cmp.Or(x.CreatedAt().Compare(y.CreatedAt()), cmp.Compare(x.Version(), y.Version()))
	})
	decision.incomplete = incomplete
	if short := policy.checkThreshold(len(decision.Signers())); short != nil {
		decision.reasons = []error{cmp.Or(incomplete, short)}
	}
	return decision
}

func (d *Decider) checkGate(policy Policy) error {
	switch {
	case len(policy.Artifacts) != 1 || policy.Artifacts[0].Hash == "":
		return errors.New("a gate needs the digest of one artifact")
	case d.isOffline() || len(d.config.Registries) == 0 && d.config.Default == "":
		return errOffline
	}
	return nil
}

// candidates lists what the registries say may count, each signer's by itself.
func (d *Decider) candidates(ctx context.Context, policy Policy) (candidates []Listing, incomplete error) {
	authorities, signers := d.config.Registries, sortedSet(policy.Signers)
	if len(authorities) == 0 {
		authorities = []string{d.config.Default}
	}
	if policy.AnySigner {
		signers = []string{""}
	}
	type search struct {
		authority string
		query     Query
		found     []Listing
		err       error
	}
	var searches []search
	artifact := policy.Artifacts[0]
	for _, authority := range authorities {
		for _, signer := range signers {
			for _, hash := range artifact.Hashes() {
				searches = append(searches, search{authority: authority, query: Query{Signer: signer, Type: policy.Type, AnchorScheme: artifact.Scheme, AnchorHash: hash}})
			}
		}
	}
	for s := range parallel.Map(slices.Values(searches), Parallelism, func(s search) search {
		s.found, s.err = d.list(ctx, s.authority, s.query, maxCandidates)
		return s
	}) {
		candidates, incomplete = append(candidates, s.found...), cmp.Or(incomplete, s.err)
	}
	slices.SortFunc(candidates, func(a, b Listing) int { return cmp.Compare(a.ID, b.ID) })
	return slices.CompactFunc(candidates, func(a, b Listing) bool { return a.ID == b.ID }), incomplete
}

// examine verifies a candidate. It gives no report on one that is beside the question.
func (d *Decider) examine(ctx context.Context, policy Policy, listed Listing) Result {
	served, err := d.envelope(ctx, listed)
	if err != nil {
		return Result{listed.ID, unfetched(err)}
	}
	if !policy.allowsSigner(served.Agent()) || !policy.allowsType(served.Type()) || policy.anchoredIn(served.Body()) != anchor.Match {
		return Result{}
	}
	listed.Document = served
	report := d.VerifyListed(ctx, listed)
	if report.Authentic() == nil && VerdictOf(report.Err()) == No {
		d.config.Notify(fmt.Sprintf("left out %s, which is not authentic: %v", listed.ID, report.Err()))
	}
	policy.apply(ctx, report)
	return Result{listed.ID, report}
}

// Lineages groups the results that are authentic by lineage, in their order.
func (d *Decision) Lineages() (lineages [][]Result) {
	// A later version's lineage_id is the registry's claim, so it cannot join signers.
	type key struct {
		lineage acdp.LineageID
		signer  string
	}
	places := map[key]int{}
	for _, result := range d.results {
		record := result.Authentic()
		if record == nil {
			continue
		}
		k := key{record.Lineage(), record.Agent()}
		if _, ok := places[k]; !ok {
			places[k], lineages = len(lineages), append(lineages, nil)
		}
		lineages[places[k]] = append(lineages[places[k]], result)
	}
	return lineages
}
