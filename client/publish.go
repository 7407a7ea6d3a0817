package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/did"
)

// Published is a record that a registry has stored.
type Published struct {
	ID        acdp.ID
	Lineage   acdp.LineageID
	Version   int64
	CreatedAt time.Time
	// Receipt is the producer's proof of publication, if the registry gives one.
	Receipt *acdp.Receipt
	// Replayed is set if the registry already had this content, and stored nothing.
	Replayed bool

	accepted *acdp.Report
	// saidWithdrawn is the registry's word, for a client that may not read the record.
	saidWithdrawn bool
}

// A WithdrawnError is content that cannot be published, because its signer has
// retracted or superseded it.
type WithdrawnError struct {
	// ID and Status are those of the withdrawn record, if the client may read it.
	ID     acdp.ID
	Status acdp.Status
	cause  error
}

func (e *WithdrawnError) Error() string { return "this content is withdrawn: " + e.cause.Error() }

func (e *WithdrawnError) Unwrap() error { return acdp.WithOutcome(acdp.Failed, e.cause) }

// Publish sends a signed request to the configured registry, and verifies the
// receipt. The idempotency key is the content hash, so publishing the same content
// again, from any process, gives the earlier record back for as long as the
// registry keeps keys: a day at least.
//
// If the registry has the record but its receipt cannot be verified, or it does not
// stand, Publish returns both the result and an error.
func (c *Client) Publish(ctx context.Context, request *acdp.Request) (*Published, error) {
	published, err := c.PublishWithKey(ctx, request, request.ContentHash())
	return c.conclude(ctx, request, published, err, func() *acdp.Report { return c.Verify(did.WithNewOperation(ctx), published.ID) })
}

// conclude is the rest of Publish after the registry's answer. It calls verifyEarlier
// for a record that the registry had already.
func (c *Client) conclude(ctx context.Context, request *acdp.Request, published *Published, err error, verifyEarlier func() *acdp.Report) (*Published, error) {
	if refusal, ok := errors.AsType[*acdp.Error](err); ok && refusal.Reason == acdp.ReasonContentWithdrawn {
		return nil, c.explainWithdrawn(ctx, request, err)
	} else if err != nil {
		return published, err
	}
	report := c.reportOn(published, verifyEarlier)
	if errors.Is(report.Err(), acdp.ErrRevoked) && report.Authentic().KeyID() != request.KeyID() {
		// The earlier record fell with its key, and this request has another.
		if published, err = c.PublishWithKey(ctx, request, request.ContentHash()+" "+nameOf([]byte(request.KeyID()))); err != nil {
			return published, err
		}
		report = c.reportOn(published, func() *acdp.Report { return c.Verify(did.WithNewOperation(ctx), published.ID) })
	}
	c.noteWithdrawal(did.WithNewOperation(ctx), request)
	return published, checkPublished(published, report)
}

// reportOn says what has become of a record that was just published.
func (c *Client) reportOn(published *Published, verifyEarlier func() *acdp.Report) *acdp.Report {
	if published.Replayed {
		if report := verifyEarlier(); report.Authentic() != nil {
			return report
		}
	}
	c.decider.CheckMemory(published.accepted)
	return published.accepted
}

func checkPublished(published *Published, report *acdp.Report) error {
	record := report.Authentic()
	switch revoked := report.Check(acdp.StageRevocation).Err; {
	case record.IsRevocation():
		return nil // it counts whatever has become of it
	case errors.Is(revoked, acdp.ErrRevoked):
		return fmt.Errorf("the registry has this content as %s, but %w", published.ID, revoked)
	case record.Status().IsWithdrawn():
		return withdrawnError(report)
	case published.saidWithdrawn:
		return &WithdrawnError{ID: published.ID, cause: fmt.Errorf("%s is retracted or superseded, says its registry", published.ID)}
	}
	return nil
}

func withdrawnError(report *acdp.Report) error {
	record, why := report.Authentic(), report.Err()
	if !errors.Is(why, acdp.ErrRetracted) {
		why = errors.New(string(record.Status()))
	}
	return &WithdrawnError{record.ID(), record.Status(), fmt.Errorf("%s is %w", record.ID(), why)}
}

