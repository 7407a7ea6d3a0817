package records

import (
	"context"
	"errors"
	"fmt"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/cli/exit"
	"github.com/kedge-acdp/kedge/trust"
)

// verifyBundleFlags are the flags of verify that mean something only for a bundle.
var verifyBundleFlags = []string{"as-of", "pin", "root", "max-depth", "max-nodes", "max-fanout"}

// judgeBundle verifies a chain, and applies what the flags demand to its roots.
func (v *verifyRun) judgeBundle(ctx context.Context, subject verifySubject) (*recordVerdict, error) {
	chain, reports, err := v.verifyBundle(ctx, subject.object.Text)
	if err != nil {
		return nil, exit.InFile(subject.path, err)
	}
	view := chainView{stdio: v.stdio, Chain: chain, asOf: v.chain.asOf}
	if v.strict {
		chain.CheckSources(ctx)
	}
	verdict := &recordVerdict{Source: subject.name, Authentic: true, conclusion: view.conclusion()}
	verdict.checked = v.tally.CheckChain(ctx, chain)
	decision := chain.Decision()
	verdict.code = exit.ForVerdict(decision.Err())
	for _, root := range decision.Results() {
		verdict.Authentic = verdict.Authentic && root.Authentic() != nil
		for _, stage := range []acdp.Stage{trust.StageSigner, trust.StageType, trust.StageCurrent, trust.StageArtifact} {
			if err := root.Check(stage).Err; err != nil {
				verdict.conclusion += fmt.Sprintf(" But %s: %v.", root.ID, err)
			}
		}
	}
	if !chain.Horizon.IsZero() {
		verdict.conclusion += " The evidence ends at " + acdp.FormatTime(chain.Horizon) + "."
	}

	if v.stdio.JSON {
		verdict.text = append(chainLines(chain, reports), '\n')
	} else {
		verdict.text = []byte(view.tree() + "\n")
	}
	return verdict, nil
}

func (v *verifyRun) verifyBundle(ctx context.Context, text []byte) (_ *trust.Chain, trustReports [][]byte, _ error) {
	switch {
	case !v.offline:
		return nil, nil, exit.WithFix(errors.New("this is an evidence bundle, which says nothing of today"),
			"verify it as it is with --offline, or gather new evidence with kedge trace CTX_ID")
	case len(v.documents) > 0:
		return nil, nil, exit.WithFix(errors.New("--did-document does not apply to a bundle"), "give the document and its time in --pin FILE")
	}
	evidence, err := acdp.ParseEvidence(text)
	if err != nil {
		return nil, nil, err
	}
	roots := v.chainRoots
	if len(roots) == 0 {
		roots = evidence.Roots()
	}
	if len(roots) == 0 {
		return nil, nil, exit.WithFix(errors.New("the bundle names no root"), "name one with --root CTX_ID")
	}
	chain, err := v.decider.VerifyChain(ctx, roots, evidence, v.chainOptions, nil)
	if err == nil && v.lists != nil {
		trustReports = v.lists.CheckChain(ctx, chain, evidence, v.chainOptions)
	}
	return chain, trustReports, err
}
