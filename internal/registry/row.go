package registry

import (
	"fmt"
	"iter"
	"runtime"
	"strings"
	"time"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/internal/issuer"
	"github.com/kedge-acdp/kedge/internal/parallel"
	"github.com/kedge-acdp/kedge/internal/protocol"
	"github.com/kedge-acdp/kedge/internal/registry/backup"
	"github.com/kedge-acdp/kedge/internal/registry/store"
)

// A derivedRow is what follows from a record's documents. Publish and Restore store it,
// and Check compares the store with it.
type derivedRow struct {
	*store.NewRecord // before any event or successor
	body             *acdp.Unverified
	events           []derivedEvent
}

type derivedEvent struct {
	store.Event
	retracts bool
}

// newRow derives the row of a record that has no events yet.
func (h *termHasher) newRow(documents backup.Record, leafHash tlog.Hash) (*derivedRow, error) {
	body, err := acdp.Parse(documents.Body)
	if err != nil {
		return nil, fmt.Errorf("the body: %s", err.Error())
	}
	row := &store.NewRecord{
		Record:      store.Record{ContentHash: body.ContentHash(), Receipt: documents.Receipt, Body: documents.Body},
		ID:          storeID(body.ID()),
		Idempotency: documents.Idempotency,
		Terms:       h.ofRecord(body),
		LeafHash:    leafHash,
	}
	if row.Withheld = isStub(body); row.Withheld {
		row.Terms = h.ofStub(body)
	}
	row.CreatedAt = body.CreatedAt().UnixMicro()
	if body.Body().Get("expires_at").Exists() {
		row.ExpiresAt.Int64, row.ExpiresAt.Valid = body.ExpiresAt().UnixMicro(), true
	}
	if body.Body().Get("data_period").Exists() {
		period := body.DataPeriod()
		row.PeriodStart.Int64, row.PeriodStart.Valid = period.Start.UnixMicro(), true
		row.PeriodEnd.Int64, row.PeriodEnd.Valid = period.End.UnixMicro(), true
	}
	if body.Visibility() != acdp.Public {
		row.Readers = strings.Join(append(body.Audience(), body.Agent()), " ")
	}
	return &derivedRow{NewRecord: row, body: body}, nil
}

// derive is newRow for documents that were stored. It checks no signature.
func (h *termHasher) derive(documents backup.Record) (*derivedRow, error) {
	leaf, err := issuer.Leaf(documents.Receipt)
	if err != nil {
		return nil, fmt.Errorf("the receipt: %w", err)
	}
	row, err := h.newRow(documents, protocol.LeafHash(leaf))
	if err != nil {
		return nil, err
	}
	for i, pair := range documents.Events {
		event, err := deriveEvent(pair)
		if err != nil {
			return nil, fmt.Errorf("event %d: %w", i, err)
		}
		row.events = append(row.events, event)
	}
	return row, nil
}

func deriveEvent(pair backup.Event) (derivedEvent, error) {
	event, err := canon.Parse(pair.Event)
	if err != nil {
		return derivedEvent{}, err
	}
	receipt, err := canon.Parse(pair.Receipt)
	if err != nil {
		return derivedEvent{}, err
	}
	acceptedAt, err := time.Parse(time.RFC3339, receipt.Get("accepted_at").Text())
	return derivedEvent{
		store.Event{ID: event.Get("event_id").Text(), AcceptedAt: acceptedAt.UnixMicro(), Event: pair.Event, Receipt: pair.Receipt},
		acdp.EventType(event.Get("event_type").Text()) == acdp.Retraction,
	}, err
}

func documentsOf(entry *store.Entry) backup.Record {
	documents := backup.Record{Idempotency: entry.Idempotency, Body: entry.Body, Receipt: entry.Receipt}
	for _, event := range entry.Events {
		documents.Events = append(documents.Events, backup.Event{Event: event.Event, Receipt: event.Receipt})
	}
	return documents
}

// inParallel applies f to a stream on every core, and keeps its order.
func inParallel[In, Out any](inputs iter.Seq2[In, error], f func(In) (Out, error)) iter.Seq2[Out, error] {
	type job struct {
		input  In
		output Out
		err    error
	}
	jobs := func(yield func(*job) bool) {
		for input, err := range inputs {
			if !yield(&job{input: input, err: err}) {
				return
			}
		}
	}
	run := func(j *job) *job {
		if j.err == nil {
			j.output, j.err = f(j.input)
		}
		return j
	}
	return func(yield func(Out, error) bool) {
		for j := range parallel.Map(jobs, runtime.GOMAXPROCS(0), run) {
			if !yield(j.output, j.err) {
				return
			}
		}
	}
}
