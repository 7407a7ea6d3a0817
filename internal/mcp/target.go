// Package mcp is the wire of the Model Context Protocol: messages as raw JSON,
// and what it takes to reach a server. It never decodes a message into structs,
// since a round trip through them changes tool definitions.
package mcp

import (
	"errors"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strings"

	"github.com/kedge-acdp/kedge/internal/safehttp"
)

// A Target says how to reach a server: by Command, or else by URL.
type Target struct {
	Name string // what the user calls the server, for messages

	Command []string // its first word is looked up in the PATH of Env, if that has one
	Env     []string // NAME=VALUE, added to this process's environment
	Unset   []string // names that are taken out of it before that
	Dir     string

	URL       string
	Transport Transport
	Header    http.Header
	// HeadersHelper is a shell command that prints more headers as a JSON object.
	// It runs in Dir, with Env.
	HeadersHelper string
	OAuth         OAuth
	Network       safehttp.Config
	LoginFolder   string // where OAuth tokens are kept; with "" there are none
}

// Address parses URL. Its error does not repeat it, since it may hold a key.
func (t Target) Address() (*url.URL, error) {
	address, err := url.Parse(t.URL)
	if err != nil || address.Host == "" || (address.Scheme != "http" && address.Scheme != "https") {
		return nil, errors.New("the server's URL must start with http:// or https:// and name a host")
	}
	return address, nil
}

// A Transport is a way to speak MCP over HTTP.
type Transport string

// The zero Transport tries StreamableHTTP, and then SSE.
const (
	StreamableHTTP Transport = "http"
	SSE            Transport = "sse" // HTTP+SSE, of revision 2024-11-05
)

// OAuth holds what cannot be discovered about logging in to a server. The zero
// value suits a server that lets clients register themselves.
type OAuth struct {
	// ClientID names a client that is registered already, or is the URL of a
	// client ID metadata document.
	ClientID     string   `json:"clientId,omitempty"`
	ClientSecret string   `json:"clientSecret,omitempty"`
	Scopes       []string `json:"scopes,omitempty"`      // in place of those that the server asks for
	RedirectURL  string   `json:"redirectUrl,omitempty"` // on loopback; by default a free port
	MetadataURL  string   `json:"metadataUrl,omitempty"` // of the authorization server, in place of discovery

	// ClientCredentials logs in as the client itself, with no user and no browser.
	ClientCredentials bool   `json:"clientCredentials,omitempty"`
	KeyFile           string `json:"keyFile,omitempty"` // a PEM key with which the client signs, in place of a secret
}

// IsZero reports whether nothing is set.
func (o OAuth) IsZero() bool {
	if len(o.Scopes) == 0 {
		o.Scopes = nil
	}
	return reflect.ValueOf(o).IsZero()
}

// Check refuses settings that contradict each other.
func (o OAuth) Check() error {
	hasSecret, hasKey := o.ClientSecret != "", o.KeyFile != ""
	switch {
	case hasSecret && hasKey:
		return errors.New("a client has either a secret or a key")
	case (hasSecret || hasKey) && o.ClientID == "":
		return errors.New("a client's secret or key needs its id")
	case o.ClientCredentials && !hasSecret && !hasKey:
		return errors.New("client credentials need a client's id, and its secret or key")
	}
	return nil
}

// Environment returns what a command of the target gets in place of inherited.
func (t Target) Environment(inherited []string) []string {
	return append(slices.DeleteFunc(slices.Clone(inherited), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return slices.Contains(t.Unset, name)
	}), t.Env...)
}
