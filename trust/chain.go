package trust

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kedge-acdp/kedge/acdp"
)

// StageChain is a root's verdict on all that it derives from.
const StageChain acdp.Stage = "chain"

// A Chain is the protocol's verdict on some records and all that they derive from,
// which is exactly as RFC-ACDP-0017 defines it, with the decision that is made on top.
type Chain struct {
	*acdp.Chain
	// Problems holds what the protocol's verdict has no place for: why evidence is
	// missing, an acdp.ErrFork, or a withdrawal that the verdict does not show.
	Problems map[acdp.ID][]error

	roots []Result
	// reportOn holds a record of the chain to all that is known beyond the protocol's verdict.
	reportOn func(context.Context, *acdp.ChainNode) *acdp.Report
	isStrict bool
}

// ErrSaidRetracted is the problem that a gatherer files where a registry calls a record
// retracted. It is dropped where an event proves that.
var ErrSaidRetracted = fmt.Errorf("%w, says its registry, but no event proves it", acdp.ErrRetracted)

// VerifyChain verifies a bundle of evidence. The problems are what its gatherer met.
// Without options.AsOf, the roots are also held to what is remembered, and to what
// the registries say now unless the Decider is offline. It fails only on bad options.
func (d *Decider) VerifyChain(ctx context.Context, roots []acdp.ID, evidence *acdp.Evidence, options acdp.ChainOptions, problems map[acdp.ID][]error) (*Chain, error) {
	options.KeyAttesters = slices.Concat(options.KeyAttesters, d.config.KeyAttesters)
	verdict, err := acdp.VerifyChain(roots, evidence, options)
	if err != nil {
		return nil, err
	}
	d = d.Accepting(verdict.KeyAttesters...)
	chain := &Chain{Chain: verdict, Problems: map[acdp.ID][]error{}}
	chain.reportOn = func(ctx context.Context, node *acdp.ChainNode) *acdp.Report {
		return d.checkChainNode(ctx, node, evidence, options)
	}
	for _, node := range chain.Nodes {
		for _, problem := range problems[node.ID] {
			if !node.Latest.Retracted || !errors.Is(problem, ErrSaidRetracted) {
				chain.Problems[node.ID] = append(chain.Problems[node.ID], problem)
			}
		}
	}
	for _, node := range chain.Nodes {
		if node.Depth == 0 {
			report := chain.reportOn(operation(ctx), node)
			chain.addProblems(node, report)
			report.Add(StageChain, chain.check(node), "")
			chain.roots = append(chain.roots, Result{node.ID, report})
		}
	}
	return chain, nil
}

// Decision is a yes if the chain verifies, perhaps with caveats such as a retracted
// source, and no root is withdrawn. CheckSources and Tally.CheckChain add to that.
func (c *Chain) Decision() *Decision {
	var reasons []error
	for _, root := range c.roots {
		reasons = append(reasons, root.Err())
	}
	decision := decide(c.roots, reasons...)
	decision.made = len(c.roots) > 0
	return decision
}

// VerdictOn returns the pass that the decision goes by: the as-of one, if there is one.
func VerdictOn(node *acdp.ChainNode) *acdp.NodeVerdict { return cmp.Or(node.AsOf, node.Latest) }

// Standing is the one word for a record of the chain. Being superseded or expired is
// no fault in a source, so Active covers those.
func (c *Chain) Standing(node *acdp.ChainNode) Standing {
	switch verdict := VerdictOn(node); {
	case verdict.Verdict == acdp.ChainRefused:
		return Invalid
	case c.IsRetracted(node):
		return Standing(acdp.Retracted)
	case c.hasProblem(node, acdp.ErrRevoked):
		return Revoked
	case c.hasProblem(node, acdp.ErrWithheld):
		return Withheld
	case c.hasProblem(node, acdp.ErrFork):
		return Forked
	case verdict.Verdict == acdp.ChainUnknown:
		return Unknown
	}
	return Standing(acdp.Active)
}

// IsRetracted reports whether anything shows a record of the chain as retracted.
func (c *Chain) IsRetracted(node *acdp.ChainNode) bool {
	verdict := VerdictOn(node)
	if verdict.Retracted || verdict.Authentic != nil && verdict.Authentic.Status() == acdp.Retracted {
		return true
	}
	// What a registry says now is no evidence of an earlier time.
	return c.hasProblem(node, acdp.ErrRetracted) && (node.AsOf == nil || c.isRetractedRoot(node.ID))
}

