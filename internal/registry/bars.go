package registry

import (
	"context"
	"slices"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/registry/store"
)

var errWithdrawn = &acdp.Error{
	Code: acdp.InvalidLifecycleTransition, Reason: acdp.ReasonContentWithdrawn,
	Message: "this content has been retracted or superseded here: republish the retracted record, or publish other content",
}

// bars are what the store held against the records of a batch when it began. They
// are read once, under the log's lock. The writes of a batch are all in flight
// together, so a record may count as earlier than a retraction or a revocation beside it.
type bars struct {
	withdrawn map[string]bool // content hashes, and whether each is withheld
	revoked   []store.Signer
}

func loadBars(ctx context.Context, tx *store.Tx, writes []*write) (b bars, err error) {
	var contents []string
	var signers []store.Signer
	for _, w := range writes {
		if w.record != nil {
			contents, signers = append(contents, w.record.ContentHash()), append(signers, signerOf(w.record))
		}
	}
	if len(contents) == 0 {
		return b, nil
	}
	if b.withdrawn, err = tx.Withdrawn(ctx, contents); err == nil {
		b.revoked, err = tx.Revoked(ctx, signers...)
	}
	return b, err
}

func (b bars) check(record *acdp.Record) error {
	if len(b.revoked) > 0 && slices.Contains(b.revoked, signerOf(record)) {
		return errRevokedKey
	}
	isWithheld, isWithdrawn := b.withdrawn[record.ContentHash()]
	if isWithheld {
		return withheldRefusal("this content was removed by policy, and cannot be published here again")
	}
	// The copy of a later version is a second successor, which RFC-ACDP-0003 §3.1 has its own refusal for.
	if record.Supersedes() == "" && isWithdrawn {
		return errWithdrawn
	}
	return nil
}
