package serve

import (
	"context"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/trust"
)

type impactInput struct {
	ID       string    `json:"ctx_id,omitempty" jsonschema:"the record to start from; give this or artifact"`
	Artifact string    `json:"artifact,omitempty" jsonschema:"a file's path, or [SCHEME=]sha256:HEX"`
	Limit    listLimit `json:"limit,omitempty" jsonschema:"how many records to show, nearest first, by default 20"`
}

func (t tools) impact(ctx context.Context, _ *mcp.CallToolRequest, in impactInput) (_ *mcp.CallToolResult, _ listing, err error) {
	origin := trust.Origin{ID: acdp.ID(in.ID)}
	if in.Artifact != "" {
		if origin.Artifact, err = t.Folders.Digest(ctx, in.Artifact); err != nil {
			return nil, listing{}, err
		}
	}
	if err := origin.Validate(); err != nil {
		return nil, listing{}, err
	}
	out := newListing()
	for dependent, err := range t.Client.Impact(ctx, origin) {
		if out.cutShort(err); err != nil {
			break
		}
		shown := recordOf(dependent.Result)
		if shown.Depth = dependent.Depth; !out.add(shown, in.Limit) {
			break
		}
	}
	return nil, out, nil
}
