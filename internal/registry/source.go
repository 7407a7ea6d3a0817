package registry

import (
	"cmp"
	"context"
	"iter"
	"slices"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/trust"
)

// Source returns the registry as one reader sees it, without HTTP. It knows no
// other registry.
func (r *Registry) Source(reader string) trust.Source { return source{r.verifier.Resolver, r, reader} }

type source struct {
	did.Resolver
	registry *Registry
	reader   string
}

func (s source) checkAuthority(authority string) error {
	if authority != s.registry.authority {
		return acdp.Errorf(acdp.CrossRegistryResolutionFailed, "this is the registry %s, which asks no other", s.registry.authority)
	}
	return nil
}

func (s source) Capabilities(_ context.Context, authority string) (*acdp.Capabilities, error) {
	return acdp.ParseCapabilities(s.registry.Capabilities(), authority)
}

func (s source) Envelope(ctx context.Context, id acdp.ID) (*acdp.Unverified, error) {
	return parsed(s.registry.Get(ctx, s.reader, id))
}

func (s source) Head(ctx context.Context, authority string, lineage acdp.LineageID) (*acdp.Unverified, error) {
	if err := s.checkAuthority(authority); err != nil {
		return nil, err
	}
	return parsed(s.registry.Current(ctx, s.reader, lineage))
}

func parsed(envelope *Envelope, err error) (*acdp.Unverified, error) {
	if err != nil {
		return nil, err
	}
	return parseStored(envelope.JSON())
}

// maxLineageBytes is as much of a lineage as the HTTP client reads.
const maxLineageBytes = 64 << 20

func (s source) Versions(ctx context.Context, authority string, lineage acdp.LineageID) (versions []*acdp.Unverified, err error) {
	if err := s.checkAuthority(authority); err != nil {
		return nil, err
	}
	size := 0
	err = s.registry.EachVersion(ctx, s.reader, lineage, func(envelope *Envelope) error {
		if size += len(envelope.Body); size > maxLineageBytes {
			return acdp.Errorf(acdp.CrossRegistryResolutionFailed, "the lineage has more than %d MiB", maxLineageBytes>>20)
		}
		version, err := parsed(envelope, nil)
		versions = append(versions, version)
		return err
	})
	if err != nil {
		return nil, err
	}
	return versions, nil
}

func (s source) Find(ctx context.Context, authority string, query trust.Query) iter.Seq2[trust.Listing, error] {
	if len(query.DerivedFrom) > 1 {
		return s.findForEachParent(ctx, authority, query)
	}
	return func(yield func(trust.Listing, error) bool) {
		for cursor := ""; ; {
			page, err := s.page(ctx, authority, query, cursor)
			if err != nil {
				yield(trust.Listing{}, err)
				return
			}
			for _, match := range page.Matches {
				listed := trust.Listing{Match: acdp.Match{ID: match.ID(), Lineage: match.Lineage(), Title: match.Title()}, Document: match.Unverified}
				if !yield(listed, nil) {
					return
				}
			}
			if cursor = page.Next; cursor == "" {
				return
			}
		}
	}
}

func (s source) findForEachParent(ctx context.Context, authority string, query trust.Query) iter.Seq2[trust.Listing, error] {
	return func(yield func(trust.Listing, error) bool) {
		one := query
		for one.DerivedFrom = range slices.Chunk(query.DerivedFrom, 1) {
			for listed, err := range s.Find(ctx, authority, one) {
				if !yield(listed, err) || err != nil {
					return
				}
			}
		}
	}
}

func (s source) page(ctx context.Context, authority string, q trust.Query, cursor string) (*Page, error) {
	if err := s.checkAuthority(authority); err != nil {
		return nil, err
	}
	if q.ContentHash != "" {
		return s.registry.Copies(ctx, s.reader, CopyQuery{ContentHash: q.ContentHash, Changed: q.Among != trust.All, Limit: maxMatches, Cursor: cursor})
	}
	return s.registry.Search(ctx, s.reader, Query{
		Agent: q.Signer, Type: q.Type, AnchorScheme: q.AnchorScheme, AnchorHash: q.AnchorHash, Status: AnyStatus, Limit: maxMatches, Cursor: cursor,
		DerivedFrom: cmp.Or(q.DerivedFrom...),
	})
}

func (s source) InclusionProof(ctx context.Context, record *acdp.Record) ([]byte, error) {
	return s.registry.ProveRecord(ctx, s.reader, record.ID(), CurrentSize)
}

// CheckHistory has nothing to compare with: a registry is no witness of its own log.
func (source) CheckHistory(context.Context, string, *acdp.Checkpoint) (string, error) { return "", nil }
