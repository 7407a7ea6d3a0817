package acdp

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/bundle"
)

// A chainPass is a bundle as it could be known at one time (RFC-ACDP-0017 §5.2).
// Once made, it is only read.
type chainPass struct {
	*chainRun
	until     time.Time
	snapshots snapshotsInForce
	verifier  *Verifier

	// By producer, then by fingerprint. The doubtful ones have an attested key that the
	// pass cannot check.
	revocations, doubtful map[string]map[string][]*Revocation
	witnesses             map[Tree]map[string]bool
}

func (r *chainRun) passUntil(ctx context.Context, until time.Time) *chainPass {
	p := &chainPass{chainRun: r, until: until, snapshots: snapshotsAt(r.histories, until)}
	p.verifier = &Verifier{Resolver: p.snapshots, Now: func() time.Time { return endOfTime }}
	p.readRevocations(ctx)
	p.readCosignatures(ctx)
	return p
}

func (p *chainPass) isAsOf() bool            { return p.until.Before(endOfTime) }
func (p *chainPass) admits(t time.Time) bool { return !t.After(p.until) }

// knows reports whether the pass may use an entry as evidence about another.
func (p *chainPass) knows(f *findings) bool {
	return !p.isAsOf() || f.receipt != nil && p.admits(f.receipt.CreatedAt())
}

func (p *chainPass) readRevocations(ctx context.Context) {
	p.revocations, p.doubtful = map[string]map[string][]*Revocation{}, map[string]map[string][]*Revocation{}
	for _, id := range p.revocationIDs {
		f := p.authenticate(ctx, id)
		record, index := f.record(), p.revocations
		if did.IsKeyless(f.body.KeyID()) {
			var isDoubtful bool
			if record, isDoubtful = f.keylessRevoker(); isDoubtful {
				index = p.doubtful
			}
		}
		if record == nil || !p.knows(f) {
			continue
		}
		revocation, err := revocationIn(record, id.Authority())
		if err != nil {
			continue
		}
		producer, fingerprint := revocation.Controller(), revocation.Fingerprint()
		if index[producer] == nil {
			index[producer] = map[string][]*Revocation{}
		}
		index[producer][fingerprint] = append(index[producer][fingerprint], revocation)
	}
	// Of two with one boundary the first decides, and that should be the producer's own.
	for _, byKey := range p.revocations {
		for _, revocations := range byKey {
			slices.SortStableFunc(revocations, func(a, b *Revocation) int { return cmp.Compare(a.class, b.class) })
		}
	}
}

func (p *chainPass) readCosignatures(ctx context.Context) {
	p.witnesses = map[Tree]map[string]bool{}
	for _, carried := range p.evidence.Get("checkpoints").Elements() {
		for _, claim := range carried.Get("cosignatures").Elements() {
			witness := claim.Get("witness_id").Text()
			if !p.isPinned("witnesses", witness) {
				continue
			}
			cosignature, err := p.verifier.VerifyCosignature(ctx, claim.Raw(), witness)
			if err != nil || !p.admits(cosignature.Time()) {
				continue
			}
			if p.witnesses[cosignature.Tree()] == nil {
				p.witnesses[cosignature.Tree()] = map[string]bool{}
			}
			p.witnesses[cosignature.Tree()][witness] = true
		}
	}
}

// choosesAlike reports whether two passes would make the same findings on a body.
func (p *chainPass) choosesAlike(other *chainPass, f *findings) bool {
	return !f.body.isKeyless() && !slices.ContainsFunc([]string{f.body.Agent(), f.registry, RegistryDID(f.body.ID().Authority())},
		func(id string) bool { return p.snapshots[id] != other.snapshots[id] })
}

// successor returns the next version of a record if the pass knows it, or "".
func (p *chainPass) successor(ctx context.Context, body fields) ID {
	for _, id := range p.successors[body.ID()] {
		f := p.authenticate(ctx, id)
		if f.record() != nil && p.knows(f) && f.body.succeeds(body) {
			return id
		}
	}
	return ""
}

// discovery returns the search that shows a producer's key not to be revoked, if
// there is one (RFC-ACDP-0017 §7.9).
func (p *chainPass) discovery(producer string) (deciding canon.Value, pinned bool) {
	var latest time.Time
	for _, search := range p.searches[producer].Elements() {
		outcome, completedAt := bundle.Discovery(search.Get("outcome").Text()), timeOf(search.Get("completed_at").Text())
		if outcome == bundle.DiscoveryUnknown || !p.admits(completedAt) {
			continue
		}
		if outcome == bundle.DiscoveryRevoked {
			return canon.Value{}, false // somebody saw a revocation that is not here
		}
		isPinned := p.isPinned("vantages", search.Get("vantage").Text())
		if !deciding.Exists() || isPinned && !pinned || isPinned == pinned && !completedAt.Before(latest) {
			deciding, pinned, latest = search, isPinned, completedAt
		}
	}
	return deciding, pinned
}
