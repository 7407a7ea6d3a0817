package client

import (
	"context"
	"errors"
	"fmt"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/format/attestation"
	"github.com/kedge-acdp/kedge/trust"
)

// Retract withdraws a record from reliance, and with it every copy of its content.
// It stays readable. The signer is its producer, or the registry's operator signing
// as the registry. The result is the record as the registry now serves it.
//
// It is no error if the record is retracted already, so after a failure the same
// call finishes the work: the parts of a split attestation follow their root.
func (c *Client) Retract(ctx context.Context, signer *did.Signer, id acdp.ID, reason string) (*acdp.Record, error) {
	act := actor{c, signer, reason}
	record, err := act.retract(ctx, id)
	if err != nil {
		return nil, err
	}
	return record, eachPart(record, func(part acdp.ID) error {
		_, err := act.retract(ctx, part)
		return err
	})
}

// Republish undoes the retractions of a record's content: its own, and those of its
// copies and its parts. The events stay on the records. It fails unless the content
// is no longer retracted afterwards, and can be repeated like Retract.
func (c *Client) Republish(ctx context.Context, signer *did.Signer, id acdp.ID, reason string) (*acdp.Record, error) {
	act := actor{c, signer, reason}
	record, err := act.republishContent(ctx, id)
	if err != nil || record.Status() == acdp.Superseded {
		return record, err // its parts were retired with it
	}
	return record, eachPart(record, func(part acdp.ID) error {
		_, err := act.republishContent(ctx, part)
		return err
	})
}

func eachPart(root *acdp.Record, do func(acdp.ID) error) error {
	var failures []error
	for _, part := range attestation.Parts(root) {
		if err := do(part.ID); err != nil {
			failures = append(failures, fmt.Errorf("part %s: %w", part.ID, err))
		}
	}
	return errors.Join(failures...)
}

// An actor signs the events of one call.
type actor struct {
	*Client
	signer *did.Signer
	reason string
}

func (a actor) retract(ctx context.Context, id acdp.ID) (*acdp.Record, error) {
	record, err := a.appendEvent(ctx, id, acdp.Retraction)
	if err == nil && record.Status() != acdp.Retracted {
		return nil, fmt.Errorf("the registry still serves the record as %s", record.Status())
	}
	return record, err
}

func (a actor) republishContent(ctx context.Context, id acdp.ID) (*acdp.Record, error) {
	record, err := a.appendEvent(ctx, id, acdp.Republication)
	if err != nil || record.Status() != acdp.Retracted {
		return record, err
	}
	copies, err := a.decider.WithdrawnCopies(did.WithNewOperation(ctx), record)
	if err != nil {
		return nil, fmt.Errorf("looking for retracted copies: %w", err)
	}
	for _, other := range copies {
		if other.Status() != acdp.Retracted {
			continue
		}
		if _, err := a.republish(ctx, other.ID()); err != nil {
			return nil, fmt.Errorf("its copy %s: %w", other.ID(), err)
		}
	}
	if record, err = a.republish(ctx, id); err == nil && record.Status() == acdp.Retracted {
		return nil, a.Verify(did.WithNewOperation(ctx), id).Err()
	}
	return record, err
}

// republish also gets past a registry that holds a record to be active already: after
// a thief's republication, or a restore. It takes a new one only after a retraction.
func (a actor) republish(ctx context.Context, id acdp.ID) (*acdp.Record, error) {
	report, err := a.appendAndVerify(ctx, id, acdp.Republication)
	if err != nil {
		return nil, err
	}
	if report.Check(acdp.StageStatus).Err == nil && report.Check(trust.StageMemory).Outcome != acdp.Failed {
		return report.Authentic(), nil
	}
	if _, err := a.appendEvent(ctx, id, acdp.Retraction); err != nil {
		return nil, err
	}
	return a.appendEvent(ctx, id, acdp.Republication)
}

func (a actor) appendEvent(ctx context.Context, id acdp.ID, kind acdp.EventType) (*acdp.Record, error) {
	report, err := a.appendAndVerify(ctx, id, kind)
	if err != nil {
		return nil, err
	}
	return report.Authentic(), nil
}

var eventPaths = map[acdp.EventType]string{acdp.Retraction: "/retract", acdp.Republication: "/republish"}

// appendAndVerify appends an event, unless the record is in that state already, and returns
// the report on an authentic record.
func (a actor) appendAndVerify(ctx context.Context, id acdp.ID, kind acdp.EventType) (*acdp.Report, error) {
	event, err := acdp.SignEvent(a.signer.WithContext(ctx), id, kind, a.reason, a.config.Now())
	if err != nil {
		return nil, err
	}
	listed := trust.Listing{Match: acdp.Match{ID: id}}
	// A registry knows a repeated event by its event_id.
	result, err := a.sendAsReader(ctx, call{authority: id.Authority(), path: recordPath(id) + eventPaths[kind], body: event, limit: recordAnswer})
	if err == nil {
		listed.Document, err = acdp.Parse(result.body)
	}
	if err != nil && acdp.CodeOf(err) != acdp.InvalidLifecycleTransition {
		return nil, err
	}
	// What was looked up before the event no longer holds.
	report := a.decider.VerifyListed(did.WithNewOperation(ctx), listed)
	if report.Authentic() == nil {
		return nil, report.Err()
	}
	return report, report.Check(acdp.StageEvents).Err
}
