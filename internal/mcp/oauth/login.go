package oauth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"

	"github.com/kedge-acdp/kedge/internal/mcp"
)

// A Browser takes the user to an address. It must not wait for the user.
type Browser func(address string)

// A Summary describes a login that now holds.
type Summary struct {
	URL    string   `json:"url"`
	Issuer string   `json:"issuer"`
	Scopes []string `json:"scopes"`
}

// LogIn gets a token for the server, and stores it. Where target has no OAuth settings,
// those of the last connection apply. Until it succeeds, an earlier login stands.
func LogIn(ctx context.Context, target mcp.Target, browser Browser) (Summary, error) {
	server, err := serverOf(target)
	if err != nil {
		return Summary{}, err
	}
	store := openStore(target.LoginFolder, server)
	asked, err := store.read()
	if err == nil && !target.OAuth.IsZero() {
		asked.Settings, err = checkSettings(target.OAuth)
	}
	if err != nil {
		return Summary{}, err
	}
	grant, err := authorize(ctx, server, asked, browser)
	if err != nil {
		return Summary{}, err
	}
	return Summary{asked.URL, grant.Issuer, append([]string{}, grant.Scopes...)}, store.update(ctx, func(stored *login) error {
		stored.Settings, stored.Grant = asked.Settings, grant
		return nil
	})
}

// checkSettings returns settings that hold in any folder.
func checkSettings(settings mcp.OAuth) (_ mcp.OAuth, err error) {
	if err := settings.Check(); err != nil || settings.KeyFile == "" {
		return settings, err
	}
	if _, _, err := readClientKey(settings.KeyFile); err != nil {
		return settings, err
	}
	settings.KeyFile, err = filepath.Abs(settings.KeyFile)
	return settings, err
}

func authorize(ctx context.Context, s server, asked login, browser Browser) (*grant, error) {
	if !s.isSecure(s.address) {
		return nil, errPlainHTTP
	}
	client, err := s.httpClient(asked.Settings)
	if err != nil {
		return nil, err
	}
	defer client.CloseIdleConnections()
	resource, issuer, err := discovery{s, client}.find(ctx, asked)
	if err != nil {
		return nil, err
	}
	g := grant{
		Client: asked.Settings, AuthMethod: chooseAuthMethod(asked.Settings.ClientSecret, issuer.TokenEndpointAuthMethodsSupported),
		Issuer: issuer.Issuer, TokenURL: issuer.TokenEndpoint, RevocationURL: issuer.RevocationEndpoint,
		Resource: resource.Resource, Scopes: chooseScopes(asked, resource),
	}
	if g.Client.ClientCredentials {
		return g.withToken(ctx, s, url.Values{})
	}
	return g.withConsent(ctx, s, client, issuer, browser)
}

func chooseScopes(asked login, resource *oauthex.ProtectedResourceMetadata) []string {
	for _, scopes := range [][]string{asked.Settings.Scopes, cmp.Or(asked.Challenge, &Challenge{}).Scopes, resource.ScopesSupported} {
		if len(scopes) > 0 {
			return union(scopes, asked.StepUpScopes)
		}
	}
	return asked.StepUpScopes
}

func chooseAuthMethod(secret string, supported []string) string {
	switch {
	case secret == "":
		return authNone
	case slices.Contains(supported, authPost) && !slices.Contains(supported, authBasic):
		return authPost
	}
	return authBasic
}

// offlineAccess is the scope without which some servers give no refresh token.
const offlineAccess = "offline_access"

// withConsent is the authorization code flow, with PKCE.
func (g grant) withConsent(ctx context.Context, s server, client *http.Client, issuer *oauthex.AuthServerMeta, browser Browser) (*grant, error) {
	if err := checkConsentPage(s, issuer); err != nil {
		return nil, err
	}
	callback, err := listenForCallback(g.Client.RedirectURL)
	if err != nil {
		return nil, err
	}
	defer callback.close()
	verifier := oauth2.GenerateVerifier()
	options := []oauth2.AuthCodeOption{oauth2.S256ChallengeOption(verifier), oauth2.SetAuthURLParam("resource", g.Resource)}
	if len(g.Scopes) > 0 && slices.Contains(issuer.ScopesSupported, offlineAccess) {
		g.Scopes = union(g.Scopes, []string{offlineAccess})
		options = append(options, oauth2.SetAuthURLParam("prompt", "consent")) // OpenID Connect ignores the scope without it
	}
	if g.Client.ClientID == "" {
		if err := g.register(ctx, client, issuer, callback.url); err != nil {
			return nil, err
		}
	}
	config := oauth2.Config{ClientID: g.Client.ClientID, Endpoint: oauth2.Endpoint{AuthURL: issuer.AuthorizationEndpoint}, RedirectURL: callback.url, Scopes: g.Scopes}
	browser(config.AuthCodeURL(callback.state, options...))
	code, err := callback.code(ctx, issuer)
	if err != nil {
		return nil, err
	}
	return g.withToken(ctx, s, url.Values{
		"grant_type": {"authorization_code"}, "code": {code}, "code_verifier": {verifier}, "redirect_uri": {callback.url},
	})
}

func checkConsentPage(s server, issuer *oauthex.AuthServerMeta) error {
	if page, err := url.Parse(issuer.AuthorizationEndpoint); err != nil || !s.isSecure(page) {
		return fmt.Errorf("the authorization server's login page %q is no https address", issuer.AuthorizationEndpoint)
	}
	if methods := issuer.CodeChallengeMethodsSupported; len(methods) > 0 && !slices.Contains(methods, "S256") {
		return errors.New("the authorization server does not say that it supports PKCE with S256: if it does, give the address of its metadata with --oauth-metadata")
	}
	return nil
}

// register makes a new client for each login (RFC 7591), so none is ever out of date.
func (g *grant) register(ctx context.Context, client *http.Client, issuer *oauthex.AuthServerMeta, redirectURL string) error {
	const fix = "register a client with it, and pass --oauth-client-id"
	if issuer.RegistrationEndpoint == "" {
		return errors.New("the authorization server does not let clients register themselves: " + fix)
	}
	method, supported := authNone, issuer.TokenEndpointAuthMethodsSupported
	if len(supported) > 0 && !slices.Contains(supported, authNone) {
		method = chooseAuthMethod("to come", supported)
	}
	registered, err := oauthex.RegisterClient(ctx, issuer.RegistrationEndpoint, &oauthex.ClientRegistrationMetadata{
		ClientName: "Kedge", ApplicationType: "native", RedirectURIs: []string{redirectURL}, TokenEndpointAuthMethod: method,
		GrantTypes: []string{"authorization_code", "refresh_token"}, ResponseTypes: []string{"code"}, Scope: strings.Join(g.Scopes, " "),
	}, client)
	if err != nil {
		return fmt.Errorf("cannot register with the authorization server (%.300w): if the server uses OAuth, %s", err, fix)
	}
	g.Client.ClientID, g.Client.ClientSecret = registered.ClientID, registered.ClientSecret
	if g.AuthMethod = cmp.Or(registered.TokenEndpointAuthMethod, chooseAuthMethod(registered.ClientSecret, supported)); g.AuthMethod == authNone {
		g.Client.ClientSecret = ""
	}
	return nil
}
