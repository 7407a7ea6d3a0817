package client

import (
	"context"
	"iter"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/anchor"
	"github.com/kedge-acdp/kedge/toollock"
	"github.com/kedge-acdp/kedge/trust"
)

// Decider returns what decides for the Client. The calls in this file are its most
// common ones.
func (c *Client) Decider() *trust.Decider { return c.decider }

// Get returns a record that is authentic and still stands. It may be superseded
// or expired: see acdp.Record.IsCurrent.
func (c *Client) Get(ctx context.Context, id acdp.ID) (*acdp.Record, error) {
	return c.Verify(ctx, id).Record()
}

// Verify fetches a record from its own authority, and returns each verdict on it.
func (c *Client) Verify(ctx context.Context, id acdp.ID) *acdp.Report {
	return c.decider.Verify(ctx, id)
}

// VerifyAll is Verify for a stream of ids of any length. It yields the results in
// order, and takes a request for hundreds of records where a registry allows.
func (c *Client) VerifyAll(ctx context.Context, ids iter.Seq[acdp.ID]) iter.Seq[trust.Result] {
	return c.decider.Results(ctx, func(yield func(trust.Listing) bool) {
		for id := range ids {
			if !yield(trust.Listed(id)) {
				return
			}
		}
	})
}

// VerifyDocument returns each verdict on a record that the caller holds. Its registry
// is asked whether it still stands.
func (c *Client) VerifyDocument(ctx context.Context, held *acdp.Unverified) *acdp.Report {
	return c.decider.VerifyDocument(ctx, held)
}

// Current returns each verdict on the newest version of a lineage, with the
// registry's signed word that it is the newest. A lineage whose newest version is
// retracted has no current one.
func (c *Client) Current(ctx context.Context, authority string, lineage acdp.LineageID) *acdp.Report {
	return c.decider.Current(ctx, authority, lineage)
}

// Lineage returns each verdict on every version of a lineage that the reader may
// see, oldest first. If the login fails, it returns the public ones with that error.
func (c *Client) Lineage(ctx context.Context, authority string, lineage acdp.LineageID) ([]trust.Result, error) {
	loginErr := c.logInToList(ctx, authority)
	versions, err := c.decider.Lineage(ctx, authority, lineage)
	if err != nil {
		return nil, err
	}
	return versions, loginErr
}

// Decide is a yes if every one of the records stands and meets the policy.
func (c *Client) Decide(ctx context.Context, policy trust.Policy, ids ...acdp.ID) *trust.Decision {
	return c.decider.Decide(ctx, policy, ids...)
}

// Gate is a yes if enough of the policy's signers have a current record that anchors
// its artifact. It needs no record's id.
func (c *Client) Gate(ctx context.Context, policy trust.Policy) *trust.Decision {
	return c.decider.Gate(ctx, policy)
}

// VerifyToolResult is a yes if one of the policy's signers, a proxy such as Kedge's
// guard, recorded exactly this result. With attesters, one of them must also have a
// current attestation of the definition of the tool that returned it.
func (c *Client) VerifyToolResult(ctx context.Context, policy trust.Policy, call trust.ToolCall, attesters ...string) *trust.ToolResult {
	return c.decider.VerifyToolResult(ctx, policy, call, attesters...)
}

// Attested returns the lock entry that the newest version of an attestation approves,
// if that version is in force and meets the policy. The id is that of any version.
func (c *Client) Attested(ctx context.Context, policy trust.Policy, id acdp.ID) (*toollock.Entry, error) {
	return c.decider.Follow(policy, trust.AttestationRef{ID: id}).Fetch(ctx)
}

// A Question asks who has anchored an artifact.
type Question struct {
	Artifact anchor.Digest
	// Type and Signers, where set, leave out all other records.
	Type    string
	Signers []string
	// Registries are further authorities to ask.
	Registries []string
}

// Who finds the records that anchor an artifact, whoever signed them. Anyone can
// anchor anything, so to decide, use Gate.
func (c *Client) Who(ctx context.Context, question Question) *trust.Decision {
	policy := trust.SignedBy(question.Signers...)
	policy.Type, policy.Artifacts = question.Type, []anchor.Digest{question.Artifact}
	return c.decider.Also(question.Registries...).Gate(ctx, policy)
}

// Revocations searches the registry at authority for the revocations of a
// producer's keys: the producer's own, and those that the registry attests. With
// the error of a search that did not finish, it returns those that it knows.
func (c *Client) Revocations(ctx context.Context, authority, producer string) ([]*acdp.Revocation, error) {
	return c.decider.Revocations(ctx, authority, producer)
}
