package client

import (
	"context"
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
	// The earlier record may have been superseded or retracted since.
	Replayed bool
}

// Publish sends a signed request to the configured registry, and verifies the
// receipt. The idempotency key is the content hash, so publishing the same content
// again, from any process, gives the earlier record back for as long as the
// registry keeps keys: a day at least.
//
// If the registry stored the record but its receipt cannot be verified, Publish
// returns both the result and an error.
func (c *Client) Publish(ctx context.Context, request *acdp.Request) (*Published, error) {
	return c.PublishWithKey(ctx, request, request.ContentHash())
}

// PublishWithKey is Publish with an idempotency key of the caller's choosing: 1 to
// 256 printable ASCII characters.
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
	if request.IsRevocation() {
		c.revocations.outdate(revocationSearch{c.home, request.Agent()})
	}
	accepted, err := request.Accepted(result.body)
	if err != nil {
		return nil, fmt.Errorf("the registry's answer: %w", err)
	}
	if !locates(result.location, accepted.ID()) {
		return nil, acdp.Errorf(acdp.SchemaViolation, "the registry answered with %s, and a Location that is not that record's", accepted.ID())
	}
	published := &Published{
		ID: accepted.ID(), Lineage: accepted.Lineage(), Version: accepted.Version(), CreatedAt: accepted.CreatedAt(),
		Replayed: result.status == http.StatusOK,
	}
	if published.Receipt, err = c.verifyAcceptance(ctx, accepted, published.Replayed, capabilities); err != nil {
		return published, fmt.Errorf("the registry stored the record as %s, but: %w", published.ID, err)
	}
	return published, nil
}

// locates reports whether a Location header, if there is one, has id as the last
// segment of its path (RFC-ACDP-0003 §4).
func locates(location string, id acdp.ID) bool {
	return location == "" || strings.HasSuffix(strings.ToLower(location), strings.ToLower(recordPath(id)))
}

func (c *Client) verifyAcceptance(ctx context.Context, accepted *acdp.Unverified, replayed bool, capabilities *acdp.Capabilities) (*acdp.Receipt, error) {
	ctx = operation(ctx)
	if accepted.ID().Authority() != c.home {
		return nil, acdp.Errorf(acdp.SchemaViolation, "that is the ctx_id of another registry")
	}
	record, err := c.verifier.Authenticate(ctx, accepted).Record()
	if replayed && acdp.CodeOf(err) == acdp.InvalidReceipt {
		// The earlier record may be signed with another key of the same producer.
		if earlier := c.Verify(ctx, accepted.ID()).Authentic(); earlier != nil && earlier.ContentHash() == accepted.ContentHash() {
			record, err = earlier, nil
		}
	}
	if err != nil {
		return nil, err
	}
	if record.Receipt() == nil && capabilities.Has(acdp.ProfileReceipts) {
		return nil, acdp.Errorf(acdp.InvalidReceipt, "it advertises receipts, and gave none that verifies")
	}
	return record.Receipt(), nil
}

// Retract withdraws a record from reliance. It stays readable. The signer is its
// producer, or the registry's operator signing as the registry. The result is the
// record as the registry now serves it.
func (c *Client) Retract(ctx context.Context, signer *did.Signer, id acdp.ID, reason string) (*acdp.Record, error) {
	return c.appendEvent(ctx, signer, id, acdp.Retraction, "/retract", reason)
}

// Republish undoes a retraction. Both events stay on the record.
func (c *Client) Republish(ctx context.Context, signer *did.Signer, id acdp.ID, reason string) (*acdp.Record, error) {
	return c.appendEvent(ctx, signer, id, acdp.Republication, "/republish", reason)
}

func (c *Client) appendEvent(ctx context.Context, signer *did.Signer, id acdp.ID, kind acdp.EventType, endpoint, reason string) (*acdp.Record, error) {
	event, err := acdp.SignEvent(signer, id, kind, reason, c.config.Now())
	if err != nil {
		return nil, err
	}
	// A registry knows a repeated event by its event_id.
	result, err := c.sendAsReader(ctx, call{authority: id.Authority(), path: recordPath(id) + endpoint, body: event, limit: recordAnswer})
	if err != nil {
		return nil, err
	}
	report := c.verifyAnswer(ctx, result.body, nil, acdp.Asked{Authority: id.Authority(), ID: id})
	record := report.Authentic()
	if record == nil {
		return nil, report.Err()
	}
	if err := report.Check(acdp.StageEvents).Err; err != nil {
		return nil, err
	}
	if (record.Status() == acdp.Retracted) != (kind == acdp.Retraction) {
		return nil, fmt.Errorf("the registry took the event, and still serves the record as %s", record.Status())
	}
	return record, nil
}
