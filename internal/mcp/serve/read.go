package serve

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/anchor"
	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/trust"
)

var errMore = errors.New("there are more records than the limit")

type recordInput struct {
	ID string `json:"ctx_id" jsonschema:"the record's id, acdp://..."`
}

func (t tools) get(ctx context.Context, _ *mcp.CallToolRequest, in recordInput) (*mcp.CallToolResult, answer, error) {
	id, err := acdp.ParseID(in.ID)
	if err != nil {
		return nil, answer{}, err
	}
	decision := t.Client.Decide(ctx, trust.Policy{AnySigner: true}, id)
	out, result := answerOf(decision), decision.Results()[0]
	if out.Records = []record{recordOf(result)}; trust.FlawOf(result.Report) == nil {
		out.Records[0].fill(result.Authentic())
	}
	return nil, out, nil
}

type demands struct {
	Signers   []string `json:"signers,omitempty" jsonschema:"the DIDs that you trust; needed unless any_signer is set"`
	AnySigner bool     `json:"any_signer,omitempty" jsonschema:"accept anyone in place of signers; anyone can make a key"`
	Type      string   `json:"type,omitempty" jsonschema:"the type that a record must have, such as acme:approval"`
}

func (t tools) policy(ctx context.Context, in demands, threshold int, artifacts ...string) (trust.Policy, error) {
	policy := trust.Policy{Signers: in.Signers, AnySigner: in.AnySigner, Type: in.Type, Threshold: threshold, Current: true}
	if err := policy.Validate(); err != nil {
		return policy, err
	}
	var err error
	policy.Artifacts, err = t.digests(ctx, artifacts)
	return policy, err
}

func (t tools) digests(ctx context.Context, artifacts []string) (digests []anchor.Digest, _ error) {
	for _, artifact := range artifacts {
		digest, err := t.Folders.Digest(ctx, artifact)
		if err != nil {
			return nil, err
		}
		digests = append(digests, digest)
	}
	return digests, nil
}

type verifyInput struct {
	recordInput
	demands
	Artifacts []string `json:"artifacts,omitempty" jsonschema:"what the record must be about: each a file's path, or [SCHEME=]sha256:HEX"`
}

func (t tools) verify(ctx context.Context, _ *mcp.CallToolRequest, in verifyInput) (*mcp.CallToolResult, answer, error) {
	id, idErr := acdp.ParseID(in.ID)
	policy, err := t.policy(ctx, in.demands, 0, in.Artifacts...)
	if err := cmp.Or(idErr, err); err != nil {
		return nil, answer{}, err
	}
	decision := t.Client.Decide(ctx, policy, id)
	out := answerOf(decision)
	out.Records = []record{recordOf(decision.Results()[0])}
	return nil, out, nil
}

type whoInput struct {
	Artifact string `json:"artifact" jsonschema:"a file's path, or [SCHEME=]sha256:HEX"`
	demands
	Threshold int       `json:"threshold,omitempty" jsonschema:"how many of the signers are needed, by default one"`
	Limit     listLimit `json:"limit,omitempty" jsonschema:"how many records to show, by default 20; the verdict covers all"`
}

func (t tools) who(ctx context.Context, _ *mcp.CallToolRequest, in whoInput) (*mcp.CallToolResult, answer, error) {
	policy, err := t.policy(ctx, in.demands, in.Threshold, in.Artifact)
	if err != nil {
		return nil, answer{}, err
	}
	decision := t.Client.Gate(ctx, policy)
	out := answerOf(decision)
	out.cutShort(decision.Incomplete())
	for _, result := range slices.Backward(decision.Results()) {
		if !out.add(recordOf(result), in.Limit) {
			break
		}
	}
	return nil, out, nil
}

// add reports whether the listing had room.
func (l *listing) add(shown record, limit listLimit) bool {
	if len(l.Records) == limit.orDefault() {
		l.cutShort(errMore)
		return false
	}
	l.Records = append(l.Records, shown)
	return true
}

type searchInput struct {
	Words  string    `json:"words,omitempty" jsonschema:"each must be in the title, summary, description or tags"`
	Type   string    `json:"type,omitempty"`
	Signer string    `json:"signer,omitempty" jsonschema:"a DID"`
	Tags   []string  `json:"tags,omitempty"`
	Limit  listLimit `json:"limit,omitempty" jsonschema:"how many records to show, by default 20"`
}

func (t tools) search(ctx context.Context, _ *mcp.CallToolRequest, in searchInput) (*mcp.CallToolResult, listing, error) {
	out := newListing()
	for result, err := range t.Client.Search(ctx, client.Query{Words: in.Words, Type: in.Type, Agent: in.Signer, Tags: in.Tags, Limit: in.Limit.orDefault() + 1}) {
		if out.cutShort(err); err != nil || !out.add(recordOf(result), in.Limit) {
			break
		}
	}
	return nil, out, nil
}

func (t tools) trace(ctx context.Context, _ *mcp.CallToolRequest, in recordInput) (*mcp.CallToolResult, answer, error) {
	id, err := acdp.ParseID(in.ID)
	if err != nil {
		return nil, answer{}, err
	}
	chain, err := t.Client.Trace(ctx, []acdp.ID{id}, client.TraceOptions{})
	if err != nil {
		return nil, answer{}, err
	}
	out := answerOf(chain.Decision())
	out.Complete = chain.Latest != acdp.ChainUnknown
	for _, node := range chain.Nodes {
		out.Records = append(out.Records, recordInChain(chain.Chain, node))
	}
	return nil, out, nil
}

func recordInChain(chain *trust.Chain, node *acdp.ChainNode) record {
	standing := chain.Standing(node)
	shown := record{ID: string(node.ID), Verdict: standing.Verdict(), Standing: string(standing), Depth: node.Depth, DerivedFrom: safeEach(node.Sources)}
	authentic := trust.VerdictOn(node).Authentic
	if shown.sign(authentic); authentic != nil && (shown.Verdict == trust.Yes || standing == trust.Standing(acdp.Retracted)) {
		shown.label(authentic)
	}
	return shown
}
