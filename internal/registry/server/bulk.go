package server

import (
	"net/http"

	"github.com/kedge-acdp/kedge/internal/format/bulk"
	"github.com/kedge-acdp/kedge/internal/registry"
)

var jsonLines = headerValue{bulk.MediaType}

func (h *Handler) routeBulkReads() {
	h.route(http.MethodPost, "/bulk/records", h.asReader(h.bulkRecords))
	h.route(http.MethodPost, "/bulk/derived", h.asReader(h.bulkDerived))
	h.routeRead("/bulk/search", h.bulkSearch)
	h.routeRead("/bulk/anchors/{hash}", h.bulkSearch)
}

// readBulkRequest lets go of a large request's slot before a client reads its answer.
func (h *Handler) readBulkRequest(r *http.Request) (request bulk.Request, err error) {
	err = h.withBody(r, bulk.MaxRequestBytes, func(body []byte) (err error) {
		request, err = bulk.ParseRequest(body)
		return err
	})
	return request, err
}

func (h *Handler) bulkRecords(w http.ResponseWriter, r *http.Request, reader string) error {
	request, err := h.readBulkRequest(r)
	if err != nil {
		return err
	}
	return h.answerInBulk(w, r, func() (*bulk.Answer, error) {
		return h.registry.BulkRecords(r.Context(), registry.Caller{Reader: reader, Source: h.source(r)}, request)
	})
}

func (h *Handler) bulkSearch(w http.ResponseWriter, r *http.Request, reader string) error {
	p := parseParameters(r.URL.RawQuery)
	query := p.searchOrAnchorQuery(r)
	log := bulk.Log{TreeSize: p.numberOr("tree_size", 0, 0), KnownSize: p.numberOr("known_size", 0, 0)}
	if p.err != nil {
		return p.err
	}
	return h.answerInBulk(w, r, func() (*bulk.Answer, error) {
		return h.registry.BulkSearch(r.Context(), registry.Caller{Reader: reader, Source: h.source(r)}, query, log)
	})
}

// maxBulkInWork bounds the memory of the answers that are being put together.
const maxBulkInWork = 8

func (h *Handler) answerInBulk(w http.ResponseWriter, r *http.Request, read func() (*bulk.Answer, error)) error {
	lines, err := func() ([]byte, error) {
		if err := awaitSlot(r.Context(), h.bulkInWork); err != nil {
			return nil, err
		}
		defer h.bulkInWork.Release(1)
		answer, err := read()
		if err != nil {
			return nil, err
		}
		return answer.Lines()
	}()
	if err == nil {
		write(w, http.StatusOK, jsonLines, cacheNever, lines)
	}
	return err
}

// include adds what the parameter include asks for to an envelope.
func (h *Handler) include(r *http.Request, envelope *registry.Envelope) error {
	if r.URL.RawQuery == "" || r.URL.Query().Get("include") != "log_inclusion" {
		return nil
	}
	return h.registry.Include(r.Context(), envelope)
}
