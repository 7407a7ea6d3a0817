package oauth

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/kedge-acdp/kedge/internal/safehttp"
)

// A callback is the page on this machine to which the browser returns.
type callback struct {
	url, state string
	answers    chan url.Values
	server     *http.Server
}

func listenForCallback(redirectURL string) (*callback, error) {
	address, err := url.Parse(cmp.Or(redirectURL, "http://127.0.0.1:0/callback"))
	if err != nil || address.Scheme != "http" || !safehttp.IsLoopback(address.Hostname()) || address.Port() == "" {
		return nil, errors.New("the redirect URL must have the form http://localhost:PORT/PATH")
	}
	listener, err := net.Listen("tcp", address.Host)
	if err != nil {
		return nil, fmt.Errorf("cannot wait for the browser: %w", err)
	}
	if address.Port() == "0" {
		address.Host = listener.Addr().String()
	}
	c := &callback{url: address.String(), state: rand.Text(), answers: make(chan url.Values, 1)}
	c.server = &http.Server{Handler: c, ReadHeaderTimeout: requestTimeout}
	go func() { _ = c.server.Serve(listener) }()
	return c, nil
}

// ServeHTTP lets no request without the state end the login: any web page can send one.
func (c *callback) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.URL.Query().Get("state") != c.state {
		http.Error(w, "This is not the login that Kedge is waiting for.", http.StatusBadRequest)
		return
	}
	fmt.Fprintln(w, "Kedge has the answer. Close this page, and return to the terminal.")
	select {
	case c.answers <- r.URL.Query():
	default:
	}
}

func (c *callback) code(ctx context.Context, issuer *oauthex.AuthServerMeta) (string, error) {
	var answer url.Values
	select {
	case answer = <-c.answers:
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
	switch {
	case (answer.Has("iss") || issuer.AuthorizationResponseIssParameterSupported) && answer.Get("iss") != issuer.Issuer: // RFC 9207
		return "", fmt.Errorf("the answer comes from %q, and not from %q", answer.Get("iss"), issuer.Issuer)
	case answer.Get("code") == "":
		return "", fmt.Errorf("the login was refused: %.300s", strings.TrimSpace(answer.Get("error")+" "+answer.Get("error_description")))
	}
	return answer.Get("code"), nil
}

// close lets the page reach the browser first.
func (c *callback) close() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = c.server.Shutdown(ctx)
	_ = c.server.Close()
}
