package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/parallel"
)

// maxRevocations bounds the search for one signer's revocations. Past it, the
// search counts as unfinished.
const maxRevocations = 2000

// A revocationSearch asks one registry for the revocations that one DID signed.
type revocationSearch struct{ authority, signer string }

// Revocations searches the registry at authority for the revocations of a
// producer's keys: the producer's own, and those that the registry attests. With
// the error of a search that did not finish, it returns those that it knows.
func (c *Client) Revocations(ctx context.Context, authority, producer string) ([]*acdp.Revocation, error) {
	signers := []string{acdp.RegistryDID(authority)}
	// A did:key has no second key to revoke its first with.
	if !did.IsKey(producer) && producer != signers[0] {
		signers = append(signers, producer)
	}
	var revocations []*acdp.Revocation
	var unfinished error
	for _, signer := range signers {
		search := revocationSearch{authority, signer}
		found, err := c.revocations.get(ctx, search, func(ctx context.Context, known []*acdp.Revocation) ([]*acdp.Revocation, error) {
			return c.discover(operation(ctx), search, known)
		})
		unfinished = cmp.Or(unfinished, err)
		for _, revocation := range found {
			if revocation.Controller() == producer {
				revocations = append(revocations, revocation)
			}
		}
	}
	return revocations, unfinished
}

// Revocations asks the configured registry about a record that names none.
func (r registries) Revocations(ctx context.Context, authority, producer string) ([]*acdp.Revocation, error) {
	if authority == "" && r.config.Registry == "" {
		// Nobody said that a registry runs on this machine.
		if _, err := r.Capabilities(ctx, r.home); err != nil {
			return nil, acdp.ErrNoRegistry
		}
	}
	return r.Client.Revocations(ctx, cmp.Or(authority, r.home), producer)
}

// discover adds what a search finds to what is known. Nothing known is dropped:
// a registry cannot take a revocation back by hiding it.
func (c *Client) discover(ctx context.Context, search revocationSearch, known []*acdp.Revocation) ([]*acdp.Revocation, error) {
	capabilities, err := c.Capabilities(ctx, search.authority)
	if err != nil {
		return known, err
	}
	matches, unfinished := c.findRevocations(ctx, search, everyStatus(capabilities))
	isKnown := map[acdp.ID]bool{}
	for _, revocation := range known {
		isKnown[revocation.Record().ID()] = true
	}
	byLineage := map[acdp.LineageID][]acdp.Match{}
	for _, match := range matches {
		if !isKnown[match.ID] {
			byLineage[match.Lineage] = append(byLineage[match.Lineage], match)
		}
	}

	type folded struct {
		revocations []*acdp.Revocation
		err         error
	}
	known = slices.Clone(known)
	for lineage := range parallel.Map(maps.Values(byLineage), Parallelism, func(matches []acdp.Match) (f folded) {
		f.revocations, f.err = c.foldLineage(ctx, search, matches)
		return f
	}) {
		unfinished = cmp.Or(unfinished, lineage.err)
		for _, revocation := range lineage.revocations {
			if !isKnown[revocation.Record().ID()] {
				known = append(known, revocation)
			}
		}
	}
	return known, unfinished
}

// findRevocations looks under both types and every status, since a revocation
// counts whatever has become of it.
func (c *Client) findRevocations(ctx context.Context, search revocationSearch, statuses []acdp.Status) ([]acdp.Match, error) {
	var matches []acdp.Match
	for _, status := range statuses {
		for _, kind := range []string{acdp.TypeKeyRevocation, acdp.TypeInterimKeyRevocation} {
			query := Query{Type: kind, Agent: search.signer, Status: status}
			for match, err := range c.matches(ctx, search.authority, searchPath, query.values()) {
				if err != nil {
					return matches, err
				}
				if matches = append(matches, match); len(matches) > maxRevocations {
					return matches, fmt.Errorf("%s has signed more than %d revocations", search.signer, maxRevocations)
				}
			}
		}
	}
	return matches, nil
}

// foldLineage verifies every revocation in the lineage of the given matches.
func (c *Client) foldLineage(ctx context.Context, search revocationSearch, matches []acdp.Match) (revocations []*acdp.Revocation, unfinished error) {
	versions, unfinished := c.readLineage(ctx, search.authority, matches[0].Lineage)
	for _, match := range matches {
		if !slices.ContainsFunc(versions, func(version *acdp.Unverified) bool { return version.ID() == match.ID }) {
			unfinished = cmp.Or(unfinished, errors.New("the registry lists a revocation and does not serve it"))
		}
	}
	for _, version := range versions {
		if !version.IsRevocation() || version.Agent() != search.signer || version.ID().Authority() != search.authority {
			continue
		}
		revocation, err := c.verifier.VerifyRevocation(ctx, version)
		if acdp.OutcomeOf(err) == acdp.Undecided {
			// Before ACDP 0.5.0 a lineage has no receipts, which a retired key needs.
			if alone, fetchErr := (registries{c}).Envelope(ctx, version.ID()); fetchErr == nil && alone.ID() == version.ID() {
				revocation, err = c.verifier.VerifyRevocation(ctx, alone)
			}
		}
		switch outcome := acdp.OutcomeOf(err); {
		case outcome == acdp.Passed:
			revocations = append(revocations, revocation)
		case outcome == acdp.Undecided:
			unfinished = cmp.Or(unfinished, err)
		case acdp.CodeOf(err) == acdp.KeyResolutionFailed && c.config.Documents[search.signer] != nil:
			// A supplied document may be older than the key that revoked one of its own.
			unfinished = cmp.Or(unfinished, fmt.Errorf("the revocation %s is signed with a key that the supplied DID document lacks", version.ID()))
		default:
			c.config.Notify(fmt.Sprintf("ignored the revocation %s, which does not verify: %v", version.ID(), err))
		}
	}
	return revocations, unfinished
}
