package trust

import (
	"cmp"
	"context"
	"errors"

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

	head    *acdp.Record    // the newest version seen
	entry   *toollock.Entry // of head, or nil if it must be read again
	fetches int
}

// Follow returns a Follower for an attestation that must meet the policy, which must
// list its signers. It makes no request.
func (d *Decider) Follow(policy Policy, ref AttestationRef) *Follower {
	policy.Current = true
	ref.Authority = cmp.Or(ref.ID.Authority(), ref.Authority)
	return &Follower{decider: d, policy: policy, ref: ref}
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
	ctx = operation(ctx)
	head, err := f.fetchHead(ctx)
	switch {
	case err != nil:
		return nil, err
	case f.head != nil && head.Version() < f.head.Version():
		return nil, refused("the registry has gone back from version %d of the attestation to %d", f.head.Version(), head.Version())
	case f.entry == nil || head.ContentHash() != f.head.ContentHash() || !f.nextPartStands(ctx):
		f.head = head
		f.entry, err = f.decider.readEntry(ctx, head)
	}
	return f.entry, err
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
