package explorer

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/registry"
)

// ownRegistry is the acdp.Registries of a visit. It answers from this process, and
// knows no other registry.
type ownRegistry struct{ *visit }

func (r ownRegistry) Capabilities(_ context.Context, authority string) (*acdp.Capabilities, error) {
	return acdp.ParseCapabilities(r.registry.Capabilities(), authority)
}

func (r ownRegistry) Envelope(_ context.Context, id acdp.ID) (*acdp.Unverified, error) {
	served, err := r.get(id)
	return served.Unverified, err
}

func (r ownRegistry) InclusionProof(ctx context.Context, record *acdp.Record) (proof []byte, err error) {
	err = r.read(func() (int, error) {
		proof, err = r.registry.ProveRecord(ctx, registry.Anonymous, record.ID(), registry.CurrentSize)
		return len(record.Body().Raw()), err
	})
	return proof, err
}

func (r ownRegistry) Revocations(_ context.Context, _, producer string) (revocations []*acdp.Revocation, unfinished error) {
	signers := []string{r.registry.DID()}
	if did.IsWeb(producer) && producer != signers[0] {
		signers = append(signers, producer)
	}
	for _, signer := range signers {
		found, known := r.revocations[signer]
		if !known {
			found = r.findRevocations(signer)
			r.revocations[signer] = found
		}
		unfinished = cmp.Or(unfinished, found.unfinished)
		for _, candidate := range found.byController[producer] {
			revocation, err := r.verifyRevocation(candidate)
			switch acdp.OutcomeOf(err) {
			case acdp.Passed:
				revocations = append(revocations, revocation)
			case acdp.Undecided:
				unfinished = cmp.Or(unfinished, errors.New(explain(err)))
			}
		}
	}
	return revocations, unfinished
}

// foundRevocations are those that one DID has signed. Each is verified only once a
// page shows a record by the producer whose key it names.
type foundRevocations struct {
	byController map[string][]*candidate
	unfinished   error
}

type candidate struct {
	id         acdp.ID
	revocation *acdp.Revocation
	err        error
}

const revocationsPerRead = 50

// findRevocations looks under every status: nothing undoes a revocation.
func (v *visit) findRevocations(signer string) foundRevocations {
	found := foundRevocations{byController: map[string][]*candidate{}}
	query := registry.Query{Type: acdp.TypeKeyRevocation, Agent: signer, Status: registry.AnyStatus, Limit: revocationsPerRead}
	seen := map[string]bool{}
	for {
		page, err := v.search(query)
		for _, match := range page.Matches {
			if seen[match.ContentHash()] {
				continue // anyone can publish copies
			}
			seen[match.ContentHash()] = true
			controller := cmp.Or(match.Metadata().Get("revoked_key_controller").Text(), signer)
			found.byController[controller] = append(found.byController[controller], &candidate{id: match.ID()})
		}
		if query.Cursor, found.unfinished = page.Next, err; query.Cursor == "" {
			return found
		}
	}
}

func (v *visit) verifyRevocation(c *candidate) (*acdp.Revocation, error) {
	if c.revocation == nil && c.err == nil {
		// A search gives no receipt, which a retired key needs.
		var served entry
		if served, c.err = v.get(c.id); c.err == nil {
			c.revocation, c.err = v.verifier.VerifyRevocation(v.ctx, served.Unverified)
		}
	}
	return c.revocation, c.err
}

// explain words an error for a stranger. The cause of a protocol error may quote
// anything, the registry's own network included.
func explain(err error) string {
	if coded, ok := errors.AsType[*acdp.Error](err); ok {
		return coded.Message
	}
	return err.Error()
}

// A page waits this long for one did:web host, and for all of them together.
const (
	hostPatience = 3 * time.Second
	pagePatience = 9 * time.Second
)

// A pageResolver asks for each DID document once, and does not wait long.
type pageResolver struct {
	did.Resolver
	own      string
	deadline time.Time
	answers  map[string]resolved
}

type resolved struct {
	document *did.Document
	err      error
}

func newPageResolver(resolver did.Resolver, own string) pageResolver {
	return pageResolver{resolver, own, time.Now().Add(pagePatience), map[string]resolved{}}
}

func (r pageResolver) Resolve(ctx context.Context, id string) (*did.Document, error) {
	answer, known := r.answers[id]
	if !known {
		answer.document, answer.err = r.ask(ctx, id, r.Resolver.Resolve)
		r.answers[id] = answer
	}
	return answer.document, answer.err
}

func (r pageResolver) Refresh(ctx context.Context, id string) (*did.Document, error) {
	return r.ask(ctx, id, r.Resolver.Refresh)
}

func (r pageResolver) ask(ctx context.Context, id string, fetch func(context.Context, string) (*did.Document, error)) (*did.Document, error) {
	if id == r.own {
		return fetch(ctx, id) // from the store
	}
	ctx, cancel := context.WithTimeout(ctx, min(hostPatience, time.Until(r.deadline)))
	defer cancel()
	return fetch(ctx, id)
}
