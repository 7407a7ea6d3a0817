package mcp

import "github.com/kedge-acdp/kedge/canon"

// A Conn carries messages to and from one server.
type Conn interface {
	// Send is safe for concurrent use. A request that cannot be delivered fails
	// either here or through Receive.
	Send(Frame) error
	// Receive returns the server's next line, which ends in a newline. Any error
	// but a *RequestError ends the connection. After an orderly end it is io.EOF.
	Receive() ([]byte, error)
	// CloseSend tells the server that no more messages follow.
	CloseSend()
	// Close ends the connection, and every process that it started. It may be
	// called again.
	Close()
}

// A RemoteConn is a Conn over HTTP, which outlives its streams and sessions.
type RemoteConn interface {
	Conn
	// Gaps returns a number that changes whenever a notification may have been
	// missed. While the server's stream is down, it changes with every call.
	Gaps() int
	// Greeting returns the result of the latest handshake.
	Greeting() canon.Value
	// Transport returns the transport that the server turned out to speak.
	Transport() Transport
}

// A RequestError says why a request will get no answer from the server.
type RequestError struct {
	ID    canon.Value
	Cause error
}

func (e *RequestError) Error() string { return e.Cause.Error() }
func (e *RequestError) Unwrap() error { return e.Cause }
