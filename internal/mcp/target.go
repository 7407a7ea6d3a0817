// Package mcp is the wire of the Model Context Protocol: messages as raw JSON,
// and what it takes to reach a server. It never decodes a message into structs,
// since a round trip through them changes tool definitions.
package mcp

import (
	"errors"
	"net/http"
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
	ClientID     string
	ClientSecret string
	Scopes       []string // in place of those that the server asks for
	RedirectURL  string   // on loopback; by default a free port
	MetadataURL  string   // of the authorization server, in place of discovery

	// ClientCredentials logs in as the client itself, with no user and no browser.
	ClientCredentials bool
	KeyFile           string // a PEM key with which the client signs, in place of a secret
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

// A Conn carries messages to and from one server.
type Conn interface {
	// Send is safe for concurrent use. A request that cannot be delivered either
	// fails here or is answered with an error through Receive.
	Send(Frame) error
	// Receive returns the server's next line, which ends in a newline. After an
	// orderly end the error is io.EOF.
	Receive() ([]byte, error)
	// CloseSend tells the server that no more messages follow.
	CloseSend()
	// Close ends the connection, and every process that it started.
	Close()
}

// Environment returns what a command of the target gets in place of inherited.
func (t Target) Environment(inherited []string) []string {
	return append(slices.DeleteFunc(slices.Clone(inherited), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return slices.Contains(t.Unset, name)
	}), t.Env...)
}
