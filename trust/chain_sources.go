package trust

import (
	"context"
	"errors"
	"slices"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/parallel"
)

// CheckSources makes the chain's Decision strict, as Policy.Strict describes: each
// source is held to all that a root is. Tally.CheckChain calls it for a strict policy.
func (c *Chain) CheckSources(ctx context.Context) {
	if c.isStrict {
		return
	}
	ctx, c.isStrict = operation(ctx), true
	reports := slices.Collect(parallel.Map(slices.Values(c.Nodes), Parallelism, func(node *acdp.ChainNode) *acdp.Report { return c.reportOn(ctx, node) }))
	sources := map[acdp.ID]source{}
	for i, node := range c.Nodes {
		if node.Depth > 0 {
			c.addProblems(node, reports[i])
		}
		sources[node.ID] = newSource(node.ID, c.flawOf(node, reports[i]), node.Sources)
	}
	for _, root := range c.roots {
		if root.Authentic() == nil {
			continue
		}
		walkSources(root.Authentic(), func(id acdp.ID) source {
			if found, isVisited := sources[id]; isVisited {
				return found
			}
			return newSource(id, errors.New("a limit kept it out of the chain"), nil)
		}).conclude(root.Report)
	}
}

// flawOf returns why a record of the chain does not stand, or may not.
func (c *Chain) flawOf(node *acdp.ChainNode, report *acdp.Report) error {
	switch verdict := VerdictOn(node); {
	case VerdictOf(report.Err()) == No:
		return report.Err()
	case c.IsRetracted(node):
		return acdp.ErrRetracted
	case node.Omission == acdp.Withheld:
		return acdp.ErrWithheld
	case verdict.Verdict == acdp.ChainRefused:
		return refused("it is refused")
	case verdict.Verdict == acdp.ChainUnknown:
		return errors.New("evidence on it is missing")
	case verdict.UnprovenEvents > 0:
		return errors.New("one of its events cannot be verified, and may be a retraction")
	}
	return report.Err()
}
