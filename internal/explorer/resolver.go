package explorer

import (
	"context"
	"sync"
	"time"

	"github.com/kedge-acdp/kedge/did"
)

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
