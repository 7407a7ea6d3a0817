package registry

import (
	"bytes"
	"context"
	"net/netip"
	"slices"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/registry/feed"
	"github.com/kedge-acdp/kedge/internal/registry/store"
)

// maxRepublications keeps an envelope, which holds every event, small. It never
// stands in the way of a retraction.
const maxRepublications = 50

// An EventSubmission is a request to retract or republish a record.
type EventSubmission struct {
	ID      acdp.ID
	Kind    acdp.EventType
	Request []byte
	Reader  string
	Source  netip.Addr
}

// AppendEvent follows RFC-ACDP-0013 §6, and returns the record's new state. The
// event's signature is all the authority it needs: the producer's, or the
// registry's own for an act of the operator.
func (r *Registry) AppendEvent(ctx context.Context, submission EventSubmission) (*Envelope, error) {
	if err := r.spendAddressWrite(submission.Source); err != nil {
		return nil, err
	}
	event, body, err := r.admitEvent(ctx, submission)
	if err != nil {
		return nil, err
	}
	if err := r.spendEvent(ctx, submission.ID, event, submission.Source); err != nil {
		return nil, err
	}
	var stored *store.Record
	var isRetry bool
	err = r.sequencer.submit(ctx, &write{apply: func(ctx context.Context, b *batch) (err error) {
		if stored, err = b.tx.ByID(ctx, storeID(submission.ID)); err != nil {
			return err
		}
		signer := store.Signer{Fingerprint: event.Key().Fingerprint(), DID: event.Actor()}
		if err := refuseRevoked(ctx, b.tx, signer, r.hide(submission.Reader, stored, errRevokedKey)); err != nil {
			return err
		}
		if err := refuseWithheld(stored); err != nil {
			return r.hide(submission.Reader, stored, err)
		}
		before := stored.EventCount
		err = r.applyEvent(ctx, b.tx, &stored.Row, event, submission.Kind == acdp.Retraction)
		if isRetry = stored.EventCount == before; !isRetry {
			b.changes = append(b.changes, feed.OfEvent(body, stored.Seq, before))
		}
		return err
	}})
	if err != nil {
		return nil, err
	}
	// Whoever holds a copy of an old event could otherwise read the record for ever.
	if isRetry && submission.Reader != event.Actor() && r.isHidden(submission.Reader, stored) {
		return nil, errNoRecord
	}
	return r.envelope(ctx, stored, r.now())
}

func (r *Registry) admitEvent(ctx context.Context, submission EventSubmission) (*acdp.EventRequest, *acdp.Unverified, error) {
	stored, err := r.load(ctx, submission.ID)
	if err != nil {
		return nil, nil, err
	}
	body, err := parseStored(stored.Body)
	if err != nil {
		return nil, nil, err
	}
	event, err := r.verifier.AdmitEvent(did.WithOperation(ctx, time.Now()), submission.Request, submission.Kind, submission.ID, body.Agent())
	if err != nil {
		return nil, nil, r.hide(submission.Reader, stored, err)
	}
	return event, body, nil
}

// hide replaces a refusal that would tell a stranger that a record exists.
func (r *Registry) hide(reader string, stored *store.Record, refusal error) error {
	if r.isHidden(reader, stored) {
		return errNoRecord
	}
	return refusal
}

func (r *Registry) isHidden(reader string, stored *store.Record) bool {
	return r.checkReader(reader) != nil || !r.mayRead(reader, stored)
}

func (r *Registry) applyEvent(ctx context.Context, tx *store.Tx, row *store.Row, event *acdp.EventRequest, retract bool) error {
	history, err := tx.Events(ctx, *row)
	if err != nil {
		return err
	}
	if i := slices.IndexFunc(history, func(e store.Event) bool { return e.ID == event.ID() }); i >= 0 {
		if !bytes.Equal(history[i].Event, event.JSON()) {
			return acdp.Errorf(acdp.SchemaViolation, "event.event_id belongs to another event of this record")
		}
		return nil // a retry
	}
	if err := checkTransition(row, retract); err != nil {
		return err
	}
	// The clock may have been set back, or be another node's.
	acceptedAt := max(r.now().UnixMicro(), row.CreatedAt)
	if len(history) > 0 {
		acceptedAt = max(acceptedAt, history[len(history)-1].AcceptedAt)
	}
	receipt, err := r.issuer.EventReceipt(event, row.EventCount, time.UnixMicro(acceptedAt))
	if err != nil {
		return err
	}
	return tx.AppendEvent(ctx, row, store.Event{
		ID: event.ID(), AcceptedAt: acceptedAt, Event: event.JSON(), Receipt: receipt, KeyFingerprint: event.Key().Fingerprint(),
	}, retract)
}

func checkTransition(row *store.Row, retract bool) error {
	switch {
	case retract && row.Retracted:
		return acdp.Errorf(acdp.InvalidLifecycleTransition, "the record is retracted already")
	case !retract && !row.Retracted:
		return acdp.Errorf(acdp.InvalidLifecycleTransition, "the record is not retracted")
	case !retract && row.EventCount > 2*maxRepublications:
		return acdp.Errorf(acdp.InvalidLifecycleTransition, "a record can be republished %d times: publish a new version", maxRepublications)
	}
	return nil
}
