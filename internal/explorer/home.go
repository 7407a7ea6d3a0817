package explorer

import (
	"errors"
	"net/url"
	"strings"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/explorer/address"
)

type homePage struct {
	*search
	Checkpoint *acdp.Checkpoint
	LogProblem string
	IsForked   bool
	FirstSteps []command // that publish a record, if there is none to show
	Explore    command
}

// Statuses are what the form offers besides the default, which is active.
func (*homePage) Statuses() []acdp.Status {
	return []acdp.Status{acdp.Superseded, acdp.Expired, acdp.Retracted, anyStatus}
}

func (v *visit) home() (page, error) {
	home := &homePage{search: newSearch("/", v.request.URL.Query()), Explore: v.command("explore")}
	if target := v.shortcut(home.search); target != "" {
		return page{redirect: target}, nil
	}
	var err error
	if home.Checkpoint, err = v.source.checkpoint(); err != nil {
		home.LogProblem, home.IsForked = explain(err), errors.Is(err, acdp.ErrFork)
	}
	status := v.list(home.search)
	if isEmpty := len(home.Records) == 0 && home.Problem+home.Older+home.Newest == ""; isEmpty && !home.IsSearch && !v.site.isLocal() {
		home.FirstSteps = []command{{"kedge", "keygen"}, v.command("publish", "--title", "My first record", "--visibility", "public")}
	}
	return page{template: "home", Title: "Records", Content: home, status: status}, nil
}

// shortcut returns the page of an identifier that was pasted as a search, or "".
func (v *visit) shortcut(s *search) string {
	words := strings.TrimSpace(s.Form.Get("q"))
	if id := v.recordNamedBy(words); id != "" {
		return v.site.pathOf(recordsPath, id)
	}
	if _, err := acdp.ParseLineageID(words); err == nil {
		return searchPath("lineage", words)
	}
	if artifact, err := parseArtifact(words); err == nil {
		return withParameters(whoPath, url.Values{}, "artifact", artifact.Scheme+"="+artifact.Hash, "type", s.Form.Get("type"), "signer", s.Form.Get("signer"))
	}
	if acdp.IsDID(words) {
		return s.With("q", "", "signer", words)
	}
	return ""
}

func (v *visit) recordNamedBy(words string) acdp.ID {
	if id, err := acdp.ParseID(words); err == nil {
		return id
	}
	// A registry's own page may be opened under another name than its authority.
	if page, err := url.Parse(words); err == nil && page.Host == v.request.Host && !v.site.isLocal() {
		words = "https://" + v.site.authority + page.Path
	}
	if id, isPage := address.Record(words); isPage {
		return id
	}
	// A UUID that is no record's may be a word in one.
	if id, err := acdp.ParseID("acdp://" + v.site.authority + "/" + strings.ToLower(words)); err == nil {
		if _, err := v.get(id); err == nil || errors.Is(err, acdp.ErrWithheld) {
			return id
		}
	}
	return ""
}
