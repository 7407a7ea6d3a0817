package client

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/kedge-acdp/kedge/acdp"
)

// PrefixSearch is the capability of a registry that takes Query.Prefix.
const PrefixSearch = "kedge_prefix_search"

// A PageQuery asks for one page of a search. Its Limit is the size of the page, and
// its Status may be "any" at every registry.
type PageQuery struct {
	Query
	// AnchorHash needs Kedge's look-up by anchor, and AnchorScheme narrows it.
	AnchorHash, AnchorScheme string
	// Cursor is the Next of the page before.
	Cursor string
}

// List returns the ids on one page of a search at a registry, and the cursor of the
// next page, or "" at the end. They are the registry's claim: see VerifyAll. It is
// for a program that shows pages; others use Search.
func (c *Client) List(ctx context.Context, authority string, query PageQuery) (ids []acdp.ID, next string, err error) {
	if err := c.logInToList(ctx, authority); err != nil {
		return nil, "", err
	}
	path, statuses, err := c.planList(ctx, authority, query)
	if err != nil {
		return nil, "", err
	}
	// The cursor is the place among the statuses, and the registry's own within that.
	digits, cursor, _ := strings.Cut(query.Cursor, ".")
	place, err := strconv.Atoi("0" + digits)
	if err != nil {
		return nil, "", errForeignCursor
	}
	for ; place < len(statuses); place, cursor = place+1, "" {
		values := query.values()
		for name, value := range map[string]string{"status": string(statuses[place]), "scheme": query.AnchorScheme, "cursor": cursor} {
			if value != "" {
				values.Set(name, value)
			}
		}
		page, err := c.readPage(ctx, authority, path+"?"+values.Encode())
		if err != nil {
			return nil, "", err
		}
		for _, match := range page.Matches {
			ids = append(ids, match.ID)
		}
		if page.HasNext {
			return ids, fmt.Sprintf("%d.%s", place, page.Next), nil
		}
	}
	return ids, "", nil
}

var errForeignCursor = acdp.Errorf(acdp.InvalidCursor, "the cursor is not one of this search")

func (c *Client) planList(ctx context.Context, authority string, query PageQuery) (path string, statuses []acdp.Status, err error) {
	capabilities, err := c.Capabilities(ctx, authority)
	if err != nil {
		return "", nil, err
	}
	if statuses = []acdp.Status{query.Status}; query.Status == anyStatus {
		statuses = everyStatus(capabilities)
	}
	switch {
	case query.AnchorHash == "":
		path = searchPath
	case hasAnchorLookup(capabilities):
		path = "/anchors/" + segment(query.AnchorHash)
	default:
		return "", nil, fmt.Errorf("the registry %s %w", authority, ErrNoLookup)
	}
	return path, statuses, c.checkPrefix(ctx, authority, query.Query)
}

// checkPrefix refuses what a registry would take for a search by whole words.
func (c *Client) checkPrefix(ctx context.Context, authority string, query Query) error {
	if !query.Prefix {
		return nil
	}
	return c.requireOffer(ctx, authority, PrefixSearch)
}

// ListVersions returns the ids of a lineage's versions, newest first. They are the
// registry's claim, as with List.
func (c *Client) ListVersions(ctx context.Context, authority string, lineage acdp.LineageID) (ids []acdp.ID, err error) {
	if err := c.logInToList(ctx, authority); err != nil {
		return nil, err
	}
	versions, err := c.source.Versions(ctx, authority, lineage)
	for _, version := range slices.Backward(versions) {
		id, err := acdp.ParseID(string(version.ID()))
		if err != nil || id.Authority() != authority {
			return nil, listsOthers(authority)
		}
		ids = append(ids, id)
	}
	return ids, err
}

// maxFeedPages bounds the way to the end of a feed, which only runs forwards.
const maxFeedPages = 200

// ListChanges returns the last entries of a registry's feed, newest first. They are the
// registry's claim: see trust.Decider.VerifyChanges. It fails on a very long feed.
func (c *Client) ListChanges(ctx context.Context, authority string, limit int) (last []*acdp.Change, err error) {
	var query acdp.ChangeQuery
	for range maxFeedPages {
		page, err := c.ownChanges(ctx, authority, query)
		if err != nil {
			return nil, err
		}
		last = append(last, page.Changes...)
		if last, query.Since = last[max(len(last)-limit, 0):], page.Next; !page.HasMore {
			slices.Reverse(last)
			return last, nil
		}
	}
	return nil, fmt.Errorf("the feed of the registry %s has more than %d pages", authority, maxFeedPages)
}
