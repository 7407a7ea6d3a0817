package trust

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/parallel"
)

// A Change is news of a record: an entry of a registry's feed, or what was found on
// verifying the record again. Act on it only if its Err is nil.
type Change struct {
	// Entry is nil for what was found without the feed.
	Entry *acdp.Change
	// Record is the record concerned, as it stands now, which may be after further changes.
	// It is fetched and verified by itself, so it counts even where the entry does not.
	Record Result

	// A verified entry has one of these.
	Event      *acdp.Event
	Successor  *acdp.Record
	Revocation *acdp.Revocation

	isVerified bool
	err        error
}

// ErrOutage marks an entry that is undecided because its own registry did not answer.
var ErrOutage = errors.New("the registry did not serve the evidence")

// Err returns nil if the change is verified. Otherwise VerdictOf it is No for an entry
// that is false, and Undecided for one whose evidence is out of reach.
func (c Change) Err() error {
	if c.err == nil && (c.Record.Report == nil || c.Entry != nil && !c.isVerified) {
		return errNotDecided
	}
	return c.err
}

// Kind returns the one word for what happened: an event's type, "superseded" or
// "key_revocation", or without an entry the record's Standing. It is "" beside an Err.
func (c Change) Kind() string {
	switch {
	case c.Err() != nil:
		return ""
	case c.Event != nil:
		return string(c.Event.Type)
	case c.Successor != nil:
		return string(acdp.SupersededChange)
	case c.Revocation != nil:
		return string(acdp.RevocationChange)
	}
	return string(StandingOf(c.Record.Report))
}

// VerifyChanges verifies a page of the feed of the registry at authority, in order
// (RFC-ACDP-0018 §7). The withdrawals that it sees are remembered like any others.
func (d *Decider) VerifyChanges(ctx context.Context, authority string, entries []*acdp.Change) iter.Seq[Change] {
	ctx = operation(ctx)
	evidenceOf := func(entry *acdp.Change) Listing {
		if err := entry.Check(authority); err != nil {
			return Listing{Err: err}
		}
		return Listed(entry.EvidenceID())
	}
	verify := func(entry *acdp.Change, evidence Listing) Change {
		return d.verifyChange(ctx, authority, entry, evidence)
	}
	return func(yield func(Change) bool) {
		// A revocation reaches back, so it must be known before the entries ahead of it are judged.
		for _, entry := range entries {
			if entry.Kind() == acdp.RevocationChange {
				verify(entry, evidenceOf(entry))
			}
		}
		Each(ctx, d, slices.Values(entries), evidenceOf, verify)(yield)
	}
}

func (d *Decider) verifyChange(ctx context.Context, authority string, entry *acdp.Change, evidence Listing) Change {
	change := Change{Entry: entry}
	if change.err = evidence.Err; evidence.ID != "" {
		evidence.Document, evidence.Err = d.envelope(ctx, evidence)
		change.err = d.proveChange(ctx, &change, evidence)
	}
	if change.isVerified = change.err == nil; change.Record.Report != nil {
		return change
	}
	// A registry that sends a false entry may have dropped a true one.
	if id, err := acdp.ParseID(string(entry.ID())); err == nil && id.Authority() == authority && !errors.Is(change.err, ErrOutage) {
		change.Record = Result{id, d.Verify(ctx, id)}
	} else {
		change.Record.Report = unfetched(change.err)
	}
	return change
}

func (d *Decider) proveChange(ctx context.Context, change *Change, evidence Listing) error {
	report := d.VerifyListed(ctx, evidence)
	if evidence.ID == change.Entry.ID() {
		change.Record = Result{evidence.ID, report}
	}
	if err := checkEvidence(report); err != nil {
		return err
	}
	if err := change.Entry.CheckServed(report.Authentic()); err != nil {
		return err
	}
	switch change.Entry.Kind() {
	case acdp.LifecycleChange:
		return proveEvent(change, report)
	case acdp.SupersededChange:
		return d.proveSuccession(ctx, change, report.Authentic())
	}
	revocation, err := d.verifyRevocation(ctx, evidence.Document)
	if err == nil {
		change.Revocation = revocation
		d.rememberRevocation(ctx, revocation)
	}
	return err
}

// checkEvidence demands an authentic record with a verified receipt, in any standing.
func checkEvidence(report *acdp.Report) error {
	receiptErr := report.Check(acdp.StageReceipt).Err
	switch err := outageIn(report); {
	case err != nil:
		return err
	case report.Authentic() == nil:
		return report.Err()
	case report.Authentic().Receipt() == nil:
		return cmp.Or(receiptErr, refused("the record has no receipt"))
	}
	return nil
}

// outageIn tells the registry's own silence, which is worth waiting out, from that of a
// stranger's did:web host, which may last for ever.
func outageIn(report *acdp.Report) error {
	err := doubtIn(report.Check(StageRetrieval).Err)
	if acdp.CodeOf(err) == acdp.NotFound && !errors.Is(err, ErrLoginFailed) {
		return nil
	}
	if err = cmp.Or(err, doubtIn(report.Check(acdp.StageReceipt).Err)); err != nil {
		return fmt.Errorf("%w: %w", ErrOutage, err)
	}
	return nil
}

func proveEvent(change *Change, report *acdp.Report) error {
	events := report.Authentic().Events()
	i := slices.IndexFunc(events, func(event acdp.Event) bool { return event.ID == change.Entry.EventID() })
	if i < 0 || !events[i].Signed || events[i].AcceptedAt.IsZero() {
		return cmp.Or(report.Check(acdp.StageEvents).Err, refused("the event or its receipt does not verify"))
	}
	if events[i].Type == acdp.Republication {
		if revocation := report.RevocationOf(events[i]); revocation != nil {
			return refused("the republication does not count, since its key is revoked %v", revocation)
		}
		if err := doubtIn(report.Check(acdp.StageRevocation).Err); err != nil {
			return err
		}
	}
	change.Event = &events[i]
	return nil
}

// proveSuccession takes the next version's word alone where the reader may not see the old one.
func (d *Decider) proveSuccession(ctx context.Context, change *Change, next *acdp.Record) (err error) {
	report := d.fetch(ctx, Listed(change.Entry.ID()))
	switch old := report.Authentic(); {
	case old == nil && report.Check(StageRetrieval).Err == nil:
		err = report.Err()
	case old == nil:
		err = outageIn(report)
	case next.Succeeds(old):
		d.rememberSuccessor(old, next.ID())
	default:
		err = refused("%s is no next version of %s", next.ID(), old.ID())
	}
	if change.Record = (Result{change.Entry.ID(), d.checkAll(ctx, report)}); err == nil {
		change.Successor = next
	}
	return err
}

// Rediscover is Revocations at every registry that counts for the records of authority.
// A feed has only its own registry's revocations, so its silence proves nothing.
func (d *Decider) Rediscover(ctx context.Context, authority, producer string) ([]*acdp.Revocation, error) {
	ctx = operation(ctx)
	return parallel.Gather(d.registriesFor(ctx, authority), func(authority string) ([]*acdp.Revocation, error) {
		return d.Revocations(ctx, authority, producer)
	})
}
