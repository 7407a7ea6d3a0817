package explorer

import (
	"cmp"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/registry"
)

const (
	recordsPerPage = 20
	// maxSearchRounds is how many of the registry's pages may go into one, where they are short.
	maxSearchRounds = 4
	// maxPagesBack bounds the cursors in an address. A cursor leads only onward.
	maxPagesBack = 20

	anyStatus = registry.AnyStatus
)

// filters are the parameters of a search besides its words and its place.
var filters = []string{"type", "status", "signer", "tag", "domain", "from", "to", "lineage", "derived_from", "anchor"}

// A search is a form, and one page of what it finds.
type search struct {
	Form                 url.Values
	IsSearch, IsFiltered bool
	Problem              string
	Records              []*card
	WholeWords           bool // the start of a word was not enough
	// These are paths, or "" where there is no such page.
	Older, Newer, Newest, ByPrefix string

	path  string
	fixed registry.Query // what the page itself asks
}

func newSearch(path string, form url.Values) *search {
	s := &search{Form: form, path: path}
	s.IsFiltered = slices.ContainsFunc(filters, func(name string) bool { return form.Get(name) != "" })
	s.IsSearch = s.IsFiltered || form.Get("q") != ""
	return s
}

// With returns the first page of the search with some parameters changed. An empty
// value takes one away.
func (s *search) With(namesAndValues ...string) string {
	return withParameters(s.path, s.Form, append([]string{"cursor", "", "back", ""}, namesAndValues...)...)
}

func withParameters(path string, form url.Values, namesAndValues ...string) string {
	form = maps.Clone(form)
	for pair := range slices.Chunk(namesAndValues, 2) {
		form.Set(pair[0], pair[1])
	}
	maps.DeleteFunc(form, func(_ string, values []string) bool { return values[0] == "" })
	return strings.TrimSuffix(path+"?"+form.Encode(), "?")
}

// list fills a search in, and returns the status of its page.
func (v *visit) list(s *search) int {
	query, err := s.query()
	var found listing
	if err == nil {
		found, err = v.find(s, query)
	}
	s.Records = v.cardsOf(found.Matches)
	for _, c := range s.Records {
		c.SignerPath = s.With("signer", c.Signer, "lineage", "")
	}
	s.link(found.Next)
	switch code := acdp.CodeOf(err); {
	case err == nil:
		return http.StatusOK
	case code == acdp.InvalidCursor || code == acdp.CursorExpired:
		s.Problem, s.Newer = "this page of results has expired, so start again from the newest", ""
	case code == acdp.SchemaViolation:
		s.Problem = explain(err)
	default:
		s.Problem = explain(err)
		return http.StatusBadGateway
	}
	return http.StatusBadRequest
}

// find matches the starts of words, which takes a scan. Where that does not get far
// enough, the index of whole words may have more, since it covers all records at once.
func (v *visit) find(s *search, query registry.Query) (listing, error) {
	match := s.Form.Get("match")
	canScan := query.Words != "" && v.source.hasPrefixSearch()
	query.Prefix = canScan && match != "words"
	found, err := v.fill(query)
	if query.Prefix && match == "" && query.Cursor == "" && found.Next != "" && len(found.Matches) < query.Limit {
		query.Prefix = false
		if whole, _ := v.fill(query); len(whole.Matches) > len(found.Matches) {
			found = whole
			s.Form.Set("match", "words")
		} else {
			query.Prefix = true
		}
	}
	if s.WholeWords = query.Words != "" && !query.Prefix; s.WholeWords && canScan {
		s.ByPrefix = s.With("match", "starts")
	}
	return found, err
}

func (v *visit) fill(query registry.Query) (all listing, err error) {
	for range maxSearchRounds {
		found, err := v.search(query)
		if err != nil {
			return all, err
		}
		all.Matches, all.Next = append(all.Matches, found.Matches...), found.Next
		if query.Cursor, query.Limit = found.Next, query.Limit-len(found.Matches); found.Next == "" || query.Limit <= 0 {
			break
		}
	}
	return all, nil
}

// link keeps the cursors of the pages before in the parameter back, where "-" is the first page.
func (s *search) link(next string) {
	back, cursor := strings.Fields(s.Form.Get("back")), s.Form.Get("cursor")
	if cursor != "" {
		s.Newest = s.With()
	}
	if last := len(back) - 1; last >= 0 && back[last] == "-" {
		s.Newer = s.With()
	} else if last >= 0 {
		s.Newer = s.With("cursor", back[last], "back", strings.Join(back[:last], " "))
	}
	if back = append(back, cmp.Or(cursor, "-")); next != "" {
		s.Older = s.With("cursor", next, "back", strings.Join(back[max(len(back)-maxPagesBack, 0):], " "))
	}
}

func (s *search) query() (registry.Query, error) {
	field := func(name string) string { return strings.TrimSpace(s.Form.Get(name)) }
	// The registry's bounds are exclusive, and the form's days inclusive.
	after, fromErr := dayBound("From", field("from"), -time.Nanosecond)
	before, toErr := dayBound("To", field("to"), 24*time.Hour)
	query := registry.Query{
		Words: field("q"), Type: cmp.Or(s.fixed.Type, field("type")), Agent: field("signer"), Domain: field("domain"),
		Tags:    strings.Fields(strings.ReplaceAll(field("tag"), ",", " ")),
		Lineage: acdp.LineageID(field("lineage")), DerivedFrom: acdp.ID(field("derived_from")), AnchorHash: field("anchor"),
		CreatedAfter: after, CreatedBefore: before,
		Status: cmp.Or(s.fixed.Status, acdp.Status(field("status"))), Limit: recordsPerPage, Cursor: field("cursor"),
	}
	return query, cmp.Or(fromErr, toErr, checkFilters(query))
}

// checkFilters names a field as the form does, which is not as the protocol does.
func checkFilters(q registry.Query) error {
	badTag := slices.IndexFunc(q.Tags, func(tag string) bool { return !acdp.IsTag(tag) })
	switch {
	case q.Agent != "" && !acdp.IsDID(q.Agent):
		return unusable("Signer must be one whole DID, such as did:web:example.com")
	case q.Type != "" && !acdp.IsType(q.Type):
		return unusable("Type must be in lower case: a standard type such as analysis, or NAMESPACE:NAME")
	case badTag >= 0:
		return unusable("%s cannot be a tag, which has only ASCII letters, digits and a few marks such as -", clip(q.Tags[badTag], maxShortText))
	case q.CreatedAfter != nil && q.CreatedBefore != nil && q.CreatedBefore.Sub(*q.CreatedAfter) < time.Hour:
		return unusable("From is later than To")
	}
	return nil
}

func unusable(format string, args ...any) error {
	return acdp.Errorf(acdp.SchemaViolation, format, args...)
}

func dayBound(name, day string, offset time.Duration) (*time.Time, error) {
	if day == "" {
		return nil, nil
	}
	midnight, err := time.Parse(time.DateOnly, day)
	if err != nil {
		return nil, unusable("%s must be a day of the calendar, written as 2026-03-01", name)
	}
	return new(midnight.Add(offset)), nil
}
