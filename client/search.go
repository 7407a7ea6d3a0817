package client

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/format/bulk"
	"github.com/kedge-acdp/kedge/trust"
)

const (
	searchPath             = "/contexts/search"
	anyStatus  acdp.Status = "any"
	pageSize               = 100
	// maxIdlePages ends a search that a registry keeps going with nothing new.
	maxIdlePages = 1000
)

// A Query selects records (RFC-ACDP-0005). A record must fit all that is set.
type Query struct {
	Words       string // each in the title, summary, description, tags, type, domain or agent
	Prefix      bool   // each of Words need only start a word, at a registry that offers PrefixSearch
	Type        string
	Domain      string
	Tags        []string
	Agent       string
	SchemaURI   string
	DerivedFrom acdp.ID
	Status      acdp.Status // by default acdp.Active; "any" is all of them

	CreatedAfter, CreatedBefore         time.Time
	ExpiresAfter, ExpiresBefore         time.Time
	PeriodStartsAfter, PeriodEndsBefore time.Time

	// Limit is the most results wanted, or 0 for all.
	Limit int
}

func (q Query) values() url.Values {
	values := url.Values{"limit": {strconv.Itoa(min(cmp.Or(q.Limit, pageSize), pageSize))}}
	for name, value := range map[string]string{
		"q": q.Words, "type": q.Type, "domain": q.Domain, "tags": strings.Join(q.Tags, ","), "agent_id": q.Agent,
		"schema_uri": q.SchemaURI, "derived_from": string(q.DerivedFrom), "status": string(q.Status),
	} {
		if value != "" {
			values.Set(name, value)
		}
	}
	if q.Prefix {
		values.Set("kedge_prefix", "true")
	}
	for name, t := range map[string]time.Time{
		"created_after": q.CreatedAfter, "created_before": q.CreatedBefore,
		"expires_after": q.ExpiresAfter, "expires_before": q.ExpiresBefore,
		"data_period_start_after": q.PeriodStartsAfter, "data_period_end_before": q.PeriodEndsBefore,
	} {
		if !t.IsZero() {
			values.Set(name, acdp.FormatTime(t))
		}
	}
	return values
}

// hasAnchorLookup reports whether a registry has Kedge's extensions to search.
func hasAnchorLookup(capabilities *acdp.Capabilities) bool {
	return capabilities.Get("kedge_anchor_lookup").Bool()
}

// everyStatus returns the filters that together cover all records of a registry.
func everyStatus(capabilities *acdp.Capabilities) []acdp.Status {
	if hasAnchorLookup(capabilities) {
		return []acdp.Status{anyStatus}
	}
	// In the order in which a record moves, so that one that moves is still found.
	return []acdp.Status{acdp.Active, acdp.Expired, acdp.Superseded, acdp.Retracted}
}

// fits checks the filters that mean the same on every registry. Words do not.
func (q Query) fits(record *acdp.Record) bool {
	is := func(want, got string) bool { return want == "" || want == got }
	inOrder := func(earlier, later time.Time) bool {
		return earlier.IsZero() || later.IsZero() || !earlier.After(later)
	}
	tags, period := record.Tags(), record.DataPeriod()
	return is(q.Type, record.Type()) && is(q.Domain, record.Domain()) && is(q.Agent, record.Agent()) && is(q.SchemaURI, record.SchemaURI()) &&
		!slices.ContainsFunc(q.Tags, func(tag string) bool { return !slices.Contains(tags, tag) }) &&
		(q.DerivedFrom == "" || slices.Contains(record.DerivedFrom(), q.DerivedFrom)) &&
		inOrder(q.CreatedAfter.Truncate(time.Millisecond), record.CreatedAt()) && inOrder(record.CreatedAt(), q.CreatedBefore) &&
		inOrder(q.ExpiresAfter.Truncate(time.Millisecond), record.ExpiresAt()) && inOrder(record.ExpiresAt(), q.ExpiresBefore) &&
		inOrder(q.PeriodStartsAfter.Truncate(time.Millisecond), period.Start) && inOrder(period.End, q.PeriodEndsBefore)
}

