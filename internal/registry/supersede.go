package registry

import (
	"context"
	"errors"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/registry/store"
)

// A predecessor is the version that a record supersedes. A first version has the zero value.
type predecessor struct {
	seq     int64
	lineage acdp.LineageID
}

// findPredecessor makes the checks of RFC-ACDP-0003 §3.1 that no later write can
// change. Whether the record is the first successor is decided under the lock.
func (r *Registry) findPredecessor(ctx context.Context, record *acdp.Record) (predecessor, error) {
	id := record.Supersedes()
	if id == "" {
		return predecessor{}, nil
	}
	if id.Authority() != r.authority {
		return predecessor{}, badTarget(acdp.ReasonCrossRegistry, "a record can only be superseded at its own registry")
	}
	// The refusals below tell of a record that a revoked key may no longer read.
	if err := refuseRevoked(ctx, r.store, signerOf(record), errRevokedKey); err != nil {
		return predecessor{}, err
	}
	stored, err := r.loadFor(ctx, record.Agent(), id)
	if errors.Is(err, errNoRecord) {
		return predecessor{}, badTarget(acdp.ReasonNotFound, "the record to supersede does not exist")
	}
	if err != nil {
		return predecessor{}, err
	}
	previous, err := parseStored(stored.Body)
	if err != nil {
		return predecessor{}, err
	}
	if err := checkSuccession(previous, record); err != nil {
		return predecessor{}, err
	}
	return predecessor{stored.Seq, previous.Lineage()}, r.checkWorkloadSuccession(ctx, previous, record)
}

// A version is a record on its way in, or one that is stored.
type version interface {
	Agent() string
	Lineage() acdp.LineageID
	Version() int64
	IsRevocation() bool
}

func checkSuccession(previous, next version) error {
	switch {
	case next.Agent() != previous.Agent():
		return acdp.Errorf(acdp.NotAuthorized, "only its producer may supersede a record")
	case next.Lineage() != "" && next.Lineage() != previous.Lineage():
		return badTarget(acdp.ReasonLineageMismatch, "lineage_id is not that of the record to supersede")
	case next.Version() != previous.Version()+1:
		return badTarget(acdp.ReasonVersionMismatch, "version must be one more than that of the record to supersede")
	case previous.IsRevocation() && !next.IsRevocation():
		return badTarget(acdp.ReasonRevocationTypeMismatch, "only a revocation may supersede a revocation")
	}
	return nil
}

func (p predecessor) supersede(ctx context.Context, tx *store.Tx) error {
	if p.lineage == "" {
		return nil
	}
	first, err := tx.Supersede(ctx, p.seq)
	if err == nil && !first {
		return badTarget(acdp.ReasonAlreadySuperseded, "another record has superseded it already")
	}
	return err
}

func badTarget(reason, message string) error {
	return &acdp.Error{Code: acdp.SupersededTarget, Reason: reason, Message: message}
}
