package explorer

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/internal/registry"
	"github.com/kedge-acdp/kedge/trust"
)

// remoteCallCost allows a page about 250 searches and fetches over the network.
const remoteCallCost = readBudget / 250

// A clientSource reads any registry as its user, and verifies every record.
type clientSource struct {
	*visit
	client *client.Client
	fresh  *trust.Decider
}

func (s clientSource) decider() *trust.Decider { return s.fresh }

func (s clientSource) records(ids []acdp.ID) iter.Seq2[entry, error] {
	type fetched struct {
		entry
		err error
	}
	verify := func(id acdp.ID, listed trust.Listing) fetched {
		switch {
		case listed.Document == nil:
			return fetched{err: listed.Err}
		case listed.Document.ID() != id:
			return fetched{err: acdp.Errorf(acdp.SchemaViolation, "the registry answered with another record")}
		}
		return fetched{entry: entry{listed.Document, listed.Document.Status(), s.fresh.VerifyListed(s.ctx, listed)}}
	}
	return func(yield func(entry, error) bool) {
		for f := range trust.Each(s.ctx, s.fresh, slices.Values(ids), trust.Listed, verify) {
			if f.err == nil {
				s.charge(len(f.Body().Raw()))
			}
			if !yield(f.entry, f.err) {
				return
			}
		}
	}
}

func (s clientSource) search(authority string, q registry.Query) (found listing, err error) {
	var ids []acdp.ID
	if q.Lineage != "" {
		ids, found.Next, err = s.versions(authority, q)
	} else {
		ids, found.Next, err = s.client.List(s.ctx, authority, pageQuery(q))
	}
	if err != nil {
		return listing{}, err
	}
	for match, err := range s.records(ids) {
		if err != nil {
			return listing{}, err
		}
		if fits(match, q) {
			found.Matches = append(found.Matches, match)
		}
	}
	return found, nil
}

// versions pages through a lineage, which no registry offers as a filter. The cursor
// is the first version of a page.
func (s clientSource) versions(authority string, q registry.Query) (ids []acdp.ID, next string, err error) {
	if q.Words != "" || len(q.Tags) > 0 || cmp.Or(q.CreatedAfter, q.CreatedBefore) != nil {
		return nil, "", unusable("a lineage cannot be narrowed by words, tags or days here")
	}
	ids, err = s.client.ListVersions(s.ctx, authority, q.Lineage)
	ids = ids[max(slices.Index(ids, acdp.ID(q.Cursor)), 0):]
	if len(ids) > q.Limit {
		return ids[:q.Limit], string(ids[q.Limit]), err
	}
	return ids, "", err
}

func pageQuery(q registry.Query) client.PageQuery {
	bound := func(t *time.Time) time.Time { return *cmp.Or(t, new(time.Time)) }
	return client.PageQuery{
		Query: client.Query{
			Words: q.Words, Prefix: q.Prefix, Type: q.Type, Domain: q.Domain, Tags: q.Tags, Agent: q.Agent, DerivedFrom: q.DerivedFrom,
			Status: q.Status, CreatedAfter: bound(q.CreatedAfter), CreatedBefore: bound(q.CreatedBefore), Limit: q.Limit,
		},
		AnchorHash: q.AnchorHash, AnchorScheme: q.AnchorScheme, Cursor: q.Cursor,
	}
}

// fits keeps a registry from passing a stranger off as a record's child or version.
func fits(e entry, q registry.Query) bool {
	is := func(want, got string) bool { return want == "" || want == got }
	isAsked := func(a acdp.Anchor) bool { return a.Hash == q.AnchorHash && is(q.AnchorScheme, a.Scheme) }
	return is(q.Type, e.Type()) && is(q.Agent, e.Agent()) && is(q.Domain, e.Domain()) && is(string(q.Lineage), string(e.Lineage())) &&
		(q.Status == registry.AnyStatus || e.Status == cmp.Or(q.Status, acdp.Active)) &&
		(q.DerivedFrom == "" || slices.Contains(e.DerivedFrom(), q.DerivedFrom)) &&
		(q.AnchorHash == "" || slices.ContainsFunc(e.Anchors(), isAsked))
}

func (s clientSource) hasPrefixSearch() bool {
	capabilities, err := s.client.Capabilities(s.ctx, s.site.authority)
	return err == nil && capabilities.Get(client.PrefixSearch).Bool()
}

func (s clientSource) authenticate(e entry) (*acdp.Record, error) {
	if record := e.report.Authentic(); record != nil {
		return record, nil
	}
	return nil, e.report.Err()
}

func (s clientSource) checkpoint() (*acdp.Checkpoint, error) {
	return s.client.Checkpoint(s.ctx, s.site.authority)
}

func (s clientSource) changes(limit int) ([]*acdp.Change, error) {
	return s.client.ListChanges(s.ctx, s.site.authority, limit)
}