// Search asks the configured registry, follows its pages, and fetches and verifies
// each match: a registry's own summaries are not signed. An error ends the
// sequence, and means that it is incomplete.
func (c *Client) Search(ctx context.Context, query Query) iter.Seq2[trust.Result, error] {
	return func(yield func(trust.Result, error) bool) {
		ctx, cancel := context.WithCancel(operation(ctx))
		defer cancel()
		if err := c.checkPrefix(ctx, c.home, query); err != nil {
			yield(trust.Result{}, err)
			return
		}
		loginErr := c.logInToList(ctx, c.home)
		var searchErr error // set when the listings have ended
		listed := func(yield func(trust.Listing) bool) {
			count := 0
			for listed, err := range c.listInBulk(ctx, c.home, searchPath, query.values(), query.Limit) {
				if count, searchErr = count+1, err; err != nil || !yield(listed) || count == query.Limit {
					return
				}
			}
		}
		for result := range c.decider.Results(ctx, listed) {
			if record := result.Authentic(); record != nil && !query.fits(record) {
				result.Add(trust.StageRetrieval, acdp.Errorf(acdp.SchemaViolation, "the registry listed a record that does not fit the search"), "")
			}
			if !yield(result, nil) {
				return
			}
		}
		if err := cmp.Or(searchErr, loginErr); err != nil {
			yield(trust.Result{}, err)
		}
	}
}

// listInBulk is matches with the records' envelopes, where a registry serves those.
// The caller wants about limit records, or with 0 all.
func (c *Client) listInBulk(ctx context.Context, authority, path string, values url.Values, limit int) iter.Seq2[trust.Listing, error] {
	return func(yield func(trust.Listing, error) bool) {
		capabilities, _ := c.Capabilities(ctx, authority)
		if values.Get("status") == string(anyStatus) && !hasAnchorLookup(capabilities) {
			listings(c.matchesIn(ctx, authority, path, everyStatus(capabilities), values))(yield)
			return
		}
		if hasBulkReads(capabilities) {
			inBulk, isOffered := maps.Clone(values), true
			inBulk.Set("limit", strconv.Itoa(min(cmp.Or(limit, bulk.MaxItems), bulk.MaxItems)))
			for listed, err := range c.bulkPages(ctx, authority, path, inBulk) {
				if isOffered = !errors.Is(err, errNoBulk); isOffered && !yield(listed, err) {
					return
				}
			}
			if isOffered {
				return
			}
		}
		listings(c.matches(ctx, authority, path, values))(yield)
	}
}

// matchesIn is matches for each of several statuses in turn.
func (c *Client) matchesIn(ctx context.Context, authority, path string, statuses []acdp.Status, filters ...url.Values) iter.Seq2[acdp.Match, error] {
	return func(yield func(acdp.Match, error) bool) {
		for _, status := range statuses {
			values := url.Values{}
			for _, filter := range filters {
				maps.Copy(values, filter)
			}
			values.Set("status", string(status))
			for match, err := range c.matches(ctx, authority, path, values) {
				if !yield(match, err) || err != nil {
					return
				}
			}
		}
	}
}

// matches follows the pages of a search or a look-up to their end.
func (c *Client) matches(ctx context.Context, authority, path string, values url.Values) iter.Seq2[acdp.Match, error] {
	return func(yield func(acdp.Match, error) bool) {
		var previous []acdp.Match
		for idle := 0; idle < maxIdlePages; idle++ {
			page, err := c.readPage(ctx, authority, path+"?"+values.Encode())
			if err != nil {
				yield(acdp.Match{}, err)
				return
			}
			for _, match := range page.Matches {
				if slices.Contains(previous, match) {
					continue
				}
				if idle = 0; !yield(match, nil) {
					return
				}
			}
			if !page.HasNext {
				return
			}
			previous = page.Matches
			values.Set("cursor", page.Next)
		}
		yield(acdp.Match{}, errEndlessPages)
	}
}

func (c *Client) readPage(ctx context.Context, authority, target string) (*acdp.Page, error) {
	if _, err := c.Capabilities(ctx, authority); err != nil {
		return nil, err
	}
	text, err := c.read(ctx, authority, target, smallAnswer)
	if err != nil {
		return nil, err
	}
	page, err := acdp.ParsePage(text)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(page.Matches, func(match acdp.Match) bool { return match.ID.Authority() != authority }) {
		return nil, listsOthers(authority)
	}
	return page, nil
}

var errEndlessPages = errors.New("the registry's pages do not end")

func listsOthers(authority string) error {
	return acdp.Errorf(acdp.SchemaViolation, "the registry %s lists records of another registry", authority)
}
