package server

import (
	"errors"
	"net/http"
	"strings"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/registry"
)

func (h *Handler) capabilities(w http.ResponseWriter, _ *http.Request) error {
	write(w, http.StatusOK, acdpJSON, cacheAnHour, h.registry.Capabilities())
	return nil
}

func (h *Handler) document(w http.ResponseWriter, r *http.Request) error {
	document, err := h.registry.Document(r.Context())
	if err == nil {
		write(w, http.StatusOK, didJSON, cacheBriefly, document.JSON())
	}
	return err
}

// envelope never answers 304: its ETag is the content hash, which a retraction leaves as it is.
func (h *Handler) envelope(w http.ResponseWriter, r *http.Request, reader string) error {
	envelope, err := h.record(w, r, reader)
	if err == nil {
		err = h.include(r, envelope)
	}
	if err == nil {
		write(w, http.StatusOK, acdpJSON, h.caching(envelope, cacheBriefly), envelope.JSON())
	}
	return err
}

func (h *Handler) body(w http.ResponseWriter, r *http.Request, reader string) error {
	envelope, err := h.record(w, r, reader)
	if err != nil {
		return err
	}
	if known := r.Header.Get("If-None-Match"); known == "*" || strings.Contains(known, w.Header().Get("Etag")) {
		setHeaders(w, acdpJSON, h.caching(envelope, cacheForever))
		w.WriteHeader(http.StatusNotModified)
		return nil
	}
	write(w, http.StatusOK, acdpJSON, h.caching(envelope, cacheForever), envelope.Body)
	return nil
}

// record gets the record in the path, and sets its ETag.
func (h *Handler) record(w http.ResponseWriter, r *http.Request, reader string) (*registry.Envelope, error) {
	id, err := acdp.ParseID(r.PathValue("id"))
	if err != nil {
		return nil, err
	}
	envelope, err := h.registry.Get(r.Context(), reader, id)
	if err == nil {
		w.Header()["Etag"] = headerValue{`"` + envelope.ContentHash + `"`}
	}
	return envelope, err
}

// caching lets caches keep only what anyone could ask for.
func (h *Handler) caching(envelope *registry.Envelope, ifPublic headerValue) headerValue {
	if envelope.Public && !h.registry.RequiresLogin() {
		return ifPublic
	}
	return cacheNever
}

// lineage streams its answer, because a lineage has no bound on its length.
func (h *Handler) lineage(w http.ResponseWriter, r *http.Request, reader string) error {
	lineage, err := acdp.ParseLineageID(r.PathValue("id"))
	if err != nil {
		return err
	}
	setHeaders(w, acdpJSON, cacheNever)
	started, separator := false, []byte{'['}
	err = h.registry.EachVersion(r.Context(), reader, lineage, func(version *registry.Envelope) error {
		_, err := w.Write(append(separator, version.JSON()...))
		started, separator = true, []byte{','}
		return err
	})
	switch {
	case !started:
		return answer(w)([]byte("[]"), err)
	case errors.Is(err, errBusyAnswers) && w.(*reply).isRefused:
		return nil
	case err != nil:
		h.logFailure(r, err)
		panic(http.ErrAbortHandler) // too late for an error, and the client must not take a part for the whole
	}
	_, _ = w.Write([]byte{']'})
	return nil
}

func (h *Handler) current(w http.ResponseWriter, r *http.Request, reader string) error {
	lineage, err := acdp.ParseLineageID(r.PathValue("id"))
	if err != nil {
		return err
	}
	head, err := h.registry.Current(r.Context(), reader, lineage)
	if err == nil {
		err = h.include(r, head)
	}
	if err != nil {
		return err
	}
	return answer(w)(head.JSON(), nil)
}
