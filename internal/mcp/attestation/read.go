package attestation

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/toollock"
)

// A refusal is a definite answer that an attestation approves nothing.
type refusal struct{ error }

func (r refusal) Unwrap() error { return r.error }

func refusef(format string, args ...any) error { return refusal{fmt.Errorf(format, args...)} }

// IsOutage reports whether an error of this package leaves the question open,
// because something was out of reach.
func IsOutage(err error) bool {
	_, refused := errors.AsType[refusal](err)
	return !refused && acdp.OutcomeOf(err) == acdp.Undecided
}

// A Getter returns records that are verified and stand, as a client.Client does.
type Getter interface {
	Get(context.Context, acdp.ID) (*acdp.Record, error)
}

// Read returns the entry that a root attests, fetching its parts if it has any.
func Read(ctx context.Context, c Getter, root *acdp.Record) (*toollock.Entry, error) {
	if !IsRoot(root) {
		return nil, refusef("%s is not the root of a %s in a format that this release knows", root.ID(), Type)
	}
	text := embeddedIn(root)
	if formatOf(root) == splitFormat {
		text = nil
		for _, part := range Parts(root) {
			record, err := c.Get(ctx, part.ID)
			if err != nil {
				return nil, fmt.Errorf("part %s: %w", part.ID, err)
			}
			if record.ContentHash() != part.ContentHash {
				return nil, refusef("%s is not the part that %s names", part.ID, root.ID())
			}
			text = append(text, embeddedIn(record)...)
		}
	}
	if !root.HasAnchor(lockScheme, acdp.FormatHash(sha256.Sum256(text))) {
		return nil, refusef("%s does not carry the entry that it anchors", root.ID())
	}
	value, err := canon.Parse(text)
	if err != nil {
		return nil, refusef("the entry in %s: %w", root.ID(), err)
	}
	entry, err := toollock.ParseEntry(value)
	if err != nil {
		return nil, refusef("the entry in %s: %w", root.ID(), err)
	}
	return entry, nil
}

// A Follower takes approvals from the head of a lineage. It is not safe for
// concurrent use.
type Follower struct {
	Client  *client.Client
	Signers []string
	// ID is any version in the lineage. Without it, Lineage is looked for in the
	// client's own registry.
	ID      acdp.ID
	Lineage acdp.LineageID

	head    *acdp.Record    // the newest version seen
	entry   *toollock.Entry // of head, or nil if it must be read again
	fetches int
}

// Fetch returns the entry that is approved now.
func (f *Follower) Fetch(ctx context.Context) (*toollock.Entry, error) {
	authority := f.Client.Authority()
	if f.ID != "" {
		authority = f.ID.Authority()
	}
	if f.Lineage == "" {
		report := f.Client.Verify(ctx, f.ID)
		if report.Authentic() == nil {
			return nil, report.Err()
		}
		f.Lineage = report.Authentic().Lineage()
	}
	head, err := f.Client.Current(ctx, authority, f.Lineage).Record()
	switch {
	case acdp.CodeOf(err) == acdp.NotFound:
		return nil, refusef("the attestation has no current version: it is retracted, or hidden from this reader")
	case err != nil:
		return nil, err
	case !slices.Contains(f.Signers, head.Agent()):
		return nil, refusef("the attestation is signed by %s, who is not a listed signer", head.Agent())
	case !head.IsCurrent():
		return nil, refusef("the attestation is %s", head.Status())
	case f.head != nil && head.Version() < f.head.Version():
		return nil, refusef("the registry has gone back from version %d of the attestation to %d", f.head.Version(), head.Version())
	}
	if f.entry == nil || head.ContentHash() != f.head.ContentHash() || !f.nextPartStands(ctx) {
		f.head = head
		f.entry, err = Read(ctx, f.Client, head)
	}
	return f.entry, err
}

// nextPartStands looks at one part in turn, so that a fetch costs the same for an
// entry of any size.
func (f *Follower) nextPartStands(ctx context.Context) bool {
	parts := Parts(f.head)
	if len(parts) == 0 {
		return true
	}
	f.fetches++
	_, err := f.Client.Get(ctx, parts[f.fetches%len(parts)].ID)
	return err == nil
}
