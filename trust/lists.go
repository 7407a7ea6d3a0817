package trust

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/cache"
	"github.com/kedge-acdp/kedge/internal/parallel"
)

// StageTrustList is the verdict of the trust lists on a record's registry.
const StageTrustList acdp.Stage = "trust_list"

// A ListPin names a series of trust lists to rely on (RFC-ACDP-0020). It must come from
// your own configuration, never from a record, a registry or a bundle.
type ListPin struct {
	Issuer, ListID string
	// Fingerprints, if set, are the only keys of the issuer that may sign the list.
	Fingerprints []string
	// MinSerial refuses older lists on a machine that has not seen a newer one yet.
	MinSerial int64
	// AttestsKeys lets each registry on the list attest the keys of the keyless records for
	// which it is trusted (RFC-ACDP-0021 §11). It can then sign as any did:web in its scope.
	AttestsKeys bool
	// Held are versions that you have as files, beside those that registries serve.
	Held []*acdp.Unverified
}

func (p ListPin) String() string { return "the trust list " + p.ListID + " of " + p.Issuer }

func comparePins(a, b ListPin) int {
	return cmp.Or(cmp.Compare(a.Issuer, b.Issuer), cmp.Compare(a.ListID, b.ListID))
}

// Lists are trust lists: they say which registries' records count. One list that trusts a record is
// enough. They are looked up anew for each question, and are safe for concurrent use.
type Lists struct {
	decider *Decider
	pins    []ListPin // sorted
	series  *cache.Memo[struct{}, []*listSeries]
}

// TrustLists returns the lists of some pins, which it looks for at the Decider's
// registries. It makes no request.
func (d *Decider) TrustLists(pins ...ListPin) (*Lists, error) {
	pins = slices.SortedFunc(slices.Values(pins), comparePins)
	for i, pin := range pins {
		switch {
		case !acdp.IsDID(pin.Issuer):
			return nil, fmt.Errorf("the issuer %q is not a DID", pin.Issuer)
		case !acdp.IsListID(pin.ListID):
			return nil, fmt.Errorf("%q is not a list_id: it has lower-case letters, digits and . _ -", pin.ListID)
		case slices.ContainsFunc(pin.Fingerprints, func(fingerprint string) bool { return !acdp.IsHash(fingerprint) }):
			return nil, fmt.Errorf("%v: a key's fingerprint is sha256: and 64 lower-case hex digits", pin)
		case i > 0 && comparePins(pins[i-1], pin) == 0:
			return nil, fmt.Errorf("%v is pinned twice", pin)
		}
	}
	if len(pins) == 0 {
		return nil, errors.New("no trust list is pinned")
	}
	return &Lists{d, pins, cache.NewMemo[struct{}, []*listSeries](freshness, d.config.Now)}, nil
}

// Check adds the lists' verdict on an authentic record, unless its chain has one.
func (l *Lists) Check(ctx context.Context, report *acdp.Report) {
	record := report.Authentic()
	if record == nil || report.Check(StageTrustList).Outcome != acdp.Unchecked {
		return
	}
	all, err := l.current(ctx)
	if err != nil {
		report.Add(StageTrustList, undecided("%w", err), "")
		return
	}
	subject := listSubject{body: record.Body(), isServed: report.Check(acdp.StageStatus).Outcome != acdp.Unchecked && !l.decider.isOffline()}
	if receipt := record.Receipt(); receipt != nil {
		subject.receiptKey = receipt.Key().Key.Fingerprint()
	}
	l.addProfiles(ctx, &subject)
	now := l.decider.config.Now()
	detail, err := judgeByLists(selectAll(all, now), subject, now)
	report.Add(StageTrustList, err, detail)
}

func (l *Lists) addProfiles(ctx context.Context, subject *listSubject) {
	if authority := subject.id().Authority(); authority != "" && !l.decider.isOffline() {
		subject.capabilities, _ = l.decider.config.Source.Capabilities(ctx, authority) // without them, profiles are unchecked
	}
}

