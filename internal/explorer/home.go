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

const recordsPerPage = 20

// filters are the parameters of a search besides its words and its cursor.
var filters = []string{"type", "status", "signer", "tag", "domain", "from", "to", "lineage", "derived_from", "anchor"}

type homePage struct {
	Form       url.Values
	IsSearch   bool
	IsFiltered bool
	Problem    string // with the search
	Records    []*card
	Older      string // the URL of the next page
	Checkpoint *acdp.Checkpoint
	FirstSteps []command // that publish a record, if there is none to show
}

// Statuses are what the form offers besides the default, which is active.
func (*homePage) Statuses() []acdp.Status {
	return []acdp.Status{acdp.Superseded, acdp.Expired, acdp.Retracted, registry.AnyStatus}
}

func (v *visit) home() (page, error) {
	form := v.request.URL.Query()
	if target := v.shortcut(strings.TrimSpace(form.Get("q"))); target != "" {
		return page{redirect: target}, nil
	}
	home := &homePage{Form: form}
	home.IsFiltered = slices.ContainsFunc(filters, func(name string) bool { return form.Get(name) != "" })
	home.IsSearch = home.IsFiltered || form.Get("q") != ""
	p := page{template: "home", Title: "Records", Content: home}

	var err error
	if home.Checkpoint, err = v.checkpoint(); err != nil {
		return p, err
	}
	if err := v.list(home); err != nil {
		p.status, home.Problem = http.StatusBadRequest, explain(err)
	} else if len(home.Records) == 0 && !home.IsSearch && home.Older == "" && !form.Has("cursor") {
		home.FirstSteps = []command{{"kedge", "keygen"}, v.command("publish", "--title", "My first record", "--visibility", "public")}
	}
	return p, nil
}

// shortcut returns the page of an identifier that was pasted as a search, or "".
func (v *visit) shortcut(words string) string {
	if id, err := acdp.ParseID(words); err == nil && id.Authority() == v.registry.Authority() {
		return recordURL(id)
	}
	if _, err := acdp.ParseLineageID(words); err == nil {
		return searchURL("lineage", words)
	}
	if artifact, err := parseArtifact(words); err == nil {
		return whoURL(artifact.Scheme, artifact.Hash)
	}
	if acdp.IsDID(words) {
		return searchURL("signer", words)
	}
	return ""
}

func (v *visit) checkpoint() (checkpoint *acdp.Checkpoint, err error) {
	signed, err := v.registry.Checkpoint(v.ctx)
	if err == nil {
		checkpoint, err = v.verifier.VerifyCheckpoint(v.ctx, signed, v.registry.Authority())
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	v.failure = cmp.Or(v.failure, err)
	return checkpoint, err
}

func (v *visit) list(home *homePage) error {
	query, err := searchQuery(home.Form)
	if err != nil {
		return err
	}
	found, err := v.search(query)
	home.Records = v.cardsOf(found.Matches)
	if found.Next != "" {
		older := maps.Clone(home.Form)
		older.Set("cursor", found.Next)
		home.Older = "/?" + older.Encode()
	}
	return err
}

func searchQuery(form url.Values) (registry.Query, error) {
	field := func(name string) string { return strings.TrimSpace(form.Get(name)) }
	// The registry's bounds are exclusive, and the form's days inclusive.
	after, fromErr := dayBound(field("from"), -time.Nanosecond)
	before, toErr := dayBound(field("to"), 24*time.Hour)
	return registry.Query{
		Words: field("q"), Type: field("type"), Agent: field("signer"), Domain: field("domain"),
		Tags:    strings.Fields(strings.ReplaceAll(field("tag"), ",", " ")),
		Lineage: acdp.LineageID(field("lineage")), DerivedFrom: acdp.ID(field("derived_from")), AnchorHash: field("anchor"),
		CreatedAfter: after, CreatedBefore: before,
		Status: acdp.Status(field("status")), Limit: recordsPerPage, Cursor: field("cursor"),
	}, cmp.Or(fromErr, toErr)
}

func dayBound(day string, offset time.Duration) (*time.Time, error) {
	if day == "" {
		return nil, nil
	}
	midnight, err := time.Parse(time.DateOnly, day)
	if err != nil {
		return nil, acdp.Errorf(acdp.SchemaViolation, "a day must be written as 2026-03-01")
	}
	return new(midnight.Add(offset)), nil
}
