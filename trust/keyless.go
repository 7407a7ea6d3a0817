package trust

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/kedge-acdp/kedge/acdp"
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

func (p Policy) checkKeyAttester(report *acdp.Report) {
	if attestation := report.Authentic().KeyAttestation(); attestation != nil && len(p.KeyAttesters) > 0 {
		attester := attestation.Attester()
		report.Add(StageKeyAttester, demand(slices.Contains(p.KeyAttesters, attester), "%s %w", attester, acdp.ErrUntrustedAttester), attester)
	}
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
