package server

import (
	"net/http"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/registry"
)

func (h *Handler) keyUsers(w http.ResponseWriter, r *http.Request, reader string) error {
	p := parseParameters(r.URL.RawQuery)
	query := registry.KeyQuery{Fingerprint: r.PathValue("fingerprint"), Cursor: p.text("cursor")}
	if since := p.time("since"); since != nil {
		query.Since = *since
	}
	if p.err != nil {
		return p.err
	}
	return answer(w)(h.registry.KeyUsers(r.Context(), reader, query))
}

func (h *Handler) withhold(w http.ResponseWriter, r *http.Request) error {
	return h.withBody(r, maxEventBytes, func(body []byte) error {
		id, err := acdp.ParseID(r.PathValue("id"))
		if err != nil {
			return err
		}
		return answer(w)(h.registry.Withhold(r.Context(), registry.Order{ID: id, Request: body, Source: h.source(r)}))
	})
}
