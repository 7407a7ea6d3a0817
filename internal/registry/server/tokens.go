package server

import (
	"context"
	"net/http"

	"github.com/kedge-acdp/kedge/internal/registry"
)

// staticTokens serves one of the registry's calls about static tokens.
func (h *Handler) staticTokens(call func(context.Context, registry.TokenRequest) ([]byte, error)) endpoint {
	return func(w http.ResponseWriter, r *http.Request) error {
		login, err := bearerToken(r)
		if err != nil {
			return err
		}
		send := func(body []byte) error {
			return answer(w)(call(r.Context(), registry.TokenRequest{Login: login, Source: h.source(r), Body: body}))
		}
		if r.Method != http.MethodPost {
			return send(nil)
		}
		return h.withBody(r, maxLoginBytes, send)
	}
}
