package client

import (
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/safehttp"
	"github.com/kedge-acdp/kedge/trust"
)

const (
	changesAnswer  = 1 << 20
	changesPerPage = 100
)

// ErrNoFeed marks a registry that has no feed of changes.
var ErrNoFeed = errors.New("has no feed of changes")

// A ChangePage is one page of a registry's feed. Only HasMore says whether it is the last.
type ChangePage struct {
	Changes []trust.Change
	// Next is the acdp.ChangeQuery.Since of the page after it.
	Next    string
	HasMore bool
}

// Changes fetches and verifies one page of the feed of the registry at authority. To
// follow a feed, use Watch.
func (c *Client) Changes(ctx context.Context, authority string, query acdp.ChangeQuery) (*ChangePage, error) {
	page, err := c.ownChanges(ctx, authority, query)
	if err != nil {
		return nil, err
	}
	return &ChangePage{slices.Collect(c.decider.VerifyChanges(ctx, authority, page.Changes)), page.Next, page.HasMore}, nil
}

// ownChanges never reads as a stranger if the client has an identity: the cursor would
// move past the entries that a stranger is not shown.
func (c *Client) ownChanges(ctx context.Context, authority string, query acdp.ChangeQuery) (*acdp.ChangePage, error) {
	if err := c.logInToList(ctx, authority); err != nil {
		return nil, err
	}
	return c.readChanges(ctx, authority, query, func(ctx context.Context, request call) (_ response, err error) {
		if request.token == "" && c.config.Login != nil { // it may just have expired
			if request.token, err = c.token(ctx, authority); err != nil && c.canLogIn(ctx, authority) {
				return response{}, acdp.WithOutcome(acdp.Undecided, fmt.Errorf("%w: %w", trust.ErrLoginFailed, err))
			}
		}
		return c.send(ctx, request)
	})
}

// canLogIn goes by what a registry advertises, since a proxy may answer 404 in its place.
func (c *Client) canLogIn(ctx context.Context, authority string) bool {
	capabilities, _ := c.Capabilities(ctx, authority)
	_, err := c.config.Login()
	return !errors.Is(err, ErrAnonymous) && capabilities.Get("read_authentication_methods").Len() > 0
}

var _ trust.FeedSource = source{}

func (s source) PublicChanges(ctx context.Context, authority string, query acdp.ChangeQuery) (*acdp.ChangePage, error) {
	return s.readChanges(ctx, authority, query, s.send)
}

func (c *Client) readChanges(ctx context.Context, authority string, query acdp.ChangeQuery, send func(context.Context, call) (response, error)) (*acdp.ChangePage, error) {
	capabilities, err := c.Capabilities(ctx, authority)
	switch {
	case err != nil:
		return nil, err
	case !capabilities.Has(acdp.ProfileChanges):
		return nil, fmt.Errorf("the registry %s %w", authority, ErrNoFeed)
	case !takesBuckets(capabilities, query.ChangeFilter):
		return nil, fmt.Errorf("the registry %s takes no bucket of that length", authority)
	}
	for query.Limit = cmp.Or(query.Limit, changesPerPage); ; query.Limit /= 2 {
		answer, err := c.asReader(ctx, call{authority: authority, path: "/changes?" + query.Encode(), limit: changesAnswer, acceptsGzip: true}, send)
		if err == nil {
			return acdp.ParseChanges(answer.body)
		}
		if !errors.Is(err, safehttp.ErrTooLarge) || query.Limit <= 1 {
			return nil, err
		}
	}
}

func limitOf(capabilities *acdp.Capabilities, name string) int {
	limit, _ := capabilities.Get("limits").Get(name).Int()
	return int(limit)
}

func takesBuckets(capabilities *acdp.Capabilities, filter acdp.ChangeFilter) bool {
	return !slices.ContainsFunc(slices.Concat(filter.LineageBuckets, filter.AgentBuckets), func(bucket string) bool {
		return len(bucket) > limitOf(capabilities, "max_change_bucket_length")
	})
}

// readAnswer reads a body, whose limit holds for what it unpacks to.
func (r call) readAnswer(answer *http.Response) ([]byte, error) {
	if r.acceptsGzip && answer.Header.Get("Content-Encoding") == "gzip" {
		defer answer.Body.Close()
		unpacked, err := gzip.NewReader(io.LimitReader(answer.Body, 2*r.limit))
		if err != nil {
			return nil, err
		}
		answer = &http.Response{Body: unpacked, ContentLength: -1}
	}
	return safehttp.ReadBody(answer, r.limit)
}
