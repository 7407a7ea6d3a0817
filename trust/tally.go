package trust

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/anchor"
)

// Decide verifies the records that the caller names. It is a yes if every one of them
// stands and meets the policy.
func (d *Decider) Decide(ctx context.Context, policy Policy, ids ...acdp.ID) *Decision {
	ctx, tally := operation(ctx), NewTally(policy)
	d = d.under(ctx, policy)
	var results []Result
	var kept keptBytes
	for checked := range Each(ctx, d, slices.Values(ids), Listed, func(_ acdp.ID, listed Listing) Checked {
		report := d.VerifyListed(ctx, listed)
		d.CheckSources(ctx, policy, report)
		return tally.Check(ctx, report)
	}) {
		tally.Add(checked)
		kept.add(checked.report)
		results = append(results, Result{ids[len(results)], checked.report})
	}
	decision := tally.Decision()
	decision.results = results
	return decision
}

// A Tally is Decide for a stream of records of any length. It keeps none of them.
type Tally struct {
	policy Policy

	count     int
	no, doubt error // the first of each
	signers   map[string]bool
	artifacts []anchor.Verdict
}

// NewTally returns a tally of no records, which is undecided.
func NewTally(policy Policy) *Tally {
	return &Tally{policy: policy, signers: map[string]bool{}, artifacts: slices.Repeat([]anchor.Verdict{anchor.Mismatch}, len(policy.Artifacts))}
}

// Checked is a report that has the verdicts of a Tally's policy.
type Checked struct {
	tally  *Tally
	report *acdp.Report
}

// Check adds the policy's verdicts to a report. Unlike the other methods it is safe
// for concurrent use.
func (t *Tally) Check(ctx context.Context, report *acdp.Report) Checked {
	t.policy.apply(ctx, report)
	return Checked{t, report}
}

// Add counts a record.
func (t *Tally) Add(checked Checked) {
	if checked.tally != t {
		t.object(errOtherPolicy)
		return
	}
	t.count++
	report, record := checked.report, checked.report.Authentic()
	if t.object(report.Err()); report.Err() == nil && !t.policy.AnySigner {
		t.signers[strings.Clone(record.Agent())] = true
	}
	for i, artifact := range t.policy.Artifacts {
		if record != nil {
			t.artifacts[i] = better(t.artifacts[i], anchored(record.Body(), artifact))
		} else if VerdictOf(report.Err()) == Undecided {
			t.artifacts[i] = better(t.artifacts[i], anchor.CannotVerify) // it may be the one that anchors it
		}
	}
}

var errOtherPolicy = errors.New("a record was not checked under this policy")

// CheckChain is Check for the roots of a chain.
func (t *Tally) CheckChain(ctx context.Context, chain *Chain) (roots []Checked) {
	if t.policy.Strict {
		chain.CheckSources(ctx)
	}
	for _, root := range chain.roots {
		roots = append(roots, t.Check(ctx, root.Report))
	}
	return roots
}

func (t *Tally) object(reason error) {
	if VerdictOf(reason) == No {
		t.no = cmp.Or(t.no, reason)
	} else {
		t.doubt = cmp.Or(t.doubt, reason)
	}
}

// Artifact returns the best that any record has said of one of the policy's artifacts.
func (t *Tally) Artifact(index int) anchor.Verdict {
	if t.policy.Artifacts[index].Hash == "" {
		return anchor.CannotVerify
	}
	return t.artifacts[index]
}

// Decision returns the answer for all that was added.
func (t *Tally) Decision() *Decision {
	if err := t.policy.Validate(); err != nil {
		return decide(nil, err)
	}
	if t.count == 0 {
		return decide(nil, t.no, errors.New("there is no record to decide on"))
	}
	reasons := []error{t.no, t.doubt}
	for i, artifact := range t.policy.Artifacts {
		switch t.Artifact(i) {
		case anchor.Mismatch:
			reasons = append(reasons, refused("no record anchors %s=%s", artifact.Scheme, artifact.Hash))
		case anchor.CannotVerify:
			reasons = append(reasons, fmt.Errorf("a %s artifact could not be compared with an anchor", artifact.Scheme))
		}
	}
	if t.no == nil && t.doubt == nil && !t.policy.AnySigner {
		reasons = append(reasons, t.policy.checkThreshold(len(t.signers)))
	}
	return decide(nil, reasons...)
}

func (p Policy) checkThreshold(signers int) error {
	return demand(signers >= p.Needed(), "%d of the %d signers needed have a record that counts", signers, p.Needed())
}
