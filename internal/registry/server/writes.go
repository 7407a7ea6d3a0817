package server

import (
	"net/http"
	"net/url"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/registry"
)

func (h *Handler) publish(w http.ResponseWriter, r *http.Request) error {
	return h.withBody(r, acdp.MaxRequestBytes, func(body []byte) error {
		published, err := h.registry.Publish(r.Context(), registry.Submission{
			Request: body, IdempotencyKey: r.Header.Get("Idempotency-Key"), Source: h.source(r),
		})
		if err != nil {
			return err
		}
		status := http.StatusCreated
		if published.Replayed {
			status = http.StatusOK
		}
		if published.Withdrawn {
			w.Header().Set("Kedge-Withdrawn", "true")
		}
		// QueryEscape also encodes the colon, as RFC-ACDP-0003 §4 demands.
		w.Header().Set("Location", "/contexts/"+url.QueryEscape(string(published.ID)))
		write(w, status, acdpJSON, cacheNever, published.Response)
		return nil
	})
}

func (h *Handler) appendEvent(kind acdp.EventType) endpoint {
	return func(w http.ResponseWriter, r *http.Request) error {
		return h.withBody(r, maxEventBytes, func(body []byte) error {
			reader, err := h.reader(r)
			if err != nil {
				return err
			}
			id, err := acdp.ParseID(r.PathValue("id"))
			if err != nil {
				return err
			}
			envelope, err := h.registry.AppendEvent(r.Context(), registry.EventSubmission{
				ID: id, Kind: kind, Request: body, Reader: reader, Source: h.source(r),
			})
			if err != nil {
				return err
			}
			return answer(w)(envelope.JSON(), nil)
		})
	}
}

func (h *Handler) challenge(w http.ResponseWriter, r *http.Request) error {
	return h.withBody(r, maxLoginBytes, func(body []byte) error {
		return answer(w)(h.registry.Challenge(body))
	})
}

func (h *Handler) token(w http.ResponseWriter, r *http.Request) error {
	return h.withBody(r, maxLoginBytes, func(body []byte) error {
		return answer(w)(h.registry.Login(r.Context(), h.source(r), body))
	})
}
