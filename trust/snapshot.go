package trust

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/format/attestation"
	"github.com/kedge-acdp/kedge/toollock"
)

// A SnapshotStore keeps, across runs, the version of an attestation that a Follower
// verified last. Nothing that it returns is trusted.
type SnapshotStore interface {
	Load() ([]byte, error)
	// Save replaces the snapshot. With nil it removes it.
	Save(snapshot []byte) error
}

// A snapshot is an attestation with all that it takes to verify it offline. Its form
// is stored on disk.
type snapshot struct {
	Name        string            `json:"attestation"` // as the Follower was given it
	ConfirmedAt time.Time         `json:"confirmed_at"`
	Root        json.RawMessage   `json:"root"`
	Parts       []json.RawMessage `json:"parts"`
	Documents   []json.RawMessage `json:"did_documents"`
}

// An attestationFact is what any Follower has seen, and what outdates a snapshot: a
// version, or that none stood. Its form is stored on disk.
type attestationFact struct {
	Version   int64     `json:"version,omitempty"`
	RefusedAt time.Time `json:"refused_at,omitzero"`
}

// resolveTime is how long a signer's present DID document is waited for.
const resolveTime = 2 * time.Second

// KeepIn has Fetch save each version that it verifies, for a Restore within maxAge.
func (f *Follower) KeepIn(store SnapshotStore, maxAge time.Duration) {
	f.store, f.maxAge = store, maxAge
}

// Restore is for a start at which Fetch is undecided. It returns the entry that an
// earlier run fetched, and when, if that verifies again and nothing seen on this
// machine has withdrawn it since.
func (f *Follower) Restore(ctx context.Context) (_ *toollock.Entry, confirmedAt time.Time, _ error) {
	if f.store == nil {
		return nil, time.Time{}, errors.New("no snapshot is kept")
	}
	text, err := f.store.Load()
	if err != nil {
		return nil, time.Time{}, err
	}
	var kept snapshot
	if err := json.Unmarshal(text, &kept); err != nil || kept.Name != f.name {
		return nil, time.Time{}, errors.New("it is damaged")
	}
	switch age := f.decider.config.Now().Sub(kept.ConfirmedAt); {
	case age < 0:
		return nil, time.Time{}, errors.New("it is dated in the future")
	case age > f.maxAge:
		return nil, time.Time{}, fmt.Errorf("the registry has not confirmed it for more than %s", f.maxAge)
	}
	root, entry, err := f.verifySnapshot(ctx, kept)
	if err != nil {
		return nil, time.Time{}, undecided("%w", err) // a local file accuses nobody
	}
	f.head, f.kept, f.confirmedAt = root, &kept, kept.ConfirmedAt
	return entry, kept.ConfirmedAt, nil
}

func (f *Follower) verifySnapshot(ctx context.Context, kept snapshot) (*acdp.Record, *toollock.Entry, error) {
	if err := f.policy.validateListed(); err != nil {
		return nil, nil, err
	}
	offline, err := f.offlineWith(ctx, kept.Documents)
	if err != nil {
		return nil, nil, err
	}
	report := offline.checkKept(ctx, kept.Root)
	policy := f.policy
	policy.Current = false // which only a registry can say
	tally := NewTally(policy)
	tally.Add(tally.Check(ctx, report))
	if err := tally.Decision().Err(); err != nil {
		return nil, nil, err
	}
	root := report.Authentic()
	if err := f.checkNotOutdated(root, kept.ConfirmedAt); err != nil {
		return nil, nil, err
	}
	parts := kept.Parts
	entry, err := attestation.Read(root, func(acdp.ID) (*acdp.Record, error) {
		if len(parts) == 0 {
			return nil, errors.New("it is missing")
		}
		next := parts[0]
		parts = parts[1:]
		return offline.checkKept(ctx, next).Record()
	})
	return root, entry, err
}

// checkKept holds a kept record to its signatures, and to all that is remembered.
func (d *Decider) checkKept(ctx context.Context, text []byte) *acdp.Report {
	held, err := acdp.Parse(text)
	if err != nil {
		return unfetched(err)
	}
	report := d.run(ctx, held, func(v *acdp.Verifier) *acdp.Report { return v.Verify(ctx, held) })
	if d.CheckMemory(report); report.Authentic() != nil && !report.Authentic().IsCurrent() {
		report.Add(StageCurrent, refused("%w: %s", ErrNotCurrent, whyNotCurrent(report)), "")
	}
	return report
}

