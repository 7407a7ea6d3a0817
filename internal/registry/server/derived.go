package server

import (
	"net/http"

	"github.com/kedge-acdp/kedge/internal/format/bulk"
	"github.com/kedge-acdp/kedge/internal/registry"
)

func (h *Handler) bulkDerived(w http.ResponseWriter, r *http.Request, reader string) error {
	p := parseParameters(r.URL.RawQuery)
	cursor := p.text("cursor")
	if p.err != nil {
		return p.err
	}
	request, err := h.readBulkRequest(r)
	if err != nil {
		return err
	}
	return h.answerInBulk(w, r, func() (*bulk.Answer, error) {
		return h.registry.BulkDerived(r.Context(), registry.Caller{Reader: reader, Source: h.source(r)}, request, cursor)
	})
}
