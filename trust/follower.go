package trust

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/format/attestation"
	"github.com/kedge-acdp/kedge/toollock"
)

// An AttestationRef names the lineage of an attestation: by the ID of any version in
// it, or else by a Lineage at the registry Authority.
type AttestationRef struct {
	ID        acdp.ID
	Lineage   acdp.LineageID
	Authority string
}

// A Follower takes approvals from the newest version of an attestation. It is not
// safe for concurrent use.
type Follower struct {
	decider *Decider
	policy  Policy
	ref     AttestationRef
	name    string // of ref, before its lineage was looked up

	head    *acdp.Record      // the newest version seen
	entry   *toollock.Entry   // of head, or nil if it must be read again
	parts   []json.RawMessage // of entry
	fetches int
	cursors map[string]string // in each registry's feed

	store       SnapshotStore // or nil
	maxAge      time.Duration
	kept        *snapshot // nil if it must be saved again
	confirmedAt time.Time
	isRefused   bool // since the last yes
}

// Follow returns a Follower for an attestation that must meet the policy, which must
// list its signers. It makes no request.
func (d *Decider) Follow(policy Policy, ref AttestationRef) *Follower {
	policy.Current = true
	ref.Authority = cmp.Or(ref.ID.Authority(), ref.Authority)
	return &Follower{decider: d, policy: policy, ref: ref, name: cmp.Or(string(ref.ID), ref.Authority+" "+string(ref.Lineage))}
}

var errAnySigner = errors.New("anyone can sign a record, so the policy must list its signers")

func (p Policy) validateListed() error {
	if p.AnySigner {
		return errAnySigner
	}
	return p.Validate()
}

// Fetch returns the entry that is approved now. VerdictOf its error is No if
// nothing is, and Undecided during an outage.
func (f *Follower) Fetch(ctx context.Context) (*toollock.Entry, error) {
	ctx, askedAt := operation(ctx), f.decider.config.Now().UTC()
	f.hearRevocations(ctx)
	err := f.update(ctx)
	if err == nil {
		f.keep(ctx, askedAt)
		return f.entry, nil
	}
	if VerdictOf(err) == Undecided {
		err = cmp.Or(f.withdrawalSeenElsewhere(ctx), err)
	}
	if VerdictOf(err) == No {
		f.discard()
	}
	return nil, err
}

func (f *Follower) update(ctx context.Context) error {
	head, err := f.fetchHead(ctx)
	switch {
	case err != nil:
		return err
	case f.head != nil && head.Version() < f.head.Version():
		return refused("the registry has gone back from version %d of the attestation to %d", f.head.Version(), head.Version())
	case f.entry != nil && head.ContentHash() == f.head.ContentHash() && f.nextPartStands(ctx):
		return nil
	}
	f.remember(attestationFact{Version: head.Version()})
	f.head, f.parts = head, nil
	f.entry, err = attestation.Read(head, func(id acdp.ID) (*acdp.Record, error) {
		part, err := f.decider.standingPart(ctx, id)
		if err == nil {
			f.parts = append(f.parts, part.JSON())
		}
		return part, err
	})
	if err == nil {
		f.kept = nil
	}
	return err
}

// Server returns the name of the server in the version that Fetch read last.
func (f *Follower) Server() string {
	if f.head == nil {
		return ""
	}
	return attestation.Server(f.head)
}

func (f *Follower) fetchHead(ctx context.Context) (*acdp.Record, error) {
	if err := f.policy.validateListed(); err != nil {
		return nil, err
	}
	if f.ref.Lineage == "" {
		report := f.decider.fetch(ctx, Listing{Match: acdp.Match{ID: f.ref.ID}})
		if report.Authentic() == nil {
			return nil, report.Err()
		}
		f.ref.Lineage = report.Authentic().Lineage()
	}
	report := f.decider.checkContent(ctx, f.decider.fetchHead(ctx, f.ref.Authority, f.ref.Lineage))
	if missing := report.Check(StageRetrieval).Err; acdp.CodeOf(missing) == acdp.NotFound && !errors.Is(missing, ErrLoginFailed) {
		// The ctx_id shows the retraction itself, which is then remembered.
		if f.head != nil {
			f.decider.fetch(ctx, Listing{Match: acdp.Match{ID: f.head.ID()}})
		}
		return nil, refused("the attestation has no current version: it is retracted, or hidden from this reader")
	}
	f.decider.CheckSources(ctx, f.policy, report)
	tally := NewTally(f.policy)
	tally.Add(tally.Check(ctx, report))
	if err := tally.Decision().Err(); err != nil {
		return nil, err
	}
	return report.Record()
}

// nextPartStands looks at one part in turn, so that a fetch costs the same for an
// entry of any size.
func (f *Follower) nextPartStands(ctx context.Context) bool {
	parts := attestation.Parts(f.head)
	if len(parts) == 0 {
		return true
	}
	f.fetches++
	_, err := f.decider.standingPart(ctx, parts[f.fetches%len(parts)].ID)
	return err == nil
}
