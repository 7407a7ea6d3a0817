package did

import "context"

// Or returns a resolver that prefers these documents, and asks other for the rest.
func (d Documents) Or(other Resolver) Resolver { return fallback{d, other} }

type fallback struct {
	preferred Documents
	other     Resolver
}

func (f fallback) Resolve(ctx context.Context, did string) (*Document, error) {
	return f.resolverOf(did).Resolve(ctx, did)
}

func (f fallback) Refresh(ctx context.Context, did string) (*Document, error) {
	return f.resolverOf(did).Refresh(ctx, did)
}

func (f fallback) resolverOf(did string) Resolver {
	if f.preferred[did] != nil || f.other == nil {
		return f.preferred
	}
	return f.other
}
