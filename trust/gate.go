package trust

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"sync"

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
	if d = d.under(ctx, policy); policy.hasClauses() {
		return d.gateByClauses(ctx, policy)
	}
	decision, incomplete := decide(nil), error(nil)
	var kept keptBytes
	var doubted Result // of those in doubt, the first by its id
	for result := range Each(ctx, d, d.candidates(ctx, policy, &incomplete), itself, func(_, listed Listing) Result { return d.examine(ctx, policy, listed) }) {
		if result.Report == nil {
			continue
		}
		if doubtIn(result.Err()) != nil && (doubted.Report == nil || result.ID < doubted.ID) {
			doubted = result
		}
		if result.Authentic() != nil {
			kept.add(result.Report)
			decision.results = append(decision.results, result)
		}
	}
	if doubted.Report != nil {
		incomplete = cmp.Or(incomplete, doubted.Err())
	}
	slices.SortFunc(decision.results, func(a, b Result) int {
		x, y := a.Authentic(), b.Authentic()
		return cmp.Or(x.CreatedAt().Compare(y.CreatedAt()), cmp.Compare(x.Version(), y.Version()), cmp.Compare(a.ID, b.ID))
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

// candidates yields each record that the registries say may count, once. At its end it
// sets why there may be more.
func (d *Decider) candidates(ctx context.Context, policy Policy, incomplete *error) iter.Seq[Listing] {
	return func(yield func(Listing) bool) {
		var mu sync.Mutex
		seen, isStopped := map[acdp.ID]bool{}, false
		visit := func(listed Listing) {
			mu.Lock()
			defer mu.Unlock()
			if listed.ID = acdp.ID(strings.Clone(string(listed.ID))); !seen[listed.ID] && !isStopped {
				seen[listed.ID], isStopped = true, !yield(listed)
			}
		}
		for err := range parallel.Map(slices.Values(d.searchesFor(policy)), Parallelism, func(s gateSearch) error {
			return d.find(ctx, s.authority, s.query, maxCandidates, visit)
		}) {
			*incomplete = cmp.Or(*incomplete, err)
		}
	}
}

type gateSearch struct {
	authority string
	query     Query
}

// searchesFor has each signer's records listed by themselves.
func (d *Decider) searchesFor(policy Policy) (searches []gateSearch) {
	authorities, signers := d.config.Registries, sortedSet(policy.Signers)
	if len(authorities) == 0 {
		authorities = []string{d.config.Default}
	}
	if policy.AnySigner {
		signers = []string{""}
	}
	artifact, types := policy.Artifacts[0], []string{policy.Type}
	// A tool's attestation is older than the records of its calls, which may be more than a search reads.
	if policy.Type == "" && artifact.Scheme == (anchor.MCPTool{}).Name() {
		types = append(types, AttestationType)
	}
	for _, authority := range authorities {
		for _, signer := range signers {
			for _, hash := range artifact.Hashes() {
				for _, kind := range types {
					searches = append(searches, gateSearch{authority, Query{Signer: signer, Type: kind, AnchorScheme: artifact.Scheme, AnchorHash: hash, WithDocuments: true, NeedsLogin: policy.needsLogin}})
				}
			}
		}
	}
	return searches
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
	d.CheckSources(ctx, policy, report)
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
