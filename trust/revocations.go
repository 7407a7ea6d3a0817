package trust

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/parallel"
)

// maxRevocations bounds the search for one signer's revocations. Past it, the
// search counts as unfinished.
const maxRevocations = 2000

// A revocationSearch asks one registry for the revocations that one DID signed.
type revocationSearch struct{ authority, signer string }

// revocationCandidates are what a search found, by the producer whose key each names.
// A registry may have attested many, so each is verified only when it matters.
type revocationCandidates map[string][]*revocationCandidate

type revocationCandidate struct {
	document *acdp.Unverified

	mu       sync.Mutex
	settled  bool
	verified *acdp.Revocation // nil if it revokes nothing
}

// Revocations returns the revocations of a producer's keys that the registry at
// authority shows now, the producer's own and those that it attests, with those
// that are remembered. With the error of a search that did not finish, it returns
// those that it knows.
func (d *Decider) Revocations(ctx context.Context, authority, producer string) ([]*acdp.Revocation, error) {
	if ctx = operation(ctx); d.isOffline() {
		return nil, errOffline
	}
	found, unfinished := d.discover(ctx, authority, producer, operationStart(ctx))
	remembered, damage := d.recallRevocations(ctx, authority, producer)
	for _, revocation := range remembered {
		if !slices.ContainsFunc(found, isSameRevocation(revocation)) {
			found = append(found, revocation)
		}
	}
	return found, cmp.Or(unfinished, damage)
}

func isSameRevocation(a *acdp.Revocation) func(*acdp.Revocation) bool {
	return func(b *acdp.Revocation) bool {
		return a.Record().ContentHash() == b.Record().ContentHash() && a.Class() == b.Class()
	}
}

// registries is a Source as package acdp wants it.
type registries struct {
	Source
	decider *Decider
}

func (r registries) Envelope(ctx context.Context, id acdp.ID) (*acdp.Unverified, error) {
	return r.decider.envelope(ctx, Listing{Match: acdp.Match{ID: id}})
}

func (r registries) Revocations(ctx context.Context, authority, producer string) ([]*acdp.Revocation, error) {
	authorities := r.decider.registriesFor(ctx, authority)
	if len(authorities) == 0 {
		return nil, acdp.ErrNoRegistry
	}
	return gatherRevocations(authorities, func(authority string) ([]*acdp.Revocation, error) {
		return r.decider.discover(ctx, authority, producer, time.Time{})
	})
}

// discover takes no search that is older than since, or than freshness.
func (d *Decider) discover(ctx context.Context, authority, producer string, since time.Time) ([]*acdp.Revocation, error) {
	signers := []string{acdp.RegistryDID(authority)}
	// A did:key has no second key to revoke its first with.
	if !did.IsKey(producer) && producer != signers[0] {
		signers = append(signers, producer)
	}
	return gatherRevocations(signers, func(signer string) (revocations []*acdp.Revocation, _ error) {
		search := revocationSearch{authority, signer}
		candidates, unfinished := d.revocations.GetSince(ctx, search, since, func(ctx context.Context) (revocationCandidates, error) {
			return d.findRevocations(ctx, search)
		})
		for _, candidate := range candidates[producer] {
			revocation, err := d.settle(ctx, candidate)
			if unfinished = worseSearch(unfinished, err); revocation != nil {
				revocations = append(revocations, revocation)
			}
		}
		return revocations, unfinished
	})
}

// findRevocations looks under both types and every status, since a revocation
// counts whatever has become of it.
func (d *Decider) findRevocations(ctx context.Context, search revocationSearch) (revocationCandidates, error) {
	listings, unfinished := parallel.Gather([]string{acdp.TypeKeyRevocation, acdp.TypeInterimKeyRevocation}, func(kind string) ([]Listing, error) {
		return d.list(ctx, search.authority, Query{Signer: search.signer, Type: kind, Public: true, WithDocuments: true}, maxRevocations)
	})
	documents, err := d.documentsOf(ctx, search.authority, listings)
	candidates := revocationCandidates{}
	for _, document := range documents {
		if document.IsRevocation() && document.Agent() == search.signer && document.ID().Authority() == search.authority {
			producer := strings.Clone(cmp.Or(document.Metadata().Get("revoked_key_controller").Text(), search.signer))
			candidates[producer] = append(candidates[producer], &revocationCandidate{document: document})
		}
	}
	return candidates, cmp.Or(unfinished, err)
}

