package client

import (
	"context"
	"errors"
	"iter"
	"net/url"
	"slices"
	"strings"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/format/bulk"
	"github.com/kedge-acdp/kedge/internal/parallel"
	"github.com/kedge-acdp/kedge/trust"
)

// Impact yields all that rests on a record, an artifact or a key, as far as the reader
// may find it. An error comes last, and means that some records may be missing.
func (c *Client) Impact(ctx context.Context, origin trust.Origin) iter.Seq2[trust.Dependent, error] {
	return c.decider.Impact(ctx, origin, 0)
}

// findDerived lists the records that derive directly from any of the parents.
func (c *Client) findDerived(ctx context.Context, authority string, capabilities *acdp.Capabilities, parents []acdp.ID) iter.Seq2[trust.Listing, error] {
	return func(yield func(trust.Listing, error) bool) {
		for parents := range slices.Chunk(parents, bulk.MaxItems) {
			found := c.searchEachParent(ctx, authority, capabilities, parents)
			if capabilities.Get(bulk.DerivedCapability).Bool() {
				found = c.followBulkPages(ctx, authority, func(cursor string) (*bulkAnswer, error) { return c.readDerived(ctx, authority, parents, cursor) })
			}
			for listed, err := range found {
				if !yield(listed, err) || err != nil {
					return
				}
			}
		}
	}
}

func (c *Client) readDerived(ctx context.Context, authority string, parents []acdp.ID, cursor string) (*bulkAnswer, error) {
	body, err := bulk.Request{IDs: parents, Log: c.knownLog(authority)}.JSON()
	if err != nil {
		return nil, err
	}
	page, err := c.readBulk(ctx, call{authority: authority, path: "/bulk/derived?" + url.Values{"cursor": {cursor}}.Encode(), body: body}, trust.Changed)
	if err == nil && !areAll(page.Listed, authority) {
		return nil, listsOthers(authority)
	}
	return page, err
}

var errManyDerived = errors.New("too many records derive from one")

// searchEachParent is for a registry that takes one parent in a search.
func (c *Client) searchEachParent(ctx context.Context, authority string, capabilities *acdp.Capabilities, parents []acdp.ID) iter.Seq2[trust.Listing, error] {
	type children struct {
		ids []acdp.ID
		err error
	}
	search := func(parent acdp.ID) (found children) {
		for match, err := range c.matchesIn(ctx, authority, searchPath, everyStatus(capabilities), Query{DerivedFrom: parent}.values()) {
			if err == nil && len(found.ids) == trust.DefaultImpactLimit {
				err = errManyDerived
			}
			if found.err = err; err != nil {
				break
			}
			found.ids = append(found.ids, acdp.ID(strings.Clone(string(match.ID))))
		}
		return found
	}
	return func(yield func(trust.Listing, error) bool) {
		for found := range parallel.Window(slices.Values(parents), trust.Parallelism, func(acdp.ID) int { return 1 }, search) {
			for _, id := range found.ids {
				if !yield(trust.Listed(id), nil) {
					return
				}
			}
			if found.err != nil {
				yield(trust.Listing{}, found.err)
				return
			}
		}
	}
}
