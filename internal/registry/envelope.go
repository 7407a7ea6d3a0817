package registry

import (
	"context"
	"fmt"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/registry/store"
)

// An Envelope is a record as the registry serves it. Its documents are canonical JSON.
type Envelope struct {
	Body        []byte
	ContentHash string
	Public      bool
	LeafIndex   int64
	Status      acdp.Status
	Events      []store.Event
	Receipt     []byte
	HeadReceipt []byte // only from [Registry.Current]
	Inclusion   []byte // only after [Registry.Include]
}

func (r *Registry) envelope(ctx context.Context, stored *store.Record, now time.Time) (*Envelope, error) {
	if err := refuseWithheld(stored); err != nil {
		return nil, err
	}
	events, err := r.store.Events(ctx, stored.Row)
	if err != nil {
		return nil, err
	}
	if len(events) != stored.EventCount {
		return nil, fmt.Errorf("entry %d lacks an event: it was withheld a moment ago, or the store is damaged", stored.Seq)
	}
	return &Envelope{
		Body:        stored.Body,
		ContentHash: stored.ContentHash,
		Public:      stored.Readers == "",
		LeafIndex:   stored.Seq,
		Status:      statusOf(&stored.Row, now),
		Events:      events,
		Receipt:     stored.Receipt,
	}, nil
}

// JSON returns the envelope of RFC-ACDP-0004 §2.1. The stored documents are
// copied in as they are, without being parsed.
func (e *Envelope) JSON() []byte {
	const roomForNames = 128
	text := make([]byte, 0, e.size()+roomForNames)
	text = append(append(text, `{"body":`...), e.Body...)
	if e.HeadReceipt != nil {
		text = append(append(text, `,"lineage_head_receipt":`...), e.HeadReceipt...)
	}
	if e.Inclusion != nil {
		text = append(append(text, `,"log_inclusion":`...), e.Inclusion...)
	}
	text = append(append(text, `,"registry_receipt":`...), e.Receipt...)
	text = append(text, `,"registry_state":{`...)
	if len(e.Events) > 0 {
		text = appendEvents(append(text, `"event_receipts":`...), e.Events, func(e store.Event) []byte { return e.Receipt })
		text = appendEvents(append(text, `,"lifecycle_events":`...), e.Events, func(e store.Event) []byte { return e.Event })
		text = append(text, ',')
	}
	return append(append(append(text, `"status":"`...), e.Status...), `"}}`...)
}

// size returns the length of the envelope's documents.
func (e *Envelope) size() int {
	size := len(e.Body) + len(e.Receipt) + len(e.HeadReceipt) + len(e.Inclusion)
	for _, event := range e.Events {
		size += len(event.Event) + len(event.Receipt)
	}
	return size
}

func appendEvents(text []byte, events []store.Event, part func(store.Event) []byte) []byte {
	separator := byte('[')
	for _, event := range events {
		text = append(append(text, separator), part(event)...)
		separator = ','
	}
	return append(text, ']')
}
