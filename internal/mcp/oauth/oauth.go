// Package oauth logs in to remote MCP servers, and keeps their tokens.
//
// Only [LogIn] involves the user. A connection has an [Authorizer], which uses and
// refreshes the stored token. Where that is not enough, it stores what the server
// asked for, so that the next LogIn needs no more than the server's name.
package oauth

import (
	"cmp"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/kedge-acdp/kedge/internal/mcp"
	"github.com/kedge-acdp/kedge/internal/safehttp"
)

// A Challenge is what a server says when it refuses a request.
type Challenge struct {
	MetadataURL string   `json:"metadataUrl,omitempty"`
	Scopes      []string `json:"scopes,omitempty"`

	isStepUp bool // the token is good, and lacks a scope
}

// ChallengeOf reports false for a response that no login would change.
func ChallengeOf(response *http.Response) (challenge Challenge, ok bool) {
	challenges, _ := oauthex.ParseWWWAuthenticate(response.Header.Values("WWW-Authenticate")) // the well-known addresses remain
	if i := slices.IndexFunc(challenges, func(c oauthex.Challenge) bool { return c.Scheme == "bearer" }); i >= 0 {
		params := challenges[i].Params
		challenge = Challenge{params["resource_metadata"], strings.Fields(params["scope"]), params["error"] == "insufficient_scope"}
	}
	return challenge, response.StatusCode == http.StatusUnauthorized || challenge.isStepUp
}

// A server is an MCP server as OAuth knows it.
type server struct {
	name    string
	address *url.URL // without user, query and fragment
	network safehttp.Config
}

func serverOf(target mcp.Target) (server, error) {
	address, err := target.Address()
	if err != nil {
		return server{}, err
	}
	address = &url.URL{Scheme: address.Scheme, Host: strings.ToLower(address.Host), Path: address.Path, RawPath: address.RawPath}
	return server{cmp.Or(target.Name, address.Hostname()), address, target.Network}, nil
}

// URLOf returns the URL under which a target's login is kept, or "" if it can have none.
func URLOf(target mcp.Target) string {
	server, err := serverOf(target)
	if err != nil {
		return ""
	}
	return server.address.String()
}

func (s server) isLocal() bool { return safehttp.IsLoopback(s.address.Hostname()) }

// isSecure reports whether address, which this server named, may carry a credential.
func (s server) isSecure(address *url.URL) bool {
	return address.Scheme == "https" || address.Scheme == "http" && s.isLocal() && safehttp.IsLoopback(address.Hostname())
}

const requestTimeout = 30 * time.Second

var errPlainHTTP = errors.New("OAuth needs https, except with a server on this machine")

// httpClient reaches the origins that the user gave, and this machine if the server
// is on it. Any other address comes from the server, and passes the SSRF guard.
func (s server) httpClient(settings mcp.OAuth) (*http.Client, error) {
	given, err := url.Parse(settings.MetadataURL)
	if err != nil {
		return nil, err
	}
	transport, err := safehttp.NewTransport(s.network, func(address *url.URL) bool {
		isKnown := safehttp.SameOrigin(address, s.address) || safehttp.SameOrigin(address, given) ||
			s.isLocal() && safehttp.IsLoopback(address.Hostname())
		return isKnown && s.isSecure(address)
	})
	return &http.Client{Transport: transport, Timeout: requestTimeout, CheckRedirect: checkRedirect}, err
}

func checkRedirect(next *http.Request, via []*http.Request) error {
	switch {
	case via[0].Method != http.MethodGet && !safehttp.SameOrigin(next.URL, via[0].URL):
		return errors.New("a credential is not sent on to another origin")
	case len(via) >= 10:
		return errors.New("too many redirects")
	}
	return nil
}

func union(lists ...[]string) (all []string) {
	for _, scope := range slices.Concat(lists...) {
		if !slices.Contains(all, scope) {
			all = append(all, scope)
		}
	}
	return all
}
