// Package mcp is the wire of the Model Context Protocol: messages as raw JSON,
// the stdio and streamable HTTP transports, and a survey of what a server
// declares. It never decodes a message into structs, since a round trip through
// them changes tool definitions.
package mcp

import (
	"context"
	"errors"
	"io"
	"net/http"
)

// A Target says how to reach a server: by Command, or else by URL.
type Target struct {
	Command []string
	Env     []string // NAME=VALUE, added to this process's environment
	Dir     string

	URL    string
	Header http.Header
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

// Connect reaches the server. Its standard error goes to stderr. The connection
// breaks off when ctx ends, and must still be closed.
func (t Target) Connect(ctx context.Context, stderr io.Writer) (Conn, error) {
	switch {
	case len(t.Command) > 0:
		return startProcess(ctx, t, stderr)
	case t.URL != "":
		return dialHTTP(ctx, t)
	}
	return nil, errors.New("the server has neither a command nor a URL")
}
