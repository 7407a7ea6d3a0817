package records

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/cli/exit"
)

// verifyBundleFlags are the flags of verify that mean something only for a bundle.
var verifyBundleFlags = []string{"as-of", "pin", "root", "max-depth", "max-nodes", "max-fanout"}

// judgeBundle verifies a chain, and applies what the flags demand to its roots.
func (v *verifyRun) judgeBundle(subject verifySubject) (*recordVerdict, error) {
	chain, err := v.verifyBundle(subject.object.Text)
	if err != nil {
		return nil, exit.InFile(subject.path, err)
	}
	view := chainView{stdio: v.stdio, Chain: chain, asOf: v.chain.asOf}
	verdict := &recordVerdict{Source: subject.name, Authentic: true}
	verdict.code, verdict.conclusion = view.conclude()
	for _, node := range chain.Nodes {
		if node.Depth > 0 {
			continue
		}
		root := view.verdictOf(node)
		if root.Authentic == nil {
			verdict.Authentic = false
			continue
		}
		verdict.Anchors = append(verdict.Anchors, checkAnchors(root.Authentic, v.artifacts)...)
		for _, objection := range v.objectionsToRoot(root) {
			verdict.code, verdict.conclusion = exit.No, fmt.Sprintf("%s But %s is %s.", verdict.conclusion, node.ID, objection)
		}
	}
	if !chain.Horizon.IsZero() {
		verdict.conclusion += " The evidence ends at " + acdp.FormatTime(chain.Horizon) + "."
	}

	if v.stdio.JSON {
		verdict.text = append(chain.JSON(), '\n')
	} else {
		verdict.text = []byte(view.tree() + "\n")
	}
	return verdict, nil
}

func (v *verifyRun) verifyBundle(text []byte) (*acdp.Chain, error) {
	switch {
	case !v.offline:
		return nil, exit.WithFix(errors.New("this is an evidence bundle, which says nothing of today"),
			"verify it as it is with --offline, or gather new evidence with kedge trace CTX_ID")
	case len(v.documents) > 0:
		return nil, exit.WithFix(errors.New("--did-document does not apply to a bundle"), "give the document and its time in --pin FILE")
	}
	evidence, err := acdp.ParseEvidence(text)
	if err != nil {
		return nil, err
	}
	roots := v.chainRoots
	if len(roots) == 0 {
		roots = evidence.Roots()
	}
	if len(roots) == 0 {
		return nil, exit.WithFix(errors.New("the bundle names no root"), "name one with --root CTX_ID")
	}
	return acdp.VerifyChain(roots, evidence, v.chainOptions)
}

func (v *verifyRun) objectionsToRoot(root *acdp.NodeVerdict) (objections []string) {
	record := root.Authentic
	if len(v.signers) > 0 && !slices.Contains(v.signers, record.Agent()) {
		objections = append(objections, "signed by "+record.Agent()+", which no --signer names")
	}
	if v.current && root.Successor != "" {
		objections = append(objections, string(acdp.Superseded))
	}
	if expiry := record.ExpiresAt(); v.current && !expiry.IsZero() && cmp.Or(v.chain.asOf, time.Now()).After(expiry) {
		objections = append(objections, string(acdp.Expired))
	}
	return objections
}
