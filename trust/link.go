package trust

import (
	"context"
	"errors"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/internal/format/provenance"
)

// followLink returns the record that a link names, if one of the policy's signers
// made it, and the decision on whether it stands. Otherwise it says which step failed.
func (d *Decider) followLink(ctx context.Context, policy Policy, link canon.Value) (_ *acdp.Record, standing *Decision, _ Step, _ error) {
	id, err := provenance.ParseLink(link)
	if err != nil {
		return nil, nil, StepLink, mismatch(err)
	}
	standing = d.Decide(ctx, policy, id)
	report := standing.results[0].Report
	switch record := report.Authentic(); {
	case record == nil:
		return nil, nil, StepRecord, standing.Err()
	case record.ContentHash() != link.Get("content_hash").Text():
		return nil, nil, StepRecord, refused("its content hash is not the one in the link")
	case report.Check(StageSigner).Err != nil:
		return nil, nil, StepSigner, report.Check(StageSigner).Err
	}
	return report.Authentic(), standing, "", nil
}

// mismatch makes a no of what a holder's check found, unless the hashes cannot tell.
func mismatch(err error) error {
	if errors.Is(err, provenance.ErrAmbiguousHash) {
		return acdp.WithOutcome(acdp.Undecided, err)
	}
	return acdp.WithOutcome(acdp.Failed, err)
}