func (c *Chain) isRetractedRoot(id acdp.ID) bool {
	return slices.ContainsFunc(c.roots, func(root Result) bool {
		return root.ID == id && root.Authentic() != nil && root.Authentic().Status() == acdp.Retracted
	})
}

// HasFork reports whether the registry of any record has rewritten its log.
func (c *Chain) HasFork() bool {
	return slices.ContainsFunc(c.Nodes, func(node *acdp.ChainNode) bool { return c.hasProblem(node, acdp.ErrFork) })
}

func (c *Chain) hasProblem(node *acdp.ChainNode, kind error) bool {
	return slices.ContainsFunc(c.Problems[node.ID], func(err error) bool { return errors.Is(err, kind) })
}

// check returns what the chain as a whole holds against a root.
func (c *Chain) check(root *acdp.ChainNode) error {
	switch verdict := cmp.Or(c.AsOf, c.Latest); {
	case c.HasFork():
		return acdp.WithOutcome(acdp.Failed, acdp.ErrFork)
	case verdict == acdp.ChainRefused:
		return refused("a record of the chain is refused")
	case c.IsRetracted(root):
		return fmt.Errorf("its root is %w", acdp.ErrRetracted)
	case c.hasProblem(root, acdp.ErrWithheld):
		return fmt.Errorf("its root was %w", acdp.ErrWithheld)
	case verdict == acdp.ChainUnknown:
		return errors.New("evidence on the chain was out of reach, or a limit cut it short")
	case VerdictOn(root).UnprovenEvents > 0:
		return errors.New("an event of its root cannot be verified, and may be a retraction")
	}
	return nil
}

// addProblems files what a record's report holds against it.
func (c *Chain) addProblems(node *acdp.ChainNode, report *acdp.Report) {
	for _, check := range report.Checks() {
		isShown := check.Stage == acdp.StageRevocation && VerdictOn(node).Verdict == acdp.ChainRefused
		if check.Err != nil && !isShown {
			c.Problems[node.ID] = append(c.Problems[node.ID], check.Err)
		}
	}
}

func (d *Decider) checkChainNode(ctx context.Context, node *acdp.ChainNode, evidence *acdp.Evidence, options acdp.ChainOptions) *acdp.Report {
	record := VerdictOn(node).Authentic
	if record == nil {
		return new(acdp.Report)
	}
	if node.AsOf != nil {
		report := node.AsOf.Report()
		withdrawByCopies(report, copiesIn(evidence, record, options))
		report.Add(acdp.StageStatus, nil, "as of "+acdp.FormatTime(options.AsOf))
		return report
	}
	remembered, damage := d.recallRevocations(ctx, record.ID().Authority(), record.Agent())
	report := node.Latest.Report(remembered...)
	if damage != nil {
		report.Add(StageMemory, damage, "")
	}
	withdrawByCopies(report, copiesIn(evidence, record, options))
	if !d.isOffline() {
		// A bundle's DID documents are a stranger's word, unless they were just gathered.
		d.rememberEvents(report.Authentic())
		d.checkSuccessor(ctx, report)
		d.checkCopies(ctx, report)
	}
	report.Add(acdp.StageStatus, nil, "as far as the evidence goes")
	d.CheckMemory(report)
	d.checkAttestation(ctx, report)
	return report
}

// copiesIn returns the copies of a record that a bundle holds.
func copiesIn(evidence *acdp.Evidence, record *acdp.Record, options acdp.ChainOptions) (copies []changedCopy) {
	ids := evidence.Copies(record)
	if len(ids) == 0 {
		return nil
	}
	options.Limits = &acdp.ChainLimits{Nodes: acdp.DefaultChainLimits().Nodes}
	for ids := range slices.Chunk(ids, options.Limits.Nodes) {
		chain, err := acdp.VerifyChain(ids, evidence, options)
		if err != nil {
			continue // the options have passed before, and the bundle's ids are well formed
		}
		for _, node := range chain.Nodes {
			if other := VerdictOn(node).Authentic; other != nil {
				copies = append(copies, changedCopy{node.ID, other.Status(), other})
			}
		}
	}
	return copies
}
