package acdp

import (
	"bytes"
	"context"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/protocol"
)

// EventType is the kind of a lifecycle event (RFC-ACDP-0013). Later versions of
// ACDP may add kinds, which change no status.
type EventType string

// The event types.
const (
	Retraction    EventType = "retracted"
	Republication EventType = "republished"
)

// An Event is a step in a record's life after it was published.
type Event struct {
	ID     string
	Type   EventType
	Actor  string // the producer's DID, or the registry's
	Reason string
	// OccurredAt is the actor's claim. AcceptedAt is the time in the registry's
	// event receipt, and zero unless one was verified.
	OccurredAt, AcceptedAt time.Time
	// Signed reports whether the actor's signature was verified, and Fingerprint
	// then names the key.
	Signed      bool
	Fingerprint string
}

func newEvent(written canon.Value, acceptedAt time.Time, key did.Method, signed bool) Event {
	event := Event{
		ID:         written.Get("event_id").Text(),
		Type:       EventType(written.Get("event_type").Text()),
		Actor:      written.Get("actor").Text(),
		Reason:     written.Get("reason").Text(),
		OccurredAt: timeOf(written.Get("occurred_at").Text()),
		AcceptedAt: acceptedAt,
		Signed:     signed,
	}
	if signed {
		event.Fingerprint = key.Key.Fingerprint()
	}
	return event
}

// SignEvent returns the body of a request to retract or republish a record.
func SignEvent(signer *did.Signer, id ID, kind EventType, reason string, now time.Time) ([]byte, error) {
	event, _, err := protocol.SignStatement(signer, withExtra(nil, object{
		"event_id":    uuid.NewString(),
		"ctx_id":      string(id),
		"event_type":  string(kind),
		"occurred_at": FormatTime(now),
		"actor":       signer.DID(),
		"reason":      reason,
	}))
	if err != nil {
		return nil, err
	}
	request, err := canon.From(object{"event": canon.Raw(event)})
	if err != nil {
		return nil, err
	}
	return request.Raw(), eventRequestShape.check(request)
}

var eventRequestShape = closed(members{"event": eventShape})

// An EventRequest is an event that a registry may append to a record.
type EventRequest struct {
	json canon.Value
	key  did.PublicKey
}

// ID returns the event_id, which is unique within a record.
func (e *EventRequest) ID() string { return e.json.Get("event_id").Text() }

// Record returns the ctx_id of the record that the event is for.
func (e *EventRequest) Record() ID { return ID(e.json.Get("ctx_id").Text()) }

// Actor returns the DID that signed the event.
func (e *EventRequest) Actor() string { return e.json.Get("actor").Text() }

// Key returns the key that signed the event.
func (e *EventRequest) Key() did.PublicKey { return e.key }

// JSON returns the event in canonical form, as a registry serves it.
func (e *EventRequest) JSON() []byte { return bytes.Clone(e.json.Raw()) }

// AdmitEvent checks a request to retract or republish the record id of the given
// producer: steps 2 and 3 of RFC-ACDP-0013 §6. The registry itself may act too.
func (v *Verifier) AdmitEvent(ctx context.Context, text []byte, kind EventType, id ID, producer string) (*EventRequest, error) {
	request, err := parse(text)
	if err != nil {
		return nil, err
	}
	for name := range request.Members() {
		if isBodyMember(name) {
			return nil, Errorf(ImmutableField, "a body never changes: publish a new version instead")
		}
	}
	if err := eventRequestShape.check(request); err != nil {
		return nil, err
	}
	event := request.Get("event")
	actor := event.Get("actor").Text()
	switch {
	case ID(event.Get("ctx_id").Text()) != id:
		return nil, Errorf(SchemaViolation, "event.ctx_id must be the ctx_id in the path")
	case EventType(event.Get("event_type").Text()) != kind:
		return nil, Errorf(SchemaViolation, "event.event_type must be %s at this endpoint", kind)
	case v.isFuture(timeOf(event.Get("occurred_at").Text())):
		return nil, Errorf(SchemaViolation, "event.occurred_at must not be in the future")
	case !mayAct(actor, id.Authority(), producer):
		return nil, Errorf(NotAuthorized, "only its producer may retract or republish a record")
	case !event.Get("signature").Exists():
		return nil, Errorf(SchemaViolation, "event.signature is required")
	}
	method, err := v.verifySignature(ctx, event.Get("signature"), actor, protocol.StatementHash(event), currentKey)
	if err != nil {
		return nil, err
	}
	return &EventRequest{event, method.Key}, nil
}

func isBodyMember(name string) bool {
	known := producerMembers(members{"body": anything})
	return known[name] != nil || known[name+"?"] != nil || !isProducerContent(name)
}

func mayAct(actor, authority, producer string) bool {
	return actor == producer || actor == RegistryDID(authority)
}

// verifyEvent checks that a well-formed event was signed for this body by its
// producer or its registry, and returns the key.
func (v *Verifier) verifyEvent(ctx context.Context, event canon.Value, body fields) (did.Method, error) {
	actor := event.Get("actor").Text()
	switch {
	case ID(event.Get("ctx_id").Text()) != body.ID():
		return did.Method{}, Errorf(SchemaViolation, "the event is for another record")
	case !mayAct(actor, body.text("origin_registry"), body.Agent()):
		return did.Method{}, Errorf(KeyNotAuthorized, "the event is by neither the producer nor the registry")
	case !event.Get("signature").Exists():
		return did.Method{}, Errorf(InvalidSignature, "the event is not signed")
	}
	return v.verifyStatement(ctx, event, actor)
}

// verifyEventReceipt checks the receipt of event number index, and returns its
// time: RFC-ACDP-0017 §10.3, without step 8, which compares receipts.
func (v *Verifier) verifyEventReceipt(ctx context.Context, receipt, event canon.Value, index int, body fields) (time.Time, error) {
	subject := fmt.Sprintf("the receipt of event %d", index)
	if err := eventReceiptShape.check(receipt); err != nil {
		return time.Time{}, recode(InvalidReceipt, subject, err)
	}
	registry, acceptedAt := RegistryDID(body.text("origin_registry")), timeOf(receipt.Get("accepted_at").Text())
	switch {
	case receipt.Get("registry_did").Text() != registry || ID(receipt.Get("ctx_id").Text()) != body.ID():
		return time.Time{}, Errorf(InvalidReceipt, "%s is for another record", subject)
	case receipt.Get("event_id").Text() != event.Get("event_id").Text() || receipt.Get("event_hash").Text() != hashOf(event.Raw()):
		return time.Time{}, Errorf(InvalidReceipt, "%s is for another event", subject)
	case intOf(receipt.Get("index")) != int64(index):
		return time.Time{}, Errorf(InvalidReceipt, "%s gives it another place: an event is missing or moved", subject)
	case acceptedAt.Before(body.CreatedAt()):
		return time.Time{}, Errorf(InvalidReceipt, "%s is older than the record", subject)
	}
	if _, err := v.verifyStatement(ctx, receipt, registry); err != nil {
		return time.Time{}, recode(InvalidReceipt, subject, err)
	}
	return acceptedAt, nil
}
