package trust

import (
	"context"
	"fmt"

	"github.com/kedge-acdp/kedge/acdp"
)

type lineageAt struct {
	authority string
	lineage   acdp.LineageID
}

// A successor is the authentic next version of a record.
type successor struct {
	id                acdp.ID
	supersededContent string
	// signing says with which key and when, in the form that a revocation is held against.
	signing acdp.Event
}

// checkSuccessor looks for the signed proof that a record is superseded, to remember
// it. Without the proof, the registry's word still holds for now.
func (d *Decider) checkSuccessor(ctx context.Context, report *acdp.Report) {
	record := report.Authentic()
	if record.Status() != acdp.Superseded || d.isOffline() {
		return
	}
	at := lineageAt{record.ID().Authority(), record.Lineage()}
	// A whole lineage is too much to read for what would be forgotten with this Decider.
	if d.config.Memory == nil && !d.hasRevocations(ctx, at.authority, record.Agent()) {
		return
	}
	known, _ := d.successors.Peek(at)
	if known[record.ID()].id == "" {
		known, _ = d.successors.GetSince(ctx, at, operationStart(ctx), func(ctx context.Context) (map[acdp.ID]successor, error) {
			return d.findSuccessors(ctx, at)
		})
	}
	next := known[record.ID()]
	if next.supersededContent != record.ContentHash() {
		return
	}
	d.rememberSuccessor(record, next.id)
	if revocation := report.RevocationOf(next.signing); revocation != nil {
		report.Add(StageSuccessor, nil, fmt.Sprintf("%s is signed with a key that is revoked %v", next.id, revocation))
	}
}

// findSuccessors returns the successors in a lineage, by the version that each replaces.
func (d *Decider) findSuccessors(ctx context.Context, at lineageAt) (map[acdp.ID]successor, error) {
	versions, err := d.config.Source.Versions(ctx, at.authority, at.lineage)
	successors := map[acdp.ID]successor{}
	var earlier *acdp.Record
	for _, version := range versions {
		later := d.verifier().Authenticate(ctx, version).Authentic()
		if later != nil && earlier != nil && later.Succeeds(earlier) {
			signing := acdp.Event{Actor: later.Agent(), Fingerprint: later.Key().Key.Fingerprint()}
			if later.Receipt() != nil {
				signing.AcceptedAt = later.Receipt().CreatedAt()
			}
			successors[earlier.ID()] = successor{later.ID(), earlier.ContentHash(), signing}
		}
		earlier = later
	}
	return successors, err
}
