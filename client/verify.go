package client

import (
	"context"
	"slices"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/parallel"
)

// The stages that a Client adds to those of package acdp.
const (
	StageRetrieval acdp.Stage = "retrieval"   // only where the record could not be fetched
	StageHistory   acdp.Stage = "log_history" // the log extends the one seen before
	StageData      acdp.Stage = "data"        // see CheckData
)

// Parallelism is how many records a Client verifies at once in one call.
const Parallelism = 16

// Get returns a record that is authentic and still stands. It may be superseded
// or expired: see acdp.Record.IsCurrent.
func (c *Client) Get(ctx context.Context, id acdp.ID) (*acdp.Record, error) {
	return c.Verify(ctx, id).Record()
}

// Verify fetches a record from its own authority, and returns each verdict on it.
func (c *Client) Verify(ctx context.Context, id acdp.ID) *acdp.Report {
	text, err := c.readRecord(ctx, id)
	return c.verifyAnswer(ctx, text, err, acdp.Asked{Authority: id.Authority(), ID: id})
}

// VerifyDocument returns each verdict on a record that the caller holds. If it has
// a ctx_id, its registry is asked whether it still stands.
func (c *Client) VerifyDocument(ctx context.Context, held *acdp.Unverified) *acdp.Report {
	return c.checkHistory(ctx, c.verifier.Verify(operation(ctx), held))
}

// Current returns each verdict on the newest version of a lineage, with the
// registry's signed word that it is the newest. A lineage whose newest version is
// retracted has no current one.
func (c *Client) Current(ctx context.Context, authority string, lineage acdp.LineageID) *acdp.Report {
	text, err := c.read(ctx, authority, lineagePath(lineage)+"/current", recordAnswer)
	return c.verifyAnswer(ctx, text, err, acdp.Asked{Authority: authority, Lineage: lineage, Head: true})
}

// Lineage returns each verdict on every version of a lineage that the reader may
// see, oldest first. A registry silently leaves out the others: see LogIn.
func (c *Client) Lineage(ctx context.Context, authority string, lineage acdp.LineageID) ([]Result, error) {
	versions, err := c.readLineage(ctx, authority, lineage)
	if err != nil {
		return nil, err
	}
	for i := 1; i < len(versions); i++ {
		if err := checkSuccession(versions[i-1], versions[i]); err != nil {
			return nil, err
		}
	}
	return slices.Collect(parallel.Map(slices.Values(versions), Parallelism, func(version *acdp.Unverified) Result {
		return Result{version.ID(), c.verifyServed(ctx, version, acdp.Asked{Authority: authority, Lineage: lineage})}
	})), nil
}

// checkSuccession checks two versions that a registry lists one after the other.
// Those between them may be hidden from the reader.
func checkSuccession(earlier, later *acdp.Unverified) error {
	adjacent := later.Version() == earlier.Version()+1
	if later.Version() <= earlier.Version() || later.Agent() != earlier.Agent() || adjacent != (later.Supersedes() == earlier.ID()) {
		return acdp.Errorf(acdp.SchemaViolation, "the registry lists version %d after one that it does not follow", later.Version())
	}
	return nil
}

// A Result is a record that a registry listed, with each verdict on it.
type Result struct {
	ID acdp.ID
	*acdp.Report
}

func (c *Client) verifyAnswer(ctx context.Context, text []byte, err error, asked acdp.Asked) *acdp.Report {
	var served *acdp.Unverified
	if err == nil {
		served, err = acdp.Parse(text)
	}
	if err != nil {
		return unfetched(err)
	}
	return c.verifyServed(ctx, served, asked)
}

func unfetched(cause error) *acdp.Report {
	report := new(acdp.Report)
	report.Add(StageRetrieval, cause, "")
	return report
}

func (c *Client) verifyServed(ctx context.Context, served *acdp.Unverified, asked acdp.Asked) *acdp.Report {
	return c.checkHistory(ctx, c.verifier.VerifyServed(operation(ctx), served, asked))
}

// operation marks ctx so that no DID document is fetched twice under it.
func operation(ctx context.Context) context.Context { return did.WithOperation(ctx, time.Now()) }

func recordPath(id acdp.ID) string              { return "/contexts/" + segment(id) }
func lineagePath(lineage acdp.LineageID) string { return "/lineages/" + segment(lineage) }

func (c *Client) readRecord(ctx context.Context, id acdp.ID) ([]byte, error) {
	if _, err := acdp.ParseID(string(id)); err != nil {
		return nil, err
	}
	// A registry must be who its name says before anything is read from it.
	if _, err := c.Capabilities(ctx, id.Authority()); err != nil {
		return nil, err
	}
	return c.read(ctx, id.Authority(), recordPath(id), recordAnswer)
}

func (c *Client) readLineage(ctx context.Context, authority string, lineage acdp.LineageID) ([]*acdp.Unverified, error) {
	text, err := c.read(ctx, authority, lineagePath(lineage), lineageAnswer)
	if err != nil {
		return nil, err
	}
	return acdp.ParseLineage(text)
}

// registries is the Client as an acdp.Registries. It is a type of its own so that
// the Client has no method that returns anything unverified.
type registries struct{ *Client }

func (r registries) Envelope(ctx context.Context, id acdp.ID) (*acdp.Unverified, error) {
	text, err := r.readRecord(ctx, id)
	if err != nil {
		return nil, err
	}
	return acdp.Parse(text)
}