// offlineWith returns a Decider that asks no registry. A signer's kept document counts
// only if their present one is out of reach too.
func (f *Follower) offlineWith(ctx context.Context, kept []json.RawMessage) (*Decider, error) {
	documents, err := parseDocuments(kept)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(operation(ctx), resolveTime)
	defer cancel()
	for _, signer := range f.policy.Signers {
		if documents[signer] == nil {
			continue
		}
		if present, err := f.decider.resolver.Resolve(ctx, signer); err == nil {
			documents[signer] = present
		} else if VerdictOf(err) == No {
			return nil, err
		}
	}
	maps.Copy(documents, f.decider.config.Documents)
	offline := *f.decider
	offline.config.Source, offline.resolver = nil, documents
	return &offline, nil
}

func (f *Follower) checkNotOutdated(root *acdp.Record, confirmedAt time.Time) error {
	if root.ID().Authority() != f.ref.Authority || f.ref.Lineage != "" && root.Lineage() != f.ref.Lineage {
		return errors.New("it is of another attestation")
	}
	for _, subject := range f.subjects(root.Lineage()) {
		texts, damage := f.decider.memory.recall(subject)
		if damage != nil {
			return damage
		}
		for _, text := range texts {
			var fact attestationFact
			switch err := json.Unmarshal(text, &fact); {
			case err != nil:
				return fmt.Errorf("what is remembered of this attestation cannot be read: %w", err)
			case fact.Version > root.Version():
				return refused("version %d has replaced version %d, as was seen here before", fact.Version, root.Version())
			case !fact.RefusedAt.Before(confirmedAt):
				return refused("the attestation did not stand at %s, as was seen here before", acdp.FormatTime(fact.RefusedAt))
			}
		}
	}
	return nil
}

// subjects are those of a lineage's facts. A fetch that is refused may not learn its lineage.
func (f *Follower) subjects(lineage acdp.LineageID) []string {
	names := []string{f.name}
	if lineage != "" {
		names = sortedSet(append(names, f.ref.Authority+" "+string(lineage)))
	}
	for i := range names {
		names[i] = "attestation " + names[i]
	}
	return names
}

func (f *Follower) remember(fact attestationFact) {
	text, _ := json.Marshal(fact) // of a number and the present time
	for _, subject := range f.subjects(f.ref.Lineage) {
		f.decider.memory.remember(subject, text)
	}
}

// keep saves a confirmation. An entry may be large, so an unchanged one is saved only
// ten times within maxAge.
func (f *Follower) keep(ctx context.Context, confirmedAt time.Time) {
	f.confirmedAt, f.isRefused = confirmedAt, false
	if f.store == nil || f.kept != nil && confirmedAt.Sub(f.kept.ConfirmedAt).Abs() < f.maxAge/10 {
		return
	}
	f.kept = &snapshot{Name: f.name, ConfirmedAt: confirmedAt, Root: f.head.JSON(), Parts: f.parts, Documents: f.decider.documentsBehind(ctx, f.head)}
	text, _ := json.Marshal(f.kept) // of valid JSON
	if err := f.store.Save(text); err != nil {
		f.decider.config.Notify("cannot save the attestation, so the next start needs its registry: " + err.Error())
	}
}

// discard sees to it that no snapshot from before now is restored, by any Follower.
func (f *Follower) discard() {
	if !f.isRefused {
		f.remember(attestationFact{RefusedAt: f.decider.config.Now().UTC()})
	}
	if f.kept, f.isRefused = nil, true; f.store == nil {
		return
	}
	if err := f.store.Save(nil); err != nil {
		f.decider.config.Notify("cannot remove the snapshot of an attestation that does not stand: " + err.Error())
	}
}

// withdrawalSeenElsewhere returns a no if, during an outage, another process on this
// machine has seen the end of what was fetched last.
func (f *Follower) withdrawalSeenElsewhere(ctx context.Context) error {
	if f.kept == nil {
		return nil
	}
	kept := *f.kept
	kept.ConfirmedAt = f.confirmedAt
	if _, _, err := f.verifySnapshot(ctx, kept); VerdictOf(err) == No {
		return err
	}
	return nil
}
