package trust

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/internal/parallel"
)

// A signature covers content, not a ctx_id. So anyone can publish a signed request
// again and get a fresh, active record: a copy. This file holds every copy to what
// its signer did to any of them.

// maxChangedCopies bounds the copies of one content that have an event or a next
// version. Only their signer or a registry can make more of those.
const maxChangedCopies = 1000

type copySearch struct {
	authority, contentHash string
	among                  Among
	// The record that asks is not fetched again.
	except acdp.ID
}

// A changedCopy is a record with the same content as another.
type changedCopy struct {
	id     acdp.ID
	status acdp.Status
	record *acdp.Record // nil unless it is authentic
}

func copiesOf(body canon.Value, among Among) Query {
	return Query{
		ContentHash: body.Get("content_hash").Text(), Among: among,
		Signer: body.Get("agent_id").Text(), Type: body.Get("type").Text(), Title: body.Get("title").Text(),
		Public: acdp.Visibility(body.Get("visibility").Text()) == acdp.Public,
	}
}

// checkCopies withdraws a record if any copy of its content is withdrawn.
func (d *Decider) checkCopies(ctx context.Context, report *acdp.Report) {
	record := report.Authentic()
	if record.Status() == acdp.Retracted || len(d.registriesFor(ctx, record.ID().Authority())) == 0 {
		return
	}
	copies, unfinished := d.changedCopies(ctx, record)
	if withdrawByCopies(report, copies) && record.Status() == acdp.Retracted {
		return
	}
	switch {
	case errors.Is(unfinished, acdp.ErrWithheld):
		report.Add(StageCopies, refused("%w", unfinished), "")
	case unfinished != nil:
		report.Add(StageCopies, undecided("a withdrawn copy of this content cannot be ruled out: %w", unfinished), "")
	case record.Status().IsWithdrawn():
	case record.ID() == "" && record.Visibility() != acdp.Public:
		report.Skip(StageCopies, "none that you may read is withdrawn")
	default:
		report.Add(StageCopies, nil, "none is withdrawn")
	}
}

// withdrawByCopies reports whether a copy changed the record's status.
func withdrawByCopies(report *acdp.Report, copies []changedCopy) bool {
	for _, status := range []acdp.Status{acdp.Retracted, acdp.Superseded} {
		if report.Authentic().Status() == status {
			return false
		}
		if i := slices.IndexFunc(copies, func(c changedCopy) bool { return c.status == status }); i >= 0 {
			report.Withdraw(StageCopies, status, fmt.Sprintf("a copy of %s, which is %s", copies[i].id, status))
			return true
		}
	}
	return false
}

// WithdrawnCopies returns the other records with a record's content that are
// retracted or superseded, abridged. With an error it returns those that it knows.
func (d *Decider) WithdrawnCopies(ctx context.Context, record *acdp.Record) (withdrawn []*acdp.Record, unfinished error) {
	copies, unfinished := d.changedCopies(operation(ctx), record)
	for _, c := range copies {
		if c.record != nil && c.status.IsWithdrawn() {
			withdrawn = append(withdrawn, c.record)
		}
	}
	return withdrawn, unfinished
}

func (d *Decider) changedCopies(ctx context.Context, record *acdp.Record) ([]changedCopy, error) {
	// A registry counts a thief's republication, and may hold the one that undoes what is remembered.
	among := Withdrawn
	if d.hasRevocations(ctx, record.ID().Authority(), record.Agent()) || d.memory.knows(contentSubject(record)) {
		among = Changed
	}
	return parallel.Gather(d.registriesFor(ctx, record.ID().Authority()), func(authority string) ([]changedCopy, error) {
		search := copySearch{authority: authority, contentHash: record.ContentHash(), among: among}
		if len(record.Events()) > 0 || record.Status() == acdp.Superseded {
			search.except = record.ID()
		}
		return d.copies.GetSince(ctx, search, operationStart(ctx), func(ctx context.Context) ([]changedCopy, error) {
			return d.findCopies(ctx, search, copiesOf(record.Body(), among))
		})
	})
}

func (d *Decider) findCopies(ctx context.Context, search copySearch, query Query) (copies []changedCopy, unfinished error) {
	listings, unfinished := d.list(ctx, search.authority, query, maxChangedCopies)
	listings = slices.DeleteFunc(listings, func(listed Listing) bool { return listed.ID == search.except })
	if len(listings) == 0 {
		return nil, unfinished
	}
	type examined struct {
		changedCopy
		err error
	}
	for e := range parallel.Window(d.fetchAll(ctx, listings), maxBytesInWork, Listing.weight, func(listed Listing) (e examined) {
		e.changedCopy, e.err = d.examineCopy(ctx, listed, search.contentHash)
		return e
	}) {
		if unfinished = cmp.Or(unfinished, e.err); e.id != "" {
			copies = append(copies, e.changedCopy)
		}
	}
	return copies, unfinished
}

// examineCopy returns no id for a record with other content.
func (d *Decider) examineCopy(ctx context.Context, listed Listing, contentHash string) (_ changedCopy, err error) {
	if listed.Document, err = d.envelope(ctx, listed); err != nil || listed.Document.ContentHash() != contentHash {
		return changedCopy{}, err
	}
	// The registry's word is enough for a no, though the copy's key may be gone.
	found := changedCopy{id: listed.ID, status: acdp.Status(strings.Clone(string(listed.Document.Status())))}
	report := d.fetch(ctx, listed)
	if found.record = report.Authentic(); found.record == nil {
		return found, doubtIn(report.Err())
	}
	d.checkSuccessor(ctx, report)
	defer report.Abridge()
	found.status = found.record.Status()
	events := report.Check(acdp.StageEvents)
	if events.Outcome == acdp.Failed && slices.ContainsFunc(found.record.Events(), isRetraction) {
		found.status = acdp.Retracted // and nothing proves that this was undone
	}
	return found, cmp.Or(doubtIn(events.Err), doubtIn(report.Check(acdp.StageRevocation).Err))
}

func isRetraction(event acdp.Event) bool { return event.Type == acdp.Retraction }

// doubtIn returns err unless it is a definite no.
func doubtIn(err error) error {
	if acdp.OutcomeOf(err) == acdp.Failed {
		return nil
	}
	return err
}
