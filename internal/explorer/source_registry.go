package explorer

import (
	"cmp"
	"context"
	"errors"
	"iter"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/registry"
	"github.com/kedge-acdp/kedge/trust"
)

const (
	callCost = 16 << 10
	// A search that stops short of its limit has done all the work that one may.
	shortPageCost = 2 << 20
)

var errOwnFailure = errors.New("the registry failed")

// A registrySource is the registry in this process, as an anonymous reader sees it.
type registrySource struct {
	*visit
	registry *registry.Registry
	verifier acdp.Verifier
	metered  *trust.Decider
}

func newRegistrySource(reg *registry.Registry, v *visit) *registrySource {
	s := &registrySource{visit: v, registry: reg, verifier: reg.Verifier()}
	s.verifier.Resolver = newPageResolver(s.verifier.Resolver, reg.DID())
	s.metered = trust.New(trust.Config{
		Source: meteredSource{reg.Source(registry.Anonymous), s.verifier.Resolver, s}, Default: reg.Authority(), Now: s.verifier.Now,
		KeyAttesters: s.verifier.KeyAttesters, // its own pages take a registry's word
	})
	return s
}

func (s *registrySource) decider() *trust.Decider { return s.metered }

func (s *registrySource) records(ids []acdp.ID) iter.Seq2[entry, error] {
	return func(yield func(entry, error) bool) {
		for _, id := range ids {
			if !yield(s.record(id)) {
				return
			}
		}
	}
}

func (s *registrySource) record(id acdp.ID) (found entry, err error) {
	err = s.read(func() (int, error) {
		envelope, err := s.registry.Get(s.ctx, registry.Anonymous, id)
		if err != nil {
			return 0, err
		}
		text := envelope.JSON()
		found.Status = envelope.Status
		found.Unverified, err = acdp.Parse(text)
		return len(text), err
	})
	return found, err
}

func (s *registrySource) search(_ string, query registry.Query) (found listing, err error) {
	page, err := s.registry.Search(s.ctx, registry.Anonymous, query)
	if err != nil {
		return found, s.noteFailure(err)
	}
	size := 0
	for _, match := range page.Matches {
		size += len(match.Body().Raw())
		found.Matches = append(found.Matches, entry{Unverified: match.Unverified, Status: match.Status})
	}
	if found.Next = page.Next; page.Next != "" && len(page.Matches) < query.Limit {
		size = max(size, shortPageCost)
	}
	s.charge(size)
	return found, nil
}

func (*registrySource) hasPrefixSearch() bool { return true }

func (s *registrySource) authenticate(e entry) (*acdp.Record, error) {
	return s.verifier.Authenticate(s.ctx, e.Unverified).Record()
}

func (s *registrySource) checkpoint() (checkpoint *acdp.Checkpoint, err error) {
	signed, err := s.registry.Checkpoint(s.ctx)
	if err == nil {
		checkpoint, err = s.verifier.VerifyCheckpoint(s.ctx, signed, s.registry.Authority())
	}
	return checkpoint, s.fail(err)
}

func (s *registrySource) changes(limit int) ([]*acdp.Change, error) {
	entries, err := s.registry.RecentChanges(s.ctx, registry.Anonymous, limit)
	return entries, s.fail(err)
}

// read makes one call to the registry, which returns how many bytes it got.
func (s *registrySource) read(call func() (size int, err error)) error {
	if err := s.spend(callCost); err != nil {
		return err
	}
	size, err := call()
	s.charge(size)
	return s.noteFailure(err)
}

// noteFailure keeps a failure of the registry itself off the page.
func (s *registrySource) noteFailure(err error) error {
	if acdp.CodeOf(err) != "" {
		return err
	}
	return s.fail(err)
}

func (s *registrySource) fail(err error) error {
	if err == nil {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.failure = cmp.Or(s.failure, err)
	return errOwnFailure
}

// A meteredSource is the registry as its decider reads it, within a visit's budget.
type meteredSource struct {
	trust.Source
	resolver did.Resolver
	own      *registrySource
}

func (m meteredSource) Resolve(ctx context.Context, id string) (*did.Document, error) {
	return m.resolver.Resolve(ctx, id)
}

func (m meteredSource) Refresh(ctx context.Context, id string) (*did.Document, error) {
	return m.resolver.Refresh(ctx, id)
}

func (m meteredSource) Envelope(_ context.Context, id acdp.ID) (*acdp.Unverified, error) {
	served, err := m.own.record(id)
	return served.Unverified, err
}

func (m meteredSource) Versions(ctx context.Context, authority string, lineage acdp.LineageID) (versions []*acdp.Unverified, err error) {
	err = m.own.read(func() (size int, err error) {
		versions, err = m.Source.Versions(ctx, authority, lineage)
		for _, version := range versions {
			size += len(version.Body().Raw())
		}
		return size, err
	})
	return versions, err
}

func (m meteredSource) InclusionProof(ctx context.Context, record *acdp.Record) (proof []byte, err error) {
	err = m.own.read(func() (int, error) {
		proof, err = m.Source.InclusionProof(ctx, record)
		return len(record.Body().Raw()), err
	})
	return proof, err
}

func (m meteredSource) Find(ctx context.Context, authority string, query trust.Query) iter.Seq2[trust.Listing, error] {
	return func(yield func(trust.Listing, error) bool) {
		if err := m.own.spend(callCost); err != nil {
			yield(trust.Listing{}, err)
			return
		}
		for listed, err := range m.Source.Find(ctx, authority, query) {
			if err = m.own.noteFailure(err); err == nil {
				err = m.own.spend(len(listed.Document.Body().Raw()))
			}
			if !yield(listed, err) || err != nil {
				return
			}
		}
	}
}
