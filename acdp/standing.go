package acdp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/kedge-acdp/kedge/canon"
)

func (v *verification) checkStatus(ctx context.Context) {
	state := cmp.Or(v.served, v.document).state()
	last := v.checkEvents(ctx, state)

	// The signed facts outrank the registry's summary of them.
	status := Status(state.Get("status").Text())
	if last != nil && last.Type == Retraction {
		status = Retracted
	}
	if status != Retracted && status != Superseded && v.record.hasExpired(v.now()) {
		status = Expired
	}
	v.record.status = status

	switch {
	case status == Retracted && OutcomeOf(v.registryErr) != Failed:
		v.Add(StageStatus, retractedError(last), "")
	case v.registryErr != nil:
		v.Add(StageStatus, v.registryErr, "")
	case v.asked.Head && status == Superseded:
		v.Add(StageStatus, Errorf(SchemaViolation, "the registry served a superseded version as the current one"), "")
	case status == Expired:
		v.Add(StageStatus, nil, "expired at "+v.record.text("expires_at"))
	case v.served != nil, status == Superseded:
		v.Add(StageStatus, nil, string(status))
	default:
		v.reportAbsent(StageStatus, "", nil)
	}
}

func retractedError(last *Event) error {
	if last == nil || last.Type != Retraction {
		return ErrRetracted
	}
	err := fmt.Errorf("%w by %s at %s", ErrRetracted, last.Actor, FormatTime(cmp.Or(last.AcceptedAt, last.OccurredAt)))
	if !last.Signed {
		err = fmt.Errorf("%w, on the registry's word", err)
	}
	if last.Reason != "" {
		err = fmt.Errorf("%w: %s", err, last.Reason)
	}
	return err
}

// checkEvents verifies the record's events and their receipts. It returns the
// last retraction or republication, which decides the status, or nil.
func (v *verification) checkEvents(ctx context.Context, state canon.Value) (last *Event) {
	events := state.Get("lifecycle_events")
	if !events.Exists() {
		return nil
	}
	acceptedAt, problem := v.checkEventReceipts(ctx, events, state.Get("event_receipts"))
	var unsigned error
	seen := map[string]bool{}
	for i, value := range events.Elements() {
		// A registry could undo a retraction by serving an old republication again.
		id := value.Get("event_id").Text()
		if seen[id] {
			problem = Errorf(SchemaViolation, "event %d repeats an earlier one", i)
			continue
		}
		seen[id] = true
		_, err := v.verifyEvent(ctx, value, v.record.fields)
		event := Event{
			Type:       EventType(value.Get("event_type").Text()),
			Actor:      value.Get("actor").Text(),
			Reason:     value.Get("reason").Text(),
			OccurredAt: timeOf(value.Get("occurred_at").Text()),
			AcceptedAt: acceptedAt[i],
			Signed:     err == nil,
		}
		v.record.events = append(v.record.events, event)
		if event.Type != Retraction && event.Type != Republication {
			continue
		}
		// Only the deciding event must be signed: the key of an earlier one may be
		// gone for good reason. A registry without receipts need not sign its own.
		last, unsigned = &event, nil
		if value.Get("signature").Exists() || event.Actor != RegistryDID(v.record.ID().Authority()) || v.capabilities.Has(ProfileReceipts) {
			unsigned = recode(CodeOf(err), fmt.Sprintf("event %d", i), err)
		}
	}
	if problem == nil || OutcomeOf(unsigned) == Failed {
		problem = unsigned
	}
	v.addUnlessWaived(StageEvents, problem, fmt.Sprintf("%d in all", events.Len()))
	return last
}

// checkEventReceipts returns the verified time of each event, zero where it has
// none, and the first problem.
func (v *verification) checkEventReceipts(ctx context.Context, events, receipts canon.Value) (acceptedAt []time.Time, problem error) {
	acceptedAt = make([]time.Time, events.Len())
	if !receipts.Exists() && (!v.capabilities.Has(ProfileReceipts) || !v.capabilities.Implements("0.5.0")) {
		return acceptedAt, nil
	}
	if receipts.Len() != events.Len() {
		return acceptedAt, Errorf(InvalidReceipt, "the record has %d events and %d event receipts", events.Len(), receipts.Len())
	}
	parallel := elementsOf(receipts)
	for i, event := range events.Elements() {
		if acceptedAt[i], problem = v.verifyEventReceipt(ctx, parallel[i], event, i, v.record.fields); problem != nil {
			return acceptedAt, problem
		}
		if i > 0 && acceptedAt[i].Before(acceptedAt[i-1]) {
			return acceptedAt, Errorf(InvalidReceipt, "the receipt of event %d is older than the one before it", i)
		}
	}
	return acceptedAt, nil
}

func (v *verification) checkRevocation(ctx context.Context) {
	known, searchErr := v.Revocations, ErrNoRegistry
	if !v.offline {
		var found []*Revocation
		found, searchErr = v.Registries.Revocations(ctx, v.document.ID().Authority(), v.document.Agent())
		known = slices.Concat(known, found)
	}
	unsearched := errors.Is(searchErr, ErrNoRegistry)
	if v.revoked = earliestRevocation(known, v.document.fields, v.fingerprint); v.revoked != nil {
		v.standing = v.revoked.place(v.receipt)
	}

	switch {
	case v.standing == KeyRevoked:
		v.Add(StageRevocation, fmt.Errorf("%w %s", ErrRevoked, v.revoked.describe()), "")
	case v.standing == KeyUnplaceable:
		v.Add(StageRevocation, fmt.Errorf("%w %s, and no receipt under a current key dates the record earlier", ErrRevoked, v.revoked.describe()), "")
	case searchErr != nil && !unsearched:
		// Whatever went wrong, it must not read as a verdict on the record.
		v.standing = KeyUnknown
		v.Add(StageRevocation, errors.New("the search for revocations did not finish: "+searchErr.Error()), "")
	case v.standing == KeyPreCompromise:
		v.Add(StageRevocation, nil, "pre-compromise: the receipt dates the record before its key was revoked "+v.revoked.describe())
	case v.offline:
		v.Skip(StageRevocation, "offline")
	case unsearched:
		v.Skip(StageRevocation, "not published, and "+ErrNoRegistry.Error())
	default:
		v.standing = KeyNotRevoked
		v.Add(StageRevocation, nil, "none found, as of at most 5 minutes ago")
	}
}

func (r *Revocation) describe() string {
	return fmt.Sprintf("since %s (%s, by %s in %s)", FormatTime(r.Since()), r.class, r.record.Agent(), r.record.ID())
}
