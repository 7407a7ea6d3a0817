package server

import (
	"net/http"
	"strings"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/registry"
)

// search serves keyword search and, with a hash in the path, look-up by anchor.
func (h *Handler) search(w http.ResponseWriter, r *http.Request, reader string) error {
	p := parseParameters(r.URL.RawQuery)
	query := p.searchOrAnchorQuery(r)
	if p.err != nil {
		return p.err
	}
	page, err := h.registry.Search(r.Context(), reader, query)
	if err != nil {
		return err
	}
	return answer(w)(page.JSON(), nil)
}

func (h *Handler) copies(w http.ResponseWriter, r *http.Request, reader string) error {
	p := parseParameters(r.URL.RawQuery)
	query := registry.CopyQuery{ContentHash: r.PathValue("hash"), Changed: p.flag("changed"), Limit: p.limit(), Cursor: p.text("cursor")}
	if p.err != nil {
		return p.err
	}
	page, err := h.registry.Copies(r.Context(), reader, query)
	if err != nil {
		return err
	}
	return answer(w)(page.JSON(), nil)
}

func (p *parameters) searchOrAnchorQuery(r *http.Request) registry.Query {
	query := p.searchQuery()
	if query.AnchorHash = r.PathValue("hash"); query.AnchorHash != "" {
		query.AnchorScheme = p.text("scheme")
	}
	return query
}

// searchQuery reads the filters of RFC-ACDP-0005 §2.1, which has others ignored.
func (p *parameters) searchQuery() registry.Query {
	query := registry.Query{
		Words:            p.text("q"),
		Prefix:           p.flag("kedge_prefix"),
		Type:             p.text("type"),
		Domain:           p.text("domain"),
		Agent:            p.text("agent_id"),
		SchemaURI:        p.text("schema_uri"),
		DerivedFrom:      acdp.ID(p.text("derived_from")),
		CreatedAfter:     p.time("created_after"),
		CreatedBefore:    p.time("created_before"),
		ExpiresAfter:     p.time("expires_after"),
		ExpiresBefore:    p.time("expires_before"),
		PeriodStartAfter: p.time("data_period_start_after"),
		PeriodEndBefore:  p.time("data_period_end_before"),
		Status:           acdp.Status(p.text("status")),
		Limit:            p.limit(),
		Cursor:           p.text("cursor"),
	}
	if p.has("tags") {
		for tag := range strings.SplitSeq(p.text("tags"), ",") {
			query.Tags = append(query.Tags, strings.TrimSpace(tag))
		}
	}
	return query
}
