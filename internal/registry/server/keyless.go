package server

import (
	"net/http"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/registry"
)

const maxKeyRequestBytes = 2 * acdp.MaxTokenBytes

// routeKeyless serves one path with two methods.
func (h *Handler) routeKeyless() {
	const path = "/key-attestations"
	h.routes = append(h.routes, http.MethodGet+" "+path, http.MethodPost+" "+path)
	if !h.registry.AttestsKeys() {
		h.refuse(path, registry.ErrNotKeyless)
		return
	}
	list, attest := h.only(http.MethodGet, h.admitted(h.asReader(h.keyAttestations))), h.only(http.MethodPost, h.admitted(h.attestKey))
	h.mux.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) {
		switch r.Method {
		case http.MethodGet, http.MethodHead:
			list.ServeHTTP(w, r)
		case http.MethodPost:
			attest.ServeHTTP(w, r)
		default:
			refuseMethod(w, "GET, POST")
		}
	})
}

func (h *Handler) attestKey(w http.ResponseWriter, r *http.Request) error {
	return h.withBody(r, maxKeyRequestBytes, func(body []byte) error {
		envelope, err := h.registry.AttestKey(r.Context(), body, h.source(r))
		if acdp.ReasonOf(err) == acdp.ReasonIssuerUnreachable {
			h.logFailure(r, err) // only the operator can mend it
		}
		if err == nil {
			write(w, http.StatusCreated, acdpJSON, cacheNever, envelope.JSON())
		}
		return err
	})
}

func (h *Handler) keyAttestations(w http.ResponseWriter, r *http.Request, reader string) error {
	p := parseParameters(r.URL.RawQuery)
	query := registry.AttestationQuery{
		Controller: p.text("controller"), Workload: did.Workload{Issuer: p.text("issuer"), Subject: p.text("subject")},
		Limit: p.limit(), Cursor: p.text("cursor"),
	}
	if p.err != nil {
		return p.err
	}
	return answer(w)(h.registry.KeyAttestations(r.Context(), reader, query))
}
