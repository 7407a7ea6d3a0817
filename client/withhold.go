package client

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/protocol"
)

// A Withholding is what a registry reports of a record that it has removed by policy.
type Withholding struct {
	// Records counts the record and its copies.
	Records int `json:"records"`
	// OtherVersions are those of its lineage that are still served, and may say the same.
	OtherVersions []acdp.ID `json:"other_versions"`
	// Scrubbed is set if the old bytes are gone from the database's files too. On
	// PostgreSQL that is left to the operator.
	Scrubbed bool `json:"scrubbed"`
}

// Withhold has a Kedge registry erase the body of a record and of each copy, for good.
// The signer is its operator, signing as the registry. Those who could read the record
// are told the reason. It is safe to repeat, which finishes an erasure that failed.
//
// If the record is withheld but the files could not be rewritten, Withhold returns both
// the result and an error.
func (c *Client) Withhold(ctx context.Context, signer *did.Signer, id acdp.ID, reason string) (*Withholding, error) {
	if err := c.requireOffer(ctx, id.Authority(), "kedge_withhold"); err != nil {
		return nil, err
	}
	order, err := acdp.SignEvent(signer, id, protocol.WithholdOrder, reason, c.config.Now())
	if err != nil {
		return nil, err
	}
	// The registry holds each answer back for a while if the scrub is still running.
	for {
		result, err := c.send(ctx, call{authority: id.Authority(), path: recordPath(id) + "/withhold", body: order, limit: lineageAnswer})
		if err != nil {
			return nil, err
		}
		var report struct {
			Withholding
			Scrub, Problem string
		}
		if err := json.Unmarshal(result.body, &report); err != nil || report.Records == 0 {
			return nil, errors.New("the registry did not say what it has withheld")
		}
		switch report.Scrubbed = report.Scrub == "done"; report.Scrub {
		case "running":
		case "done", "manual":
			return &report.Withholding, nil
		default:
			return &report.Withholding, fmt.Errorf("the record is withheld, but its bytes are still in the store's files: %s", report.Problem)
		}
	}
}
