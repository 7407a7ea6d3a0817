package a2a

import (
	"context"

	sdk "github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/trust"
)

// Held is what the holder of an artifact has.
type Held struct {
	// Artifact has all its parts, as in the final task.
	Artifact *sdk.Artifact
	// Task has the ids that the artifact must belong to. One that is empty is not checked.
	Task sdk.TaskInfo
	// Card is the one through which the agent was reached, if any. It can turn a yes
	// into a no, and never the reverse.
	Card *sdk.AgentCard
}

// Verify is a yes if one of the policy's signers published exactly this artifact, and
// has neither replaced nor retracted it.
func Verify(ctx context.Context, c *client.Client, policy trust.Policy, held Held) *trust.ArtifactResult {
	artifact, artifactErr := toJSON(held.Artifact)
	card, cardErr := toJSON(held.Card)
	if artifactErr != nil || cardErr != nil {
		return &trust.ArtifactResult{Decision: new(trust.Decision), FailedStep: trust.StepArtifact}
	}
	return c.Decider().VerifyArtifact(ctx, policy, trust.HeldArtifact{
		Artifact: artifact, TaskID: string(held.Task.TaskID), ContextID: held.Task.ContextID, Card: card,
	})
}
