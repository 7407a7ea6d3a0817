package server

import (
	"bytes"
	"compress/gzip"
	"net/http"
	"regexp"
	"strings"
	"sync"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/registry"
)

func (h *Handler) routeFeed() {
	h.routeRead("/changes", h.changes)
	h.route(http.MethodPost, "/subscriptions", h.subscribe)

	const pattern = "/subscriptions/{id}"
	h.routes = append(h.routes, http.MethodGet+" "+pattern, http.MethodDelete+" "+pattern)
	h.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		switch r.Method {
		case http.MethodGet, http.MethodHead, http.MethodDelete:
			h.only(r.Method, h.admitted(h.subscription)).ServeHTTP(w, r)
		default:
			refuseMethod(w, "GET, DELETE")
		}
	})
}

func (h *Handler) changes(w http.ResponseWriter, r *http.Request, reader string) error {
	p := parseParameters(r.URL.RawQuery)
	if p.err != nil && p.values["since"] == nil && strings.Contains("&"+r.URL.RawQuery, "&since=") {
		return acdp.Errorf(acdp.InvalidCursor, "the cursor is not percent-encoded")
	}
	query := acdp.ChangeQuery{ChangeFilter: acdp.ChangeFilterIn(p.values), Since: p.text("since"), Limit: p.limit()}
	if p.err != nil {
		return p.err
	}
	page, err := h.registry.Changes(r.Context(), reader, query)
	if err != nil {
		return err
	}
	w.Header().Set("Vary", "Accept-Encoding")
	if len(page) >= worthCompressing && acceptsGzip.MatchString(r.Header.Get("Accept-Encoding")) {
		w.Header().Set("Content-Encoding", "gzip")
		page = compress(page)
	}
	return answer(w)(page, nil)
}

const worthCompressing = 1024 // bytes

// acceptsGzip matches gzip with any weight but zero.
var acceptsGzip = regexp.MustCompile(`(?i)(^|,)\s*gzip\s*($|,|;\s*q=[0.]*[1-9])`)

var compressors = sync.Pool{New: func() any {
	compressor, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed) // a valid level
	return compressor
}}

func compress(text []byte) []byte {
	var compressed bytes.Buffer
	compressor := compressors.Get().(*gzip.Writer)
	defer compressors.Put(compressor)
	compressor.Reset(&compressed)
	_, _ = compressor.Write(text) // to memory
	_ = compressor.Close()
	return compressed.Bytes()
}

func (h *Handler) subscriber(r *http.Request) (registry.TokenRequest, error) {
	if r.Header.Get("Authorization") == "" {
		return registry.TokenRequest{}, acdp.Errorf(acdp.NotAuthorized, "a subscription belongs to a DID: log in")
	}
	login, err := bearerToken(r)
	return registry.TokenRequest{Login: login, Source: h.source(r)}, err
}

func (h *Handler) subscribe(w http.ResponseWriter, r *http.Request) error {
	request, err := h.subscriber(r)
	if err != nil {
		return err
	}
	return h.withBody(r, maxEventBytes, func(body []byte) error {
		request.Body = body
		created, err := h.registry.Subscribe(r.Context(), request)
		if err == nil {
			write(w, http.StatusCreated, acdpJSON, cacheNever, created)
		}
		return err
	})
}

func (h *Handler) subscription(w http.ResponseWriter, r *http.Request) error {
	request, err := h.subscriber(r)
	if err != nil {
		return err
	}
	if r.Method != http.MethodDelete {
		return answer(w)(h.registry.Subscription(r.Context(), request, r.PathValue("id")))
	}
	if err = h.registry.Unsubscribe(r.Context(), request, r.PathValue("id")); err == nil {
		w.WriteHeader(http.StatusNoContent)
	}
	return err
}