// current returns each pin's series as it is known now.
func (l *Lists) current(ctx context.Context) ([]*listSeries, error) {
	ctx = operation(ctx)
	return l.series.GetSince(ctx, struct{}{}, operationStart(ctx), func(ctx context.Context) ([]*listSeries, error) {
		return l.gather(ctx, time.Time{}), nil
	})
}

// gather reads each series from the pin's files and from the registries, as of a time
// unless that is zero.
func (l *Lists) gather(ctx context.Context, asOf time.Time) []*listSeries {
	return slices.Collect(parallel.Map(slices.Values(l.pins), Parallelism, func(pin ListPin) *listSeries {
		d, series := l.decider, &listSeries{pin: pin, asOf: asOf}
		for _, held := range pin.Held {
			d.offerList(series, held, d.VerifyDocument(ctx, held))
		}
		for _, authority := range d.registriesFor(ctx, "") {
			d.searchLists(ctx, series, authority)
		}
		d.settleWithMemory(series)
		return series
	}))
}

func (d *Decider) searchLists(ctx context.Context, series *listSeries, authority string) {
	var unfinished error
	listings := func(yield func(Listing) bool) {
		unfinished = d.find(ctx, authority, Query{Signer: series.pin.Issuer, Type: acdp.TypeTrustList, WithDocuments: true}, maxCandidates, func(listed Listing) { yield(listed) })
	}
	type examined struct {
		served *acdp.Unverified
		report *acdp.Report
		err    error
	}
	for e := range Each(ctx, d, listings, itself, func(_, listed Listing) (e examined) {
		if e.served, e.err = d.envelope(ctx, listed); e.err == nil && series.isClaimedBy(e.served.Body()) {
			listed.Document = e.served
			e.report = d.VerifyListed(ctx, listed)
		}
		return e
	}) {
		if series.doubtAny(e.err); e.report != nil {
			d.offerList(series, e.served, e.report)
		}
	}
	series.doubtAny(unfinished)
}

var errKeyNotPinned = errors.New("its key is not one of those pinned")

// offerList adds a document to a series if it is a valid version (RFC-ACDP-0020 §5.2).
// One that could not be checked may be the newest, so it leaves the series in doubt.
func (d *Decider) offerList(series *listSeries, document *acdp.Unverified, report *acdp.Report) {
	if !series.isClaimedBy(document.Body()) {
		return
	}
	for _, check := range report.Checks() {
		// An event that does not verify may be a retraction with a key that is gone.
		if check.Outcome == acdp.Undecided || check.Stage == acdp.StageEvents {
			series.doubtFrom(serialOf(document.Metadata()), check.Err)
		}
	}
	if standing, _ := report.Revocation(); report.Authentic() != nil && standing != acdp.KeyRevoked && standing != acdp.KeyUnplaceable {
		d.addList(series, report, true)
	}
	if serial := serialOf(document.Metadata()); serial > series.serial() {
		cause := cmp.Or(report.Err(), acdp.CheckTrustList(document.Metadata()), errKeyNotPinned)
		d.config.Notify(fmt.Sprintf("ignored serial %d of %v: %v", serial, series.pin, cause))
	}
}

// addList counts only the issuer's own events, and no thief's republication.
func (d *Decider) addList(series *listSeries, report *acdp.Report, isSure bool) {
	record, isLatest := report.Authentic(), series.asOf.IsZero()
	var lifecycle acdp.Lifecycle
	for _, event := range record.Events() {
		isAdmitted := isLatest || !cmp.Or(event.AcceptedAt, event.OccurredAt).After(series.asOf)
		if isAdmitted && event.Signed && event.Actor == record.Agent() && (isRetraction(event) || report.RevocationOf(event) == nil) {
			lifecycle.Apply(event.Type)
		}
	}
	if isLatest && !lifecycle.Retracted {
		facts, damage := d.recallContent(record)
		series.doubtFrom(serialOf(record.Metadata()), damage)
		facts = slices.DeleteFunc(facts, func(fact contentFact) bool { return fact.Actor != record.Agent() })
		lifecycle.Retracted = slices.ContainsFunc(facts, func(fact contentFact) bool { return fact.Type == acdp.Retraction && !isUndone(fact, facts, report) })
	}
	series.add(record, lifecycle.Retracted, isSure)
}
