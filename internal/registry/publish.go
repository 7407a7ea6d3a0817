package registry

import (
	"context"
	"net/netip"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/registry/backup"
)

// The schema puts no bound on a type, and every match of a search must fit a page.
const maxTypeBytes = 256

// A body must stay within a parser's depth inside an envelope, a lineage or a bundle.
const maxBodyDepth = canon.MaxDepth - 10

// A Submission is a publish request as it arrived.
type Submission struct {
	Request        []byte
	IdempotencyKey string
	Source         netip.Addr
}

// Published is the answer to a Submission.
type Published struct {
	ID       acdp.ID
	Response []byte
	// Replayed is set if the record was stored earlier, under the same idempotency key.
	Replayed bool
	// Withdrawn is set if that record's content is retracted or superseded. The Response
	// cannot say so: it must be the first one again.
	Withdrawn bool
}

// Publish runs the pipeline of RFC-ACDP-0003 §2.1. All that is costly, the
// receipt's signature too, happens before the request joins the sequencer's queue.
func (r *Registry) Publish(ctx context.Context, submission Submission) (*Published, error) {
	if err := r.spendAddressWrite(submission.Source); err != nil {
		return nil, err
	}
	request, err := acdp.ParseRequest(submission.Request)
	if err != nil {
		return nil, err
	}
	if err := r.checkPolicy(request); err != nil {
		return nil, err
	}
	key := idempotencyKey(request.Agent(), submission.IdempotencyKey)
	earlier, err := r.findEarlier(ctx, key)
	if err != nil {
		return nil, err
	}
	if earlier != nil && earlier.isCopyOf(request) {
		return r.replay(ctx, earlier, request)
	}
	// Keys can be guessed, so only a verified producer learns that one is in use.
	record, err := r.verifier.Admit(did.WithOperation(ctx, time.Now()), request, r.authority)
	if err != nil {
		return nil, err
	}
	if earlier == nil && record.IsRevocation() {
		if earlier, err = r.findSameRevocation(ctx, request); err != nil {
			return nil, err
		}
	}
	if earlier != nil {
		return r.replay(ctx, earlier, request)
	}
	if err := r.spendPublish(ctx, record, submission.Source); err != nil {
		return nil, err
	}
	return r.commitRecord(ctx, request, record, key)
}

func (r *Registry) checkPolicy(request *acdp.Request) error {
	if err := r.checkProducer(request.Agent()); err != nil {
		return err
	}
	if isRestatement(request, r.DID()) {
		return acdp.Errorf(acdp.SchemaViolation, "metadata.%s is set only when a revocation is withheld", restatesProducer)
	}
	if len(request.Type()) > maxTypeBytes {
		return acdp.Errorf(acdp.SchemaViolation, "type must have at most %d characters at this registry", maxTypeBytes)
	}
	if request.Body().NestsDeeperThan(maxBodyDepth) {
		return acdp.Errorf(acdp.SchemaViolation, "a record must be nested at most %d levels deep at this registry", maxBodyDepth)
	}
	return r.checkKeylessPolicy(request)
}

func (r *Registry) commitRecord(ctx context.Context, request *acdp.Request, record *acdp.Record, key []byte) (*Published, error) {
	predecessor, err := r.findPredecessor(ctx, record)
	if err != nil {
		return nil, err
	}
	accepted, err := r.issuer.Accept(record, predecessor.lineage, r.now())
	if err != nil {
		return nil, err
	}
	row, err := r.secrets.terms.newRow(backup.Record{Idempotency: key, Body: accepted.Body, Receipt: accepted.Receipt}, accepted.LeafHash)
	if err != nil {
		return nil, err
	}

	var earlierSeq int64
	var lostRace bool
	err = r.sequencer.submit(ctx, &write{idempotency: key, record: record, apply: func(ctx context.Context, b *batch) error {
		if earlierSeq, lostRace = b.used[string(key)]; lostRace {
			return nil
		}
		if err := b.bars.check(record); err != nil {
			return err
		}
		if err := checkKeyStands(ctx, b.tx, record, accepted.CreatedAt); err != nil {
			return err
		}
		if err := predecessor.supersede(ctx, b.tx); err != nil {
			return err
		}
		b.add(row)
		if record.IsRevocation() {
			return r.applyRevocation(ctx, b.tx, record)
		}
		return nil
	}})
	if err != nil {
		return nil, err
	}
	if lostRace {
		earlier, err := r.loadEarlier(ctx, earlierSeq)
		if err != nil {
			return nil, err
		}
		return r.replay(ctx, earlier, request)
	}
	response, err := accepted.Response()
	return &Published{ID: accepted.ID, Response: response}, err
}
