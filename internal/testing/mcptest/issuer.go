package mcptest

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"

	"golang.org/x/oauth2"
)

// ClientSecret is the secret of the client "registered", which every Issuer knows.
const ClientSecret = "the-secret-of-the-client"

// An Issuer is a strict authorization server, with an MCP server that takes its tokens.
// A refresh token works once, and using it again ends every login.
type Issuer struct {
	URL, Resource string

	mu sync.Mutex
	IssuerState
	codes, refreshTokens, accessTokens map[string]url.Values // to the request for consent
}

// IssuerState is what a test may read and change.
type IssuerState struct {
	Scope     string // that the MCP server demands
	ExpiresIn int
	IsDown    bool // the token endpoint is
	Refreshes int
}

// NewIssuer puts server behind a login, until the functions that it gives cleanup are called.
func NewIssuer(cleanup func(func()), server http.Handler) *Issuer {
	i := &Issuer{IssuerState: IssuerState{Scope: "read", ExpiresIn: 3600}, codes: map[string]url.Values{}}
	i.endLogins()
	routes := http.NewServeMux()
	for pattern, handle := range map[string]http.HandlerFunc{
		"/.well-known/oauth-authorization-server": i.describe, "/authorize": i.authorize, "/token": i.token,
		"/register": func(w http.ResponseWriter, _ *http.Request) { reply(w, map[string]any{"client_id": rand.Text()}) },
		"/revoke":   func(http.ResponseWriter, *http.Request) { i.endLogins() },
	} {
		routes.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) { i.Change(func(*IssuerState) { handle(w, r) }) })
	}
	issuer, resource := httptest.NewServer(routes), httptest.NewServer(i.protect(server))
	cleanup(issuer.Close)
	cleanup(resource.Close)
	i.Change(func(*IssuerState) { i.URL, i.Resource = issuer.URL, resource.URL+"/mcp" })
	return i
}

// Change calls change while no request is being served.
func (i *Issuer) Change(change func(*IssuerState)) {
	i.mu.Lock()
	defer i.mu.Unlock()
	change(&i.IssuerState)
}

// EndTokens ends the access tokens before their time, and with all also the refresh tokens.
func (i *Issuer) EndTokens(all bool) {
	i.Change(func(*IssuerState) {
		if clear(i.accessTokens); all {
			i.endLogins()
		}
	})
}

func (i *Issuer) endLogins() {
	i.refreshTokens, i.accessTokens = map[string]url.Values{}, map[string]url.Values{}
}

func reply(w http.ResponseWriter, document map[string]any) {
	w.Header().Set("Content-Type", "application/json")
	if document["error"] != nil {
		w.WriteHeader(http.StatusBadRequest)
	}
	_ = json.NewEncoder(w).Encode(document)
}

func (i *Issuer) describe(w http.ResponseWriter, _ *http.Request) {
	reply(w, map[string]any{
		"issuer": i.URL, "authorization_endpoint": i.URL + "/authorize", "token_endpoint": i.URL + "/token",
		"registration_endpoint": i.URL + "/register", "revocation_endpoint": i.URL + "/revoke", "code_challenge_methods_supported": []string{"S256"},
	})
}

func (i *Issuer) authorize(w http.ResponseWriter, r *http.Request) {
	consent, code := r.URL.Query(), rand.Text()
	i.codes[code] = consent
	http.Redirect(w, r, consent.Get("redirect_uri")+"?"+url.Values{"code": {code}, "state": {consent.Get("state")}, "iss": {i.URL}}.Encode(), http.StatusFound)
}

func (i *Issuer) token(w http.ResponseWriter, r *http.Request) {
	client, secret, hasSecret := r.BasicAuth()
	if !hasSecret {
		client = r.FormValue("client_id")
	}
	switch {
	case i.IsDown:
		w.WriteHeader(http.StatusServiceUnavailable)
		return
	case client == "registered" && secret != ClientSecret:
		reply(w, map[string]any{"error": "invalid_client", "error_description": "not " + secret})
		return
	}
	consent := i.consentFor(r, client)
	if consent.Get("client_id") != client || r.FormValue("resource") != i.Resource {
		reply(w, map[string]any{"error": "invalid_grant"})
		return
	}
	access, refresh := rand.Text(), rand.Text()
	i.accessTokens[access], i.refreshTokens[refresh] = consent, consent
	reply(w, map[string]any{"access_token": access, "refresh_token": refresh, "token_type": "bearer", "expires_in": i.ExpiresIn})
}

func (i *Issuer) consentFor(r *http.Request, client string) (consent url.Values) {
	switch r.FormValue("grant_type") {
	case "client_credentials":
		if client == "registered" {
			return url.Values{"client_id": {client}, "scope": {r.FormValue("scope")}}
		}
	case "authorization_code":
		consent = i.codes[r.FormValue("code")]
		if consent.Get("code_challenge") != oauth2.S256ChallengeFromVerifier(r.FormValue("code_verifier")) {
			return nil
		}
	case "refresh_token":
		i.Refreshes++
		if consent = i.refreshTokens[r.FormValue("refresh_token")]; consent == nil {
			i.endLogins()
		}
		delete(i.refreshTokens, r.FormValue("refresh_token"))
	}
	return consent
}

func (i *Issuer) protect(server http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		i.mu.Lock()
		consent, scope, metadata := i.accessTokens[strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")], i.Scope, i.Resource+"/metadata"
		description := map[string]any{"resource": i.Resource, "authorization_servers": []string{i.URL}}
		i.mu.Unlock()
		challenge := fmt.Sprintf(`Bearer resource_metadata=%q, scope=%q`, metadata, scope)
		switch {
		case r.URL.Path == "/mcp/metadata":
			reply(w, description)
		case consent == nil:
			w.Header().Set("WWW-Authenticate", challenge)
			w.WriteHeader(http.StatusUnauthorized)
		case !slices.Contains(strings.Fields(consent.Get("scope")), scope):
			w.Header().Set("WWW-Authenticate", challenge+`, error="insufficient_scope"`)
			w.WriteHeader(http.StatusForbidden)
		default:
			server.ServeHTTP(w, r)
		}
	})
}
