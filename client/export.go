package client

import (
	"cmp"
	"context"
	"io"
	"iter"
	"strconv"

	"github.com/kedge-acdp/kedge/internal/format/export"
	"github.com/kedge-acdp/kedge/trust"
)

// ExportOptions are the choices in an export.
type ExportOptions struct {
	// Sources adds what a strict policy needs: the records that the exported ones derive
	// from, at any depth and any registry, though they do not fit the query.
	Sources bool
	// Visit, if set, gets the verdicts on each record as it is written.
	Visit func(trust.Result)
}

// Export writes the configured registry's records that fit a query, with all the
// evidence that verifying them takes. A query without a Status selects every status.
// OpenExport reads the file. After an error the file has no end, and is refused.
//
// A record whose evidence is out of reach is no error: it is undecided, now and in the file.
func (c *Client) Export(ctx context.Context, out io.Writer, query Query, options ExportOptions) error {
	ctx, cancel := context.WithCancel(operation(ctx))
	defer cancel()
	if _, err := c.Capabilities(ctx, c.home); err != nil {
		return err
	}
	if err := c.checkPrefix(ctx, c.home, query); err != nil {
		return err
	}
	if err := c.logInToList(ctx, c.home); err != nil {
		return err
	}
	loggedIn := c.logInToSeeAll(ctx, c.home) == nil
	file, err := export.NewWriter(out, export.Header{Registry: c.home, Filters: query.filters(), LoggedIn: loggedIn, Started: c.config.Now()})
	if err != nil {
		return err
	}
	defer file.Close()

	// The evidence is whatever a Decider asks for, so no rule needs a second home here.
	r := newRecorder(c, file)
	decider := trust.New(trust.Config{Source: r, Registries: []string{c.home}, KeyAttesters: c.config.KeyAttesters, Memory: r, Notify: c.config.Notify, Now: c.config.Now})
	var searchErr error // set when the listings have ended
	listings := c.listForExport(ctx, query, &searchErr)
	itself := func(listed trust.Listing) trust.Listing { return listed }
	fetcher := trust.New(trust.Config{Source: c.source, Now: c.config.Now}) // not through r, or each record would be written twice
	for result := range trust.Each(ctx, fetcher, listings, itself, func(_, listed trust.Listing) trust.Result {
		r.addListing(export.Record, listed)
		report := decider.VerifyListed(ctx, listed)
		decider.CheckSources(ctx, trust.Policy{Strict: options.Sources}, report)
		return trust.Result{ID: listed.ID, Report: report}
	}) {
		if err := cmp.Or(file.Err(), ctx.Err()); err != nil {
			return err
		}
		if options.Visit != nil {
			options.Visit(result)
		}
	}
	if err := cmp.Or(searchErr, ctx.Err()); err != nil {
		return err
	}
	return file.Finish(c.config.Now())
}

// filters returns what a query leaves records out by.
func (q Query) filters() map[string]string {
	filters := map[string]string{}
	for name, values := range q.values() {
		filters[name] = values[0]
	}
	if delete(filters, "limit"); q.Limit > 0 {
		filters["limit"] = strconv.Itoa(q.Limit)
	}
	if q.Status == anyStatus {
		delete(filters, "status")
	}
	return filters
}

// listForExport yields a query's matches. At its end it sets why there may be more.
func (c *Client) listForExport(ctx context.Context, query Query, searchErr *error) iter.Seq[trust.Listing] {
	query.Status = cmp.Or(query.Status, anyStatus)
	return func(yield func(trust.Listing) bool) {
		count := 0
		for listed, err := range c.listInBulk(ctx, c.home, searchPath, query.values(), query.Limit) {
			if count, *searchErr = count+1, err; err != nil || !yield(listed) || count == query.Limit {
				return
			}
		}
	}
}
