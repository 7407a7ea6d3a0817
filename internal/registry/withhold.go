package registry

import (
	"context"
	"errors"
	"math"
	"net/netip"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/internal/protocol"
	"github.com/kedge-acdp/kedge/internal/registry/store"
)

const (
	copiesPerRead = 16
	// scrubPatience is how long an answer waits for the files to be rewritten.
	scrubPatience = 15 * time.Second
)

// An Order is the operator's request to withhold a record.
type Order struct {
	ID      acdp.ID
	Request []byte // shaped and signed like a retraction
	Source  netip.Addr
}

// Withhold answers POST /contexts/{ctx_id}/withhold. It erases the body of a record and
// of each copy, for good. The same order can be sent again, and then finishes the job.
func (r *Registry) Withhold(ctx context.Context, order Order) ([]byte, error) {
	reason, err := r.admitOrder(ctx, order)
	if err != nil {
		return nil, err
	}
	stored, err := r.load(ctx, order.ID)
	if err != nil {
		return nil, err
	}
	body, err := parseStored(stored.Body)
	if err != nil {
		return nil, err
	}
	if !stored.Withheld {
		if err := r.restateRevocation(ctx, body, "which was removed by policy"); err != nil {
			return nil, err
		}
		if _, err := r.restateKeyless(ctx, []acdp.ID{order.ID}, "whose key attestation was removed by policy"); err != nil {
			return nil, err
		}
		// A flood of copies may take longer than the operator's client waits.
		if err := r.eraseCopies(context.WithoutCancel(ctx), stored.ContentHash, reason); err != nil {
			return nil, err
		}
	}
	return r.reportWithholding(ctx, body)
}

// admitOrder reads nothing of the record, so a stranger's order learns nothing of it.
func (r *Registry) admitOrder(ctx context.Context, order Order) (reason string, err error) {
	if err := r.spendAddressWrite(order.Source); err != nil {
		return "", err
	}
	if order.ID.Authority() != r.authority {
		return "", errNoRecord
	}
	event, err := r.verifier.AdmitEvent(ctx, order.Request, protocol.WithholdOrder, order.ID, r.DID())
	if acdp.CodeOf(err) == acdp.NotAuthorized {
		return "", acdp.Errorf(acdp.NotAuthorized, "only the registry's operator may withhold a record")
	}
	if err != nil {
		return "", err
	}
	members, err := canon.Parse(event.JSON())
	if reason = members.Get("reason").Text(); err == nil && reason == "" {
		err = malformed("event.reason is required: readers are told why the record is gone")
	}
	return reason, err
}

// eraseCopies takes every copy in one commit. From then on the content is barred.
func (r *Registry) eraseCopies(ctx context.Context, contentHash, reason string) error {
	now := r.now()
	return r.store.Update(ctx, func(tx *store.Tx) error {
		return eachCopy(ctx, tx, contentHash, func(seqs []int64) error {
			records, err := tx.BySeqs(ctx, seqs, math.MaxInt)
			for i := len(records) - 1; i >= 0 && err == nil; i-- {
				err = r.erase(ctx, tx, &records[i], reason, now)
			}
			return err
		})
	})
}

// A copyList is a store or a transaction.
type copyList interface {
	Copies(ctx context.Context, contentHash string, onlyChanged bool, from int64, limit int) ([]store.Row, error)
}

// eachCopy visits the copies of some content, a few at a time.
func eachCopy(ctx context.Context, list copyList, contentHash string, visit func(seqs []int64) error) error {
	for from := int64(0); ; {
		rows, err := list.Copies(ctx, contentHash, false, from, copiesPerRead)
		if err != nil || len(rows) == 0 {
			return err
		}
		seqs := make([]int64, len(rows))
		for i, row := range rows {
			seqs[i], from = row.Seq, row.Seq+1
		}
		if err := visit(seqs); err != nil {
			return err
		}
	}
}

func (r *Registry) erase(ctx context.Context, tx *store.Tx, stored *store.Record, reason string, now time.Time) error {
	if stored.Withheld {
		return nil // by an order that raced with this one
	}
	body, err := parseStored(stored.Body)
	if err != nil {
		return err
	}
	stub, err := stubOf(body, reason, now)
	if err != nil {
		return err
	}
	spendsToken := attestedNames(body) != nil
	return tx.Withhold(ctx, stored.Seq, stub, r.secrets.terms.ofStub(body), spendsToken)
}

func (r *Registry) reportWithholding(ctx context.Context, body *acdp.Unverified) ([]byte, error) {
	copies := 0
	err := eachCopy(ctx, r.store, body.ContentHash(), func(seqs []int64) error {
		copies += len(seqs)
		return nil
	})
	if err != nil {
		return nil, err
	}
	versions, err := r.remainingVersions(ctx, body.Lineage())
	if err != nil {
		return nil, err
	}
	report := object{"records": copies, "other_versions": versions, "scrub": "done"}
	// A scrub that began after this content was erased covers it.
	scrubbed := r.scrubs.DoChan(body.ContentHash(), func() (any, error) { return nil, r.store.Scrub(context.WithoutCancel(ctx)) })
	select {
	case <-time.After(scrubPatience):
		report["scrub"] = "running"
	case result := <-scrubbed:
		if errors.Is(result.Err, store.ErrCannotScrub) {
			report["scrub"] = "manual"
		} else if result.Err != nil {
			report["scrub"], report["problem"] = "failed", result.Err.Error()
		}
	}
	return canon.Marshal(report)
}

// remainingVersions returns the ids in a lineage that are not withheld, newest first.
// A new version takes over much of the old, so they may hold the same secret.
func (r *Registry) remainingVersions(ctx context.Context, lineage acdp.LineageID) ([]string, error) {
	rows, err := r.store.All(ctx, r.secrets.terms.ofLineage(lineage))
	if err != nil {
		return nil, err
	}
	ids := []string{}
	for _, row := range rows {
		body, err := r.loadBody(ctx, row.Seq)
		if err != nil {
			return nil, err
		}
		if !isStub(body) {
			ids = append(ids, string(body.ID()))
		}
	}
	return ids, nil
}
