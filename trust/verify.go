package trust

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kedge-acdp/kedge/acdp"
)

// The stages that a Decider adds to those of package acdp.
const (
	StageRetrieval   acdp.Stage = "retrieval"    // only where the record could not be fetched
	StageHistory     acdp.Stage = "log_history"  // the log extends the one seen before
	StageSuccessor   acdp.Stage = "next_version" // only where a revoked key signed it
	StageCopies      acdp.Stage = "copies"       // no copy of the content is withdrawn
	StageMemory      acdp.Stage = "memory"       // only where an earlier run saw a withdrawal
	StageAttestation acdp.Stage = "attestation"  // a split attestation is whole and in force
)

// Verify fetches a record from its own authority, and returns each verdict on it:
// whether it is authentic, and whether it still stands. It applies no Policy.
func (d *Decider) Verify(ctx context.Context, id acdp.ID) *acdp.Report {
	ctx = operation(ctx)
	return d.VerifyListed(ctx, d.prefetchOne(ctx, Listing{Match: acdp.Match{ID: id}}))
}

// VerifyListed is Verify for a record that a Source has listed.
func (d *Decider) VerifyListed(ctx context.Context, listed Listing) *acdp.Report {
	if ctx, d = operation(ctx), d.With(listed); listed.Held != nil {
		return d.verifyHeld(ctx, listed.Held)
	}
	return d.checkAll(ctx, d.fetch(ctx, listed))
}

// VerifyDocument is Verify for a record that the caller holds. A signed request that
// a registry has accepted is judged as that record.
func (d *Decider) VerifyDocument(ctx context.Context, held *acdp.Unverified) *acdp.Report {
	ctx = operation(ctx)
	return d.VerifyListed(ctx, d.prefetchOne(ctx, Listing{Held: held}))
}

func (d *Decider) verifyHeld(ctx context.Context, held *acdp.Unverified) *acdp.Report {
	report := d.run(ctx, held, func(v *acdp.Verifier) *acdp.Report { return v.Verify(ctx, held) })
	// A retired key needs the receipt that only the published record has.
	if held.ID() != "" || report.Authentic() == nil && acdp.CodeOf(report.Check(acdp.StageSignature).Err) != acdp.KeyNotAuthorized {
		return d.checkAll(ctx, report)
	}
	published, err := d.findPublished(ctx, held)
	if published.Document != nil {
		return d.checkAll(ctx, d.fetch(ctx, published))
	}
	if err != nil {
		report.Add(StageRetrieval, undecided("whether the request is published could not be looked up: %w", err), "")
	}
	return d.checkAll(ctx, report)
}

// maxRequestCopies is how many records with a request's content are compared with
// it. Those that differ are signed with another key.
const maxRequestCopies = 100

func (d *Decider) findPublished(ctx context.Context, request *acdp.Unverified) (Listing, error) {
	var unfinished error
	for _, authority := range d.registriesFor(ctx, "") {
		listings, err := d.list(ctx, authority, copiesOf(request.Body(), All), maxRequestCopies)
		unfinished = cmp.Or(unfinished, err)
		for _, listed := range listings {
			listed.Document, err = d.envelope(ctx, listed)
			if unfinished = cmp.Or(unfinished, err); err == nil && isSameRequest(listed.Document, request) {
				return listed, nil
			}
		}
	}
	return Listing{}, unfinished
}

func isSameRequest(a, b *acdp.Unverified) bool {
	return a.ContentHash() == b.ContentHash() && bytes.Equal(a.Body().Get("signature").Raw(), b.Body().Get("signature").Raw())
}

// Current is Verify for the newest version of a lineage, with the registry's signed
// word that it is the newest. A lineage whose newest version is retracted has none.
func (d *Decider) Current(ctx context.Context, authority string, lineage acdp.LineageID) *acdp.Report {
	ctx = operation(ctx)
	return d.checkAll(ctx, d.fetchHead(ctx, authority, lineage))
}

func (d *Decider) fetchHead(ctx context.Context, authority string, lineage acdp.LineageID) *acdp.Report {
	if d.isOffline() {
		return unfetched(errOffline)
	}
	served, err := d.config.Source.Head(ctx, authority, lineage)
	if err != nil {
		return unfetched(err)
	}
	return d.run(ctx, served, func(v *acdp.Verifier) *acdp.Report { return v.VerifyHead(ctx, served, authority, lineage) })
}

// Lineage is Verify for every version of a lineage that the reader may see, oldest first.
func (d *Decider) Lineage(ctx context.Context, authority string, lineage acdp.LineageID) ([]Result, error) {
	if ctx = operation(ctx); d.isOffline() {
		return nil, errOffline
	}
	versions, err := d.config.Source.Versions(ctx, authority, lineage)
	if err != nil {
		return nil, err
	}
	if err := acdp.CheckVersions(versions); err != nil {
		return nil, err
	}
	listingOf := func(version *acdp.Unverified) Listing {
		if version.ID().Authority() != authority {
			return Listing{}
		}
		return Listed(version.ID())
	}
	return slices.Collect(Each(ctx, d, slices.Values(versions), listingOf, func(version *acdp.Unverified, listed Listing) Result {
		// A bulk read brings the proof and the look-ups, which would each take a request.
		if again := listed.Document; again != nil && again.Status() == version.Status() && bytes.Equal(again.Body().Raw(), version.Body().Raw()) {
			version = again
		}
		d := d.With(listed)
		report := d.run(ctx, version, func(v *acdp.Verifier) *acdp.Report { return v.VerifyVersion(ctx, version, authority, lineage) })
		return Result{version.ID(), d.checkAll(ctx, report)}
	})), nil
}