// explainWithdrawn looks for the record that a registry's refusal does not name.
func (c *Client) explainWithdrawn(ctx context.Context, request *acdp.Request, refusal error) error {
	if held, err := acdp.Parse(request.JSON()); err == nil {
		report := c.decider.Also(c.home).VerifyDocument(did.WithNewOperation(ctx), held)
		if record := report.Authentic(); record != nil && record.ID() != "" && record.Status().IsWithdrawn() {
			return withdrawnError(report)
		}
	}
	return &WithdrawnError{cause: refusal}
}

// noteWithdrawal reads back what a request has revoked or replaced, so that it is
// remembered. The next verification would do the same.
func (c *Client) noteWithdrawal(ctx context.Context, request *acdp.Request) {
	if request.IsRevocation() {
		_, _ = c.Revocations(ctx, c.home, cmp.Or(request.Metadata().Get("revoked_key_controller").Text(), request.Agent()))
	} else if request.Supersedes() != "" && c.config.Memory != nil {
		c.Verify(ctx, request.Supersedes())
	}
}

// PublishWithKey is Publish with an idempotency key of the caller's choosing: 1 to
// 256 printable ASCII characters. It does not ask what has become of an earlier record.
func (c *Client) PublishWithKey(ctx context.Context, request *acdp.Request, idempotencyKey string) (*Published, error) {
	capabilities, err := c.Capabilities(ctx, c.home)
	if err != nil {
		return nil, err
	}
	if err := capabilities.CheckRequest(request); err != nil {
		return nil, err
	}
	result, err := c.send(ctx, call{
		authority: c.home, path: "/contexts", body: request.JSON(), limit: smallAnswer,
		idempotencyKey: idempotencyKey,
		unrepeatable:   idempotencyKey == "" || !capabilities.Get("supports_idempotency_key").Bool(),
	})
	if err != nil {
		return nil, err
	}
	accepted, err := request.Accepted(result.body)
	if err != nil {
		return nil, fmt.Errorf("the registry's answer: %w", err)
	}
	if !locates(result.header.Get("Location"), accepted.ID()) {
		return nil, acdp.Errorf(acdp.SchemaViolation, "the registry answered with %s, and a Location that is not that record's", accepted.ID())
	}
	published := &Published{
		ID: accepted.ID(), Lineage: accepted.Lineage(), Version: accepted.Version(), CreatedAt: accepted.CreatedAt(),
		Replayed: result.status == http.StatusOK, saidWithdrawn: result.header.Get("Kedge-Withdrawn") == "true",
	}
	if published.accepted, err = c.verifyAcceptance(ctx, accepted, published.Replayed, capabilities); err != nil {
		return published, fmt.Errorf("the registry stored the record as %s, but: %w", published.ID, err)
	}
	published.Receipt = published.accepted.Authentic().Receipt()
	return published, nil
}

// locates reports whether a Location header, if there is one, has id as the last
// segment of its path (RFC-ACDP-0003 §4).
func locates(location string, id acdp.ID) bool {
	return location == "" || strings.HasSuffix(strings.ToLower(location), strings.ToLower(recordPath(id)))
}

func (c *Client) verifyAcceptance(ctx context.Context, accepted *acdp.Unverified, replayed bool, capabilities *acdp.Capabilities) (*acdp.Report, error) {
	ctx = operation(ctx)
	if accepted.ID().Authority() != c.home {
		return nil, acdp.Errorf(acdp.SchemaViolation, "that is the ctx_id of another registry")
	}
	report := c.verifierOfReceipts().Authenticate(ctx, accepted)
	err := report.Err()
	if replayed && acdp.CodeOf(err) == acdp.InvalidReceipt {
		// The earlier record may be signed with another key of the same producer.
		if earlier := c.Verify(ctx, accepted.ID()); earlier.Authentic() != nil && earlier.Authentic().ContentHash() == accepted.ContentHash() {
			report, err = earlier, nil
		}
	}
	if err != nil {
		return nil, err
	}
	if report.Authentic().Receipt() == nil && capabilities.Has(acdp.ProfileReceipts) {
		return nil, acdp.Errorf(acdp.InvalidReceipt, "it advertises receipts, and gave none that verifies")
	}
	return report, nil
}
