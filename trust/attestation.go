package trust

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/format/attestation"
	"github.com/kedge-acdp/kedge/toollock"
)

// AttestationType is the type of the records in which a server's lock entry is published.
// A large entry is split over parts, which a root names.
const AttestationType = attestation.Type

// ErrNotInForce marks a part that no current root names, or a root that lacks a part.
var ErrNotInForce = errors.New("the attestation is not in force")

// checkAttestation makes the records of a split attestation stand or fall together.
func (d *Decider) checkAttestation(ctx context.Context, report *acdp.Report) {
	record := report.Authentic()
	if record == nil || !record.IsCurrent() || !attestation.IsSplit(record) && !attestation.IsPart(record) {
		return
	}
	switch {
	case d.isOffline() || record.ID() == "":
		report.Skip(StageAttestation, "only a registry has its other records")
	case attestation.IsPart(record):
		report.Add(StageAttestation, notInForce(d.checkRoot(ctx, record)), "a current root names this part")
	default:
		report.Add(StageAttestation, notInForce(d.checkParts(ctx, record)), "all its parts stand")
	}
}

func notInForce(cause error) error {
	if VerdictOf(cause) == No {
		return refused("%w: %v", ErrNotInForce, cause) //nolint:errorlint // A part's retraction is not this record's.
	}
	return cause
}

func (d *Decider) checkParts(ctx context.Context, root *acdp.Record) error {
	_, err := d.attestations.GetSince(ctx, root.ID(), operationStart(ctx), func(ctx context.Context) (struct{}, error) {
		_, err := d.readEntry(ctx, root)
		return struct{}{}, err
	})
	return err
}

// readEntry returns what a root attests, if all its parts stand.
func (d *Decider) readEntry(ctx context.Context, root *acdp.Record) (*toollock.Entry, error) {
	return attestation.Read(root, func(id acdp.ID) (*acdp.Record, error) { return d.standingPart(ctx, id) })
}

func (d *Decider) standingPart(ctx context.Context, id acdp.ID) (*acdp.Record, error) {
	report := d.checkContent(ctx, d.fetch(ctx, Listing{Match: acdp.Match{ID: id}}))
	Policy{AnySigner: true, Current: true}.apply(ctx, report)
	return report.Record()
}

// checkRoot returns nil if a root that is in force names the part's content.
func (d *Decider) checkRoot(ctx context.Context, part *acdp.Record) error {
	lock := attestation.LockOf(part)
	if !acdp.IsHash(lock.Hash) {
		return refused("the part names no lock entry")
	}
	query := Query{Signer: part.Agent(), Type: AttestationType, AnchorScheme: lock.Scheme, AnchorHash: lock.Hash, Public: part.Visibility() == acdp.Public}
	listings, doubt := d.list(ctx, part.ID().Authority(), query, maxCandidates)
	for _, listed := range listings {
		served, err := d.envelope(ctx, listed)
		if err == nil && served.Agent() == part.Agent() && served.HasAnchor(lock.Scheme, lock.Hash) {
			listed.Document = served
			if err = d.checkNames(ctx, listed, part); err == nil {
				return nil
			}
		}
		doubt = cmp.Or(doubt, doubtIn(err))
	}
	return cmp.Or(doubt, refused("no current root names this part"))
}

func (d *Decider) checkNames(ctx context.Context, root Listing, part *acdp.Record) error {
	report := d.checkContent(ctx, d.fetch(ctx, root))
	Policy{Signers: []string{part.Agent()}, Current: true}.apply(ctx, report)
	record, err := report.Record()
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(attestation.Parts(record), func(named attestation.Part) bool { return named.ContentHash == part.ContentHash() }) {
		return refused("%s names other parts", record.ID())
	}
	return d.checkParts(ctx, record)
}