// NeedsVerifying reports whether Verify may say more of a record than the status that
// its registry gives it. It is for a registry's own pages, which list many records
// that were verified when they were stored.
func (d *Decider) NeedsVerifying(ctx context.Context, stored *acdp.Unverified, status acdp.Status) bool {
	authority := stored.ID().Authority()
	if d.isOffline() || d.hasRevocations(ctx, authority, stored.Agent()) {
		return true
	}
	if status.IsWithdrawn() {
		return false
	}
	copies, err := d.list(ctx, authority, copiesOf(stored.Body(), Withdrawn), 1)
	return err != nil || len(copies) > 0 || stored.Type() == AttestationType
}

// fetch returns the verdicts on a record by itself, apart from its copies.
func (d *Decider) fetch(ctx context.Context, listed Listing) *acdp.Report {
	served, err := d.envelope(ctx, listed)
	if err != nil {
		return unfetched(err)
	}
	return d.run(ctx, served, func(v *acdp.Verifier) *acdp.Report { return v.VerifyServed(ctx, served, listed.ID) })
}

func (d *Decider) envelope(ctx context.Context, listed Listing) (*acdp.Unverified, error) {
	if !listed.isFetched() && listed.ID == d.atHand.ID {
		listed = d.atHand
	}
	switch {
	case listed.isFetched():
		return listed.Document, listed.Err
	case d.isOffline():
		return nil, errOffline
	}
	return d.config.Source.Envelope(ctx, listed.ID)
}

func unfetched(cause error) *acdp.Report {
	report := new(acdp.Report)
	report.Add(StageRetrieval, cause, "")
	return report
}

// run has package acdp verify a document with all the revocations that are known.
func (d *Decider) run(ctx context.Context, document *acdp.Unverified, verify func(*acdp.Verifier) *acdp.Report) *acdp.Report {
	verifier := d.verifier()
	if !d.isOffline() {
		verifier.Registries = registries{d.config.Source, d}
	}
	var damage error
	verifier.Revocations, damage = d.recallRevocations(ctx, document.ID().Authority(), document.Agent())
	report := verify(verifier)
	if damage != nil {
		report.Add(StageMemory, damage, "")
	}
	d.rememberEvents(report.Authentic())
	return report
}

func (d *Decider) verifier() *acdp.Verifier {
	return &acdp.Verifier{
		Resolver: d.resolver, Revokers: d.config.Registries, Now: d.config.Now, SearchedAt: d.config.SearchedAt,
		KeyAttesters: d.config.KeyAttesters, AcceptAttester: d.acceptAttester, KeyAttestations: d.KeyAttestation,
	}
}

// checkAll adds the verdicts that need evidence from beyond the record.
func (d *Decider) checkAll(ctx context.Context, report *acdp.Report) *acdp.Report {
	d.checkAttestation(ctx, d.checkContent(ctx, report))
	return report
}

// checkContent is checkAll for a record that is not taken as an attestation.
func (d *Decider) checkContent(ctx context.Context, report *acdp.Report) *acdp.Report {
	record := report.Authentic()
	if record == nil {
		return report
	}
	if record.Inclusion() != nil && !d.isOffline() {
		if detail, err := d.config.Source.CheckHistory(ctx, record.ID().Authority(), record.Inclusion().Checkpoint()); detail != "" || err != nil {
			report.Add(StageHistory, err, detail)
		}
	}
	d.checkSuccessor(ctx, report)
	d.checkCopies(ctx, report)
	d.CheckMemory(report)
	return report
}

var errTooMany = errors.New("there are too many to examine")

// list collects a search. With an error it returns what it has found.
func (d *Decider) list(ctx context.Context, authority string, query Query, limit int) (listings []Listing, err error) {
	err = d.find(ctx, authority, query, limit, func(listed Listing) { listings = append(listings, listed) })
	return listings, err
}

// find visits up to limit records that fit. An error means that there may be more.
func (d *Decider) find(ctx context.Context, authority string, query Query, limit int, visit func(Listing)) error {
	count := 0
	for listed, err := range d.search(ctx, authority, query) {
		if err != nil {
			return acdp.WithOutcome(acdp.Undecided, err)
		}
		if count++; count > limit {
			return fmt.Errorf("the registry %s lists more than %d records: %w", authority, limit, errTooMany)
		}
		visit(listed)
	}
	return nil
}

// undecided and refused return an error that is a doubt or a no, whatever it wraps.
func undecided(format string, args ...any) error {
	return acdp.WithOutcome(acdp.Undecided, fmt.Errorf(format, args...))
}

func refused(format string, args ...any) error {
	return acdp.WithOutcome(acdp.Failed, fmt.Errorf(format, args...))
}
