package explorer

import (
	"context"
	"errors"
	"iter"
	"sync"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/trust"
)

// A meteredSource is the registry within a visit's budget.
type meteredSource struct {
	trust.Source
	resolver did.Resolver
	visit    *visit
}

func (m meteredSource) Resolve(ctx context.Context, id string) (*did.Document, error) {
	return m.resolver.Resolve(ctx, id)
}

func (m meteredSource) Refresh(ctx context.Context, id string) (*did.Document, error) {
	return m.resolver.Refresh(ctx, id)
}

func (m meteredSource) Envelope(_ context.Context, id acdp.ID) (*acdp.Unverified, error) {
	served, err := m.visit.get(id)
	return served.Unverified, err
}

func (m meteredSource) Versions(ctx context.Context, authority string, lineage acdp.LineageID) (versions []*acdp.Unverified, err error) {
	err = m.visit.read(func() (size int, err error) {
		versions, err = m.Source.Versions(ctx, authority, lineage)
		for _, version := range versions {
			size += len(version.Body().Raw())
		}
		return size, err
	})
	return versions, err
}

func (m meteredSource) InclusionProof(ctx context.Context, record *acdp.Record) (proof []byte, err error) {
	err = m.visit.read(func() (int, error) {
		proof, err = m.Source.InclusionProof(ctx, record)
		return len(record.Body().Raw()), err
	})
	return proof, err
}

func (m meteredSource) Find(ctx context.Context, authority string, query trust.Query) iter.Seq2[trust.Listing, error] {
	return func(yield func(trust.Listing, error) bool) {
		if err := m.visit.spend(callCost); err != nil {
			yield(trust.Listing{}, err)
			return
		}
		for listed, err := range m.Source.Find(ctx, authority, query) {
			if err = m.visit.noteFailure(err); err == nil {
				err = m.visit.spend(len(listed.Document.Body().Raw()))
			}
			if !yield(listed, err) || err != nil {
				return
			}
		}
	}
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
	answers  *sync.Map // of a DID to the function that resolves it once
}

func newPageResolver(resolver did.Resolver, own string) pageResolver {
	return pageResolver{resolver, own, time.Now().Add(pagePatience), new(sync.Map)}
}

func (r pageResolver) Resolve(ctx context.Context, id string) (*did.Document, error) {
	answer, _ := r.answers.LoadOrStore(id, sync.OnceValues(func() (*did.Document, error) { return r.ask(ctx, id, r.Resolver.Resolve) }))
	return answer.(func() (*did.Document, error))()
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
