// Package deadport gives tests loopback ports on which nothing listens. A port that is
// merely closed may be handed to the next server that starts, in any process.
package deadport

import (
	"net"
	"net/url"
	"testing"
)

// New opens and closes a port, and returns its address. A server can still be told to take it.
func New(t testing.TB) string {
	t.Helper()
	address, err := linger("127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	return address
}

// Keep does the same for the URL of a server that the test has just closed.
func Keep(serverURL string) {
	if parsed, err := url.Parse(serverURL); err == nil && parsed.Hostname() == "127.0.0.1" {
		_, _ = linger(parsed.Host) // some systems refuse because the server's own connections linger
	}
}

// linger leaves a connection in TIME_WAIT, which keeps its port from being handed out for a minute.
func linger(address string) (string, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return "", err
	}
	defer listener.Close()
	client, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		return "", err
	}
	defer client.Close()
	server, err := listener.Accept()
	if err != nil {
		return "", err
	}
	return listener.Addr().String(), server.Close() // the side that closes first lingers
}
