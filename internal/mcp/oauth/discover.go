package oauth

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/kedge-acdp/kedge/internal/safehttp"
)

// The SDK's own fetching refuses servers that the TypeScript and Python clients
// accept, such as one whose resource is its origin, and cannot use the SSRF guard's
// allowed hosts. So only its documents are used here.

const maxMetadata = 1 << 20

var errNoOAuth = errors.New("the server asks for no login, and publishes no OAuth metadata")

// A discovery finds who issues the tokens for a server.
type discovery struct {
	server server
	client *http.Client
}

// resource reads the server's own metadata (RFC 9728). A server of revision
// 2025-03-26 has none, and is its own authorization server.
func (d discovery) resource(ctx context.Context, challenge Challenge) (_ *oauthex.ProtectedResourceMetadata, found bool, err error) {
	root, path := originOf(d.server.address), strings.TrimSuffix(d.server.address.EscapedPath(), "/")
	wellKnown := root + "/.well-known/oauth-protected-resource"
	metadata, _, err := firstDocument[oauthex.ProtectedResourceMetadata](ctx, d.client, challenge.MetadataURL, wellKnown+path, wellKnown)
	switch {
	case err != nil:
		return nil, false, err
	case metadata == nil:
		return &oauthex.ProtectedResourceMetadata{Resource: d.server.address.String(), AuthorizationServers: []string{root}}, false, nil
	case !covers(metadata.Resource, d.server.address):
		// Else a server could have the user hand it a token for another.
		return nil, false, fmt.Errorf("the server asks for a token for %q, which is not its own address", metadata.Resource)
	case len(metadata.AuthorizationServers) == 0:
		metadata.AuthorizationServers = []string{root}
	}
	return metadata, true, nil
}

func originOf(address *url.URL) string { return address.Scheme + "://" + address.Host }

// covers reports whether address is resource, or lies below it.
func covers(resource string, address *url.URL) bool {
	parent, err := url.Parse(resource)
	return err == nil && safehttp.SameOrigin(parent, address) &&
		strings.HasPrefix(address.Path+"/", strings.TrimSuffix(parent.Path, "/")+"/")
}

// authorizationServer reads an issuer's metadata (RFC 8414, or OpenID Connect).
// It returns nil if there is none.
func (d discovery) authorizationServer(ctx context.Context, issuer string, wasNamed bool) (*oauthex.AuthServerMeta, error) {
	address, err := url.Parse(issuer)
	if err != nil {
		return nil, fmt.Errorf("the server's authorization server: %w", err)
	}
	root, path := originOf(address), strings.TrimSuffix(address.EscapedPath(), "/")
	metadata, from, err := firstDocument[oauthex.AuthServerMeta](ctx, d.client,
		root+"/.well-known/oauth-authorization-server"+path, root+"/.well-known/openid-configuration"+path, root+path+"/.well-known/openid-configuration")
	switch {
	case metadata == nil:
		return nil, err
	case !isSameIssuer(metadata.Issuer, issuer, wasNamed):
		return nil, fmt.Errorf("%s is for the issuer %q, not %q: if you trust it, give that address with --oauth-metadata", from, metadata.Issuer, issuer)
	case len(metadata.CodeChallengeMethodsSupported) == 0 && metadata.AuthorizationEndpoint != "":
		metadata.CodeChallengeMethodsSupported = []string{"none"}
	}
	return metadata, nil
}

// isSameIssuer demands the issuer that the server named (RFC 8414 §3.3), or one tenant
// could answer for another. A server of revision 2025-03-26 names none, only its origin.
func isSameIssuer(found, asked string, wasNamed bool) bool {
	if wasNamed {
		return strings.TrimSuffix(found, "/") == strings.TrimSuffix(asked, "/")
	}
	address, err := url.Parse(found)
	return err == nil && covers(asked, address)
}

// find returns the metadata of a server and of who issues its tokens.
func (d discovery) find(ctx context.Context, stored login) (*oauthex.ProtectedResourceMetadata, *oauthex.AuthServerMeta, error) {
	resource, hasMetadata, err := d.resource(ctx, *cmp.Or(stored.Challenge, &Challenge{}))
	if err != nil {
		return nil, nil, err
	}
	if given := stored.Settings.MetadataURL; given != "" {
		metadata, _, err := firstDocument[oauthex.AuthServerMeta](ctx, d.client, given)
		if metadata == nil && err == nil {
			err = fmt.Errorf("no metadata at %s", given)
		}
		return resource, metadata, err
	}
	issuer := resource.AuthorizationServers[0]
	metadata, err := d.authorizationServer(ctx, issuer, hasMetadata)
	switch {
	case metadata != nil || err != nil:
		return resource, metadata, err
	case hasMetadata:
		return nil, nil, fmt.Errorf("the authorization server %q publishes no metadata: give its address with --oauth-metadata", issuer)
	case stored.Challenge == nil:
		return nil, nil, errNoOAuth
	}
	return resource, &oauthex.AuthServerMeta{
		Issuer: issuer, AuthorizationEndpoint: issuer + "/authorize", TokenEndpoint: issuer + "/token", RegistrationEndpoint: issuer + "/register",
	}, nil
}

// firstDocument returns nil if none of the addresses has a document, and an error
// if one cannot tell.
func firstDocument[T any](ctx context.Context, client *http.Client, addresses ...string) (_ *T, from string, err error) {
	for _, address := range slices.DeleteFunc(union(addresses), func(address string) bool { return address == "" }) {
		if document, err := fetch[T](ctx, client, address); document != nil || err != nil {
			return document, address, err
		}
	}
	return nil, "", nil
}

func fetch[T any](ctx context.Context, client *http.Client, address string) (*T, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept", "application/json")
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	switch status := response.StatusCode; {
	case status >= http.StatusInternalServerError || status == http.StatusTooManyRequests:
		return nil, fmt.Errorf("%s answers HTTP %d", address, status)
	case status != http.StatusOK || strings.HasPrefix(response.Header.Get("Content-Type"), "text/html"): // a site's page for any path
		return nil, nil
	}
	var document T
	if err := json.NewDecoder(io.LimitReader(response.Body, maxMetadata)).Decode(&document); err != nil {
		return nil, fmt.Errorf("%s is no OAuth metadata of at most %d MiB: %w", address, maxMetadata>>20, err)
	}
	return &document, nil
}
