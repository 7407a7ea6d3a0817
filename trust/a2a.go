package trust

import (
	"context"
	"errors"
	"fmt"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/internal/format/a2aartifact"
	"github.com/kedge-acdp/kedge/internal/format/provenance"
)

// A HeldArtifact is what the holder of an A2A artifact has.
type HeldArtifact struct {
	// Artifact is in A2A's JSON form, with all its parts.
	Artifact canon.Value
	// TaskID and ContextID are checked if they are set.
	TaskID, ContextID string
	// Card is the Agent Card through which the agent was reached, if any. It can turn
	// a yes into a no, and never the reverse.
	Card canon.Value
}

// The steps that only an A2A artifact has. They follow StepSalt.
const (
	StepArtifact Step = "artifact"
	StepTask     Step = "task"
	StepStatus   Step = "status"
)

// An ArtifactResult is the decision on an A2A artifact, with what it rests on.
type ArtifactResult struct {
	*Decision
	// FailedStep is the step that kept it from a yes.
	FailedStep Step
	// Record is the agent's record, if it is of this artifact. At StepStatus, its
	// Status says whether it is retracted, superseded or expired.
	Record *acdp.Record
	// Unsigned names the labels, of "name" and "description", that the artifact has
	// and that Record does not cover in full.
	Unsigned []string
}

var errNotPublished = errors.New("the agent could not publish a record of this artifact")

// VerifyArtifact is a yes if one of the policy's signers published exactly this A2A
// artifact, and has neither replaced nor retracted it (RFC-ACDP-0022 §8).
func (d *Decider) VerifyArtifact(ctx context.Context, policy Policy, held HeldArtifact) *ArtifactResult {
	policy.Current = true
	record, standing, step, err := d.recordOfArtifact(operation(ctx), policy, held)
	if err != nil {
		return &ArtifactResult{Decision: decide(nil, fmt.Errorf("%s: %w", step, err)), FailedStep: step}
	}
	result := &ArtifactResult{Decision: standing, Record: record, Unsigned: a2aartifact.UnsignedLabels(a2aartifact.RecordIn(record), held.Artifact)}
	if standing.Err() != nil {
		result.FailedStep = StepStatus
	}
	return result
}

func (d *Decider) recordOfArtifact(ctx context.Context, policy Policy, held HeldArtifact) (_ *acdp.Record, standing *Decision, _ Step, _ error) {
	if err := policy.validateListed(); err != nil {
		return nil, nil, StepSigner, err
	}
	link := a2aartifact.LinkIn(held.Artifact)
	if !link.Exists() {
		return nil, nil, StepLink, refused("the artifact has none: it was not signed, its metadata was dropped, or it is not the one of the final task")
	} else if link.Get("failed").Bool() {
		return nil, nil, StepLink, errNotPublished
	}
	record, standing, step, err := d.followLink(ctx, policy, link)
	if err != nil {
		return nil, nil, step, err
	}
	if err := standing.results[0].Check(StageType).Err; err != nil {
		return nil, nil, StepRecord, err
	}
	if step, err := held.compare(record, link); err != nil {
		return nil, nil, step, mismatch(err)
	}
	return record, standing, "", nil
}

func (h HeldArtifact) compare(signed *acdp.Record, link canon.Value) (Step, error) {
	if err := a2aartifact.CheckCard(h.Card, signed.Agent()); err != nil {
		return StepSigner, err
	}
	record := a2aartifact.RecordIn(signed)
	if err := a2aartifact.CheckRecord(signed.Type(), record); err != nil {
		return StepRecord, err
	}
	salt, err := provenance.DecodeSalt(link.Get("salt"), true)
	if err != nil {
		return StepSalt, err
	}
	if err := a2aartifact.CompareArtifact(record, salt, h.Artifact); err != nil {
		return StepArtifact, err
	}
	return StepTask, a2aartifact.CompareTask(record, salt, h.TaskID, h.ContextID)
}