// documentsOf fetches the whole lineage of each listing that came without its document.
func (d *Decider) documentsOf(ctx context.Context, authority string, listings []Listing) (documents []*acdp.Unverified, unfinished error) {
	missing := map[acdp.LineageID][]acdp.ID{}
	for _, listed := range listings {
		switch {
		case listed.Document != nil:
			documents = append(documents, listed.Document)
		case listed.Err != nil:
			unfinished = cmp.Or(unfinished, listed.Err)
		default:
			missing[listed.Lineage] = append(missing[listed.Lineage], listed.ID)
		}
	}
	if len(missing) == 0 {
		return documents, unfinished
	}
	type fetched struct {
		versions []*acdp.Unverified
		err      error
	}
	for f := range parallel.Map(maps.Keys(missing), Parallelism, func(lineage acdp.LineageID) fetched {
		versions, err := d.config.Source.Versions(ctx, authority, lineage)
		for _, id := range missing[lineage] {
			if !slices.ContainsFunc(versions, func(version *acdp.Unverified) bool { return version.ID() == id }) {
				err = cmp.Or(err, errors.New("the registry lists a revocation and does not serve it"))
			}
		}
		return fetched{versions, err}
	}) {
		documents, unfinished = append(documents, f.versions...), cmp.Or(unfinished, f.err)
	}
	return documents, unfinished
}

// settle verifies a candidate once, unless that stays undecided.
func (d *Decider) settle(ctx context.Context, candidate *revocationCandidate) (*acdp.Revocation, error) {
	candidate.mu.Lock()
	defer candidate.mu.Unlock()
	if candidate.settled {
		return candidate.verified, nil
	}
	document := candidate.document
	revocation, err := d.verifyRevocation(ctx, document)
	switch {
	case err == nil:
		d.rememberRevocation(ctx, revocation)
	case acdp.OutcomeOf(err) == acdp.Undecided:
		return nil, err
	case acdp.CodeOf(err) == acdp.KeyResolutionFailed && d.config.Documents[document.Agent()] != nil:
		// A supplied document may be older than the key that revoked one of its own.
		return nil, fmt.Errorf("the revocation %s is signed with a key that the supplied DID document lacks", document.ID())
	default:
		d.config.Notify(fmt.Sprintf("ignored the revocation %s, which does not verify: %v", document.ID(), err))
	}
	candidate.settled, candidate.verified = true, revocation
	return revocation, nil
}

func (d *Decider) verifyRevocation(ctx context.Context, document *acdp.Unverified) (*acdp.Revocation, error) {
	revocation, err := d.verifier().VerifyRevocation(ctx, document)
	if acdp.OutcomeOf(err) != acdp.Undecided || errors.Is(err, acdp.ErrUntrustedAttester) {
		return revocation, err
	}
	// A retired key needs a receipt, which a lineage lacks before ACDP 0.5.0.
	if alone, fetchErr := d.config.Source.Envelope(ctx, document.ID()); fetchErr == nil && alone.ID() == document.ID() {
		return d.verifier().VerifyRevocation(ctx, alone)
	}
	return nil, err
}

// hasRevocations is true where it cannot tell, too.
func (d *Decider) hasRevocations(ctx context.Context, authority, producer string) bool {
	found, unfinished := registries{d.config.Source, d}.Revocations(ctx, authority, producer)
	remembered, damage := d.recallRevocations(ctx, authority, producer)
	return len(found)+len(remembered) > 0 || unfinished != nil || damage != nil
}
