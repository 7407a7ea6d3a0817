package trust

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/parallel"
)

// StageKeyAttester is a Policy's verdict on the registry that attested a record's key.
const StageKeyAttester acdp.Stage = "key_attester"

// Accepting returns a Decider with these Config.KeyAttesters in place of its own, and
// shares all else. With none it returns d.
func (d *Decider) Accepting(keyAttesters ...string) *Decider {
	if len(keyAttesters) == 0 {
		return d
	}
	other := *d
	other.config.KeyAttesters = sortedSet(keyAttesters)
	return &other
}

// CheckKeyAttesters reports a name that no registry can have.
func CheckKeyAttesters(keyAttesters []string) error {
	for _, id := range keyAttesters {
		if address, err := did.WebURL(id); err != nil || acdp.CheckAuthority(address.Host) != nil || id != acdp.RegistryDID(address.Host) {
			return fmt.Errorf("the key attester %q is not a registry's DID, such as did:web:registry.example.com", id)
		}
	}
	return nil
}

// Trusting returns a Decider that also accepts the key attesters on those of the lists whose
// pins say so, and shares all else. It reads these lists now, and is for one operation.
func (d *Decider) Trusting(ctx context.Context, lists *Lists) *Decider {
	other := *d
	if other.acceptAttester = lists.attesters(ctx); other.acceptAttester == nil {
		return d
	}
	return &other
}

// under returns the Decider that verifies records for a policy.
func (d *Decider) under(ctx context.Context, policy Policy) *Decider {
	return d.Accepting(policy.KeyAttesters...).Trusting(ctx, policy.TrustLists)
}

// An attesterCheck is a value for acdp.Verifier.AcceptAttester.
type attesterCheck func(ctx context.Context, keyless canon.Value, attestation *acdp.KeyAttestation) error

// attesters returns nil if no pin attests keys. The lists are read ahead, since
// verifying one may need the very revocation whose attester is in question.
func (l *Lists) attesters(ctx context.Context) attesterCheck {
	if l == nil || !slices.ContainsFunc(l.pins, func(pin ListPin) bool { return pin.AttestsKeys }) {
		return nil
	}
	all, unread := l.current(ctx)
	attesting := slices.DeleteFunc(slices.Clone(all), func(series *listSeries) bool { return !series.pin.AttestsKeys })
	return func(ctx context.Context, keyless canon.Value, attestation *acdp.KeyAttestation) error {
		receipt := attestation.Record().Receipt()
		subject := listSubject{body: keyless, receiptKey: receipt.Key().Key.Fingerprint()}
		if subject.id().Authority() != attestation.Record().ID().Authority() {
			return refused("the record is not from that registry")
		}
		if unread != nil {
			return undecided("%w", unread)
		}
		l.addProfiles(ctx, &subject)
		now := l.decider.config.Now()
		_, err := judgeByLists(selectAll(attesting, now), subject, now)
		return err
	}
}

func (p Policy) checkKeyAttester(ctx context.Context, report *acdp.Report) {
	record := report.Authentic()
	attestation := record.KeyAttestation()
	if attestation == nil || len(p.KeyAttesters) == 0 {
		return
	}
	attester := attestation.Attester()
	err := demand(slices.Contains(p.KeyAttesters, attester), "%s %w", attester, acdp.ErrUntrustedAttester)
	if byLists := p.TrustLists.attesters(ctx); err != nil && byLists != nil {
		err = byLists(ctx, record.Body(), attestation)
	}
	report.Add(StageKeyAttester, err, attester)
}

// KeyAttestation fetches the envelope of a key attestation, once in an operation. It is
// the value for acdp.Verifier.KeyAttestations, and verifies nothing.
func (d *Decider) KeyAttestation(ctx context.Context, id acdp.ID) (*acdp.Unverified, error) {
	if d.isOffline() {
		return nil, errOffline
	}
	return d.keyAttestations.GetSince(ctx, id, operationStart(ctx), func(ctx context.Context) (*acdp.Unverified, error) {
		return d.config.Source.Envelope(ctx, id)
	})
}

// checkKeyMemory is CheckMemory for the attestation of a record's key.
func (d *Decider) checkKeyMemory(report *acdp.Report) {
	attestation := report.Authentic().KeyAttestation()
	if attestation == nil {
		return
	}
	seen := attestation.Report()
	d.CheckMemory(seen)
	if err := seen.Err(); VerdictOf(err) == No {
		report.Add(StageMemory, fmt.Errorf("%w: its attestation is %s", acdp.ErrRevoked, err.Error()), "")
	} else if err != nil {
		report.Add(StageMemory, err, "")
	}
}

// worseSearch returns the error that speaks for two searches for revocations. One that
// concerns only some keys must not hide one that concerns all.
func worseSearch(a, b error) error {
	first, isNarrow := errors.AsType[*acdp.UnevaluatedError](a)
	if !isNarrow {
		return cmp.Or(a, b)
	}
	if second, isNarrow := errors.AsType[*acdp.UnevaluatedError](b); isNarrow {
		return &acdp.UnevaluatedError{Fingerprints: slices.Concat(first.Fingerprints, second.Fingerprints), Cause: first.Cause}
	}
	return cmp.Or(b, a)
}

// gatherRevocations is parallel.Gather with worseSearch for its error.
func gatherRevocations(names []string, search func(string) ([]*acdp.Revocation, error)) ([]*acdp.Revocation, error) {
	var failures sync.Map
	found, _ := parallel.Gather(names, func(name string) ([]*acdp.Revocation, error) {
		revocations, err := search(name)
		if err != nil {
			failures.Store(name, err)
		}
		return revocations, nil
	})
	var unfinished error
	for _, name := range names {
		if err, failed := failures.Load(name); failed {
			unfinished = worseSearch(unfinished, err.(error))
		}
	}
	return found, unfinished
}
