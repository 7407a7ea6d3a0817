package workload

import (
	"bytes"
	"context"
	"io"
	"net/http"

	"github.com/coreos/go-oidc/v3/oidc"

	"github.com/kedge-acdp/kedge/internal/safehttp"
)

const maxAnswerBytes = 1 << 20

// A host fetches one issuer's documents. The issuer's own origin is trusted, since the
// operator gave it. Any other that its answers name passes the SSRF guard.
type host struct {
	issuer string
	client *safehttp.Client
}

func newHost(issuer string, network safehttp.Config) (*host, error) {
	base, err := safehttp.ParseBase(issuer)
	if err != nil {
		return nil, err
	}
	routes := map[string]string{safehttp.Authority(base.Host): "https://" + base.Host}
	for authority, route := range network.Routes {
		routes[safehttp.Authority(authority)] = route
	}
	network.Routes = routes
	client, err := safehttp.New(network)
	return &host{issuer, client}, err
}

func (h *host) discover(ctx context.Context) (oidc.KeySet, error) {
	ctx = oidc.ClientContext(ctx, &http.Client{Transport: h, CheckRedirect: func(*http.Request, []*http.Request) error {
		return http.ErrUseLastResponse // the transport has followed those that are safe
	}})
	provider, err := oidc.NewProvider(ctx, h.issuer)
	if err != nil {
		return nil, err
	}
	var discovered struct {
		Keys string `json:"jwks_uri"`
	}
	if err := provider.Claims(&discovered); err != nil {
		return nil, err
	}
	return oidc.NewRemoteKeySet(ctx, discovered.Keys), nil
}

func (h *host) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := h.client.Do(request)
	if err != nil {
		return nil, err
	}
	body, err := safehttp.ReadBody(response, maxAnswerBytes)
	response.Body.Close()
	if err != nil {
		return nil, err
	}
	response.Body = io.NopCloser(bytes.NewReader(body))
	return response, nil
}
