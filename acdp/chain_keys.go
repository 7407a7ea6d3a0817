package acdp

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/did"
)

// endOfTime is after every time that ACDP can write. It stands in for the clock,
// which would make a verdict depend on when it is computed.
var endOfTime = time.Date(10000, 1, 2, 0, 0, 0, 0, time.UTC)

// A snapshot is a DID document as somebody says that it was at a time.
type snapshot struct {
	at       time.Time
	basis    basis
	document func() *did.Document // nil if it is not a document of that DID
}

// readSnapshots returns the snapshots of each DID. Of two at one time, the later in
// the list wins, so the pinned ones come last.
func readSnapshots(evidence, pinned canon.Value) map[string][]*snapshot {
	histories := map[string][]*snapshot{}
	add := func(id string, text canon.Value, at string, basis basis) {
		histories[id] = append(histories[id], &snapshot{timeOf(at), basis, sync.OnceValue(func() *did.Document {
			if document, err := did.ParseDocument(text.Raw()); err == nil && document.CheckID(id) == nil {
				return document
			}
			return nil
		})})
	}
	for id, history := range evidence.Get("did_documents").Members() {
		for _, observed := range history.Elements() {
			add(id, observed.Get("document"), observed.Get("observed_at").Text(), basisObserved)
		}
	}
	for _, pin := range pinned.Get("snapshots").Elements() {
		add(pin.Get("did").Text(), pin.Get("document"), pin.Get("instant").Text(), basisPinned)
	}
	return histories
}

// snapshotsInForce is the did.Resolver of one pass (RFC-ACDP-0017 §6.2).
type snapshotsInForce map[string]*snapshot

func snapshotsAt(histories map[string][]*snapshot, until time.Time) snapshotsInForce {
	chosen := snapshotsInForce{}
	for id, history := range histories {
		for _, s := range history {
			if !s.at.After(until) && (chosen[id] == nil || !s.at.Before(chosen[id].at)) {
				chosen[id] = s
			}
		}
	}
	return chosen
}

func (s snapshotsInForce) Resolve(_ context.Context, id string) (*did.Document, error) {
	if s[id] == nil || s[id].document() == nil {
		return nil, did.ErrUnreachable
	}
	return s[id].document(), nil
}

func (s snapshotsInForce) Refresh(ctx context.Context, id string) (*did.Document, error) {
	return s.Resolve(ctx, id)
}

// errKeyNotInEvidence marks a key that another snapshot might have.
var errKeyNotInEvidence = errors.New("the key is in no snapshot")

// locate finds the key that a signature of owner names.
func (s snapshotsInForce) locate(ctx context.Context, signature canon.Value, owner string) (did.Method, error) {
	keyID := signature.Get("key_id").Text()
	method, err := findKey(ctx, keyID, owner, s.Resolve)
	if err != nil && did.IsWeb(owner) && checkKeyID(keyID, owner) == nil {
		return did.Method{}, errKeyNotInEvidence
	}
	return method, err
}
