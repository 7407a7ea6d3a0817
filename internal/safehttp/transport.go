package safehttp

import (
	"crypto/tls"
	"net/http"
	"net/url"
)

// A Transport is for a caller that has addresses of the user's own, and follows
// redirects and keeps time itself. Routes come first. An address without one is
// reached directly if it is trusted, and else passes the guard.
type Transport struct {
	client    *Client
	direct    *http.Transport
	isTrusted func(*url.URL) bool
}

// NewTransport checks the configuration and returns a transport for it.
func NewTransport(config Config, isTrusted func(*url.URL) bool) (*Transport, error) {
	client, err := New(config)
	direct := http.DefaultTransport.(*http.Transport).Clone()
	direct.TLSClientConfig, direct.MaxIdleConnsPerHost = &tls.Config{RootCAs: config.RootCAs}, 32
	if config.Dial != nil {
		direct.DialContext, direct.Proxy = config.Dial, nil
	}
	return &Transport{client, direct, isTrusted}, err
}

// RoundTrip implements [http.RoundTripper].
func (t *Transport) RoundTrip(request *http.Request) (*http.Response, error) {
	anonymous := *request.URL
	anonymous.User = nil // http.Client has made a header of it
	client, target, err := t.client.choose(&anonymous)
	if isRouted := err == nil && client != t.client.guarded; !isRouted && t.isTrusted(request.URL) {
		return t.direct.RoundTrip(request)
	}
	if err != nil {
		if request.Body != nil {
			request.Body.Close()
		}
		return nil, err
	}
	moved := request.WithContext(withPin(request.Context()))
	if moved.URL = target; moved.Host == request.URL.Host {
		moved.Host = ""
	}
	response, err := client.Transport.RoundTrip(moved)
	if err == nil {
		response.Request = request
	}
	return response, err
}

// CloseIdleConnections closes the connections that no request is using.
func (t *Transport) CloseIdleConnections() {
	t.client.CloseIdleConnections()
	t.direct.CloseIdleConnections()
}

// SameOrigin reports whether two addresses have one scheme, host and port.
func SameOrigin(a, b *url.URL) bool { return origin(a) == origin(b) }
