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
	v.checkEvents(ctx, cmp.Or(v.served, v.document).state())
	v.record.replay(v.revocations)

	switch status := v.record.Status(); {
	case status == Retracted && OutcomeOf(v.registryErr) != Failed:
		v.Add(StageStatus, v.explainRetraction(), "")
	case v.registryErr != nil:
		v.Add(StageStatus, v.registryErr, "")
	case v.asked.isHead && status == Superseded:
		v.Add(StageStatus, Errorf(SchemaViolation, "the registry served a superseded version as the current one"), "")
	case status == Expired:
		v.Add(StageStatus, nil, "expired at "+v.record.text("expires_at"))
	case v.served != nil, status == Superseded:
		v.Add(StageStatus, nil, string(status))
	default:
		v.reportAbsent(StageStatus, "", nil)
	}
}

// replay applies the record's events, which outrank the registry's summary of them.
// A stolen key may withdraw a record, since that gives no yes, but not bring one back.
func (r *Record) replay(revocations []*Revocation) {
	for _, event := range r.events {
		if event.Type == Retraction || disowning(revocations, event) == nil {
			r.lifecycle.Apply(event.Type)
		}
	}
}

// explainRetraction names the last retraction, and what a revoked key had to do with it.
func (r *Report) explainRetraction() error {
	var ignored *Revocation
	for _, event := range slices.Backward(r.record.events) {
		revocation := r.RevocationOf(event)
		switch {
		case event.Type == Retraction && ignored != nil:
			return fmt.Errorf("%w; its republication does not count, since its key is revoked %v", retractedError(event, revocation), ignored)
		case event.Type == Retraction:
			return retractedError(event, revocation)
		case event.Type == Republication && revocation == nil:
			return ErrRetracted // on the registry's word, against its events
		case event.Type == Republication:
			ignored = revocation
		}
	}
	return ErrRetracted
}

func retractedError(event Event, revocation *Revocation) error {
	err := fmt.Errorf("%w by %s at %s", ErrRetracted, event.Actor, FormatTime(cmp.Or(event.AcceptedAt, event.OccurredAt)))
	if !event.Signed {
		err = fmt.Errorf("%w, on the registry's word", err)
	}
	if revocation != nil {
		err = fmt.Errorf("%w, with a key that is revoked %v", err, revocation)
	}
	if event.Reason != "" {
		err = fmt.Errorf("%w: %s", err, event.Reason)
	}
	return err
}

// checkEvents verifies the record's events and their receipts.
func (v *verification) checkEvents(ctx context.Context, state canon.Value) {
	events := state.Get("lifecycle_events")
	if !events.Exists() {
		return
	}
	acceptedAt, problem := v.checkEventReceipts(ctx, events, state.Get("event_receipts"))
	var unsigned error
	seen := map[string]bool{}
	for i, value := range events.Elements() {
		key, err := v.verifyEvent(ctx, value, v.record.fields)
		event := newEvent(value, acceptedAt[i], key, err == nil)
		// A registry could undo a retraction by serving an old republication again.
		if seen[event.ID] {
			problem = Errorf(SchemaViolation, "event %d repeats an earlier one", i)
			continue
		}
		seen[event.ID] = true
		v.record.events = append(v.record.events, event)
		if !event.Type.ChangesStatus() {
			continue
		}
		// Only the deciding event must be signed: the key of an earlier one may be
		// gone for good reason. A registry without receipts need not sign its own.
		if v.RevocationOf(event) == nil || event.Type == Retraction {
			unsigned = nil
		}
		if err != nil && (value.Get("signature").Exists() || event.Actor != RegistryDID(v.record.ID().Authority()) || v.capabilities.Has(ProfileReceipts)) {
			unsigned = recode(CodeOf(err), fmt.Sprintf("event %d", i), err)
		}
	}
	if problem == nil || OutcomeOf(unsigned) == Failed {
		problem = unsigned
	}
	v.addUnlessWaived(StageEvents, problem, fmt.Sprintf("%d in all", events.Len()))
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

// findRevocations returns why its search did not finish.
func (v *verification) findRevocations(ctx context.Context) (searchErr error) {
	var found []*Revocation
	if searchErr = ErrNoRegistry; !v.offline {
		found, searchErr = v.Registries.Revocations(ctx, v.document.ID().Authority(), v.document.Agent())
	}
	v.revocations = speakingFor(v.document.fields, slices.Concat(v.Revocations, found), v.Revokers...)
	if v.record != nil {
		v.revocations = append(v.record.keyAttestation.withdrawal(), v.revocations...)
	}
	return v.concerning(searchErr)
}

func (v *verification) checkRevocation(searchErr error) {
	if v.revoked = earliestOf(v.revocations, v.fingerprint); v.revoked != nil {
		v.standing = v.revoked.place(v.receipt)
	}
	unsearched := errors.Is(searchErr, ErrNoRegistry)
	switch {
	case v.standing == KeyUnplaceable && OutcomeOf(v.receiptErr) == Undecided && v.document.CreatedAt().Before(v.revoked.Since()):
		v.Add(StageRevocation, WithOutcome(Undecided, fmt.Errorf("%w %v, and the receipt that may date the record earlier cannot be checked", ErrRevoked, v.revoked)), "")
	case v.standing == KeyRevoked, v.standing == KeyUnplaceable:
		v.Add(StageRevocation, v.revoked.errorFor(v.standing), "")
	case searchErr != nil && !unsearched:
		v.standing = KeyUnknown
		v.Add(StageRevocation, WithOutcome(Undecided, fmt.Errorf("the search for revocations did not finish: %w", searchErr)), "")
	case v.standing == KeyPreCompromise:
		v.Add(StageRevocation, nil, "pre-compromise: the receipt dates the record before its key was revoked "+v.revoked.String())
	case v.offline:
		v.Skip(StageRevocation, "offline")
	case unsearched:
		v.Skip(StageRevocation, "not published, and "+ErrNoRegistry.Error())
	case !v.SearchedAt.IsZero():
		v.standing = KeyNotRevoked
		v.Add(StageRevocation, nil, "none found, as of "+FormatTime(v.SearchedAt))
	default:
		v.standing = KeyNotRevoked
		v.Add(StageRevocation, nil, "none found, as of at most 5 minutes ago")
	}
}
