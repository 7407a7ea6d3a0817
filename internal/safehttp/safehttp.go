// Package safehttp fetches addresses that strangers chose, without becoming
// their way into a private network.
//
// Requests are addressed to https://AUTHORITY/PATH. An authority that the user
// routed goes to its base URL, which is trusted. Any other passes the guard:
// the name is resolved once, one forbidden address refuses the whole answer, and
// only the addresses that were checked are dialled.
package safehttp

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"
)

// The limits of RFC-ACDP-0006 §7.
const (
	maxRedirects   = 3
	connectTimeout = 5 * time.Second
	// DefaultTimeout is Config.Timeout unless that is set.
	DefaultTimeout = 30 * time.Second
)

// Config is documented as client.Network, which has the same fields.
type Config struct {
	Routes       map[string]string
	AllowedHosts []string
	RootCAs      *x509.CertPool
	LookupIP     func(ctx context.Context, host string) ([]netip.Addr, error)
	Dial         func(ctx context.Context, network, address string) (net.Conn, error)
	Timeout      time.Duration
}

// A Client is safe for concurrent use, and keeps its connections alive.
type Client struct {
	routes  map[string]route
	timeout time.Duration
	// Each route has a pool of its own, so that no request reuses a connection
	// that was trusted for another authority.
	guarded *http.Client
}

type route struct {
	base   *url.URL
	client *http.Client
}

// New checks the configuration and returns a client for it.
func New(config Config) (*Client, error) {
	bases, err := ParseRoutes(config.Routes)
	if err != nil {
		return nil, err
	}
	guard, err := newGuard(config)
	if err != nil {
		return nil, err
	}
	c := &Client{
		timeout: cmp.Or(config.Timeout, DefaultTimeout),
		routes:  make(map[string]route, len(bases)),
		guarded: &http.Client{Transport: newTransport(&tls.Config{RootCAs: config.RootCAs}, guard.dialChecked), CheckRedirect: checkRedirect},
	}
	for authority, base := range bases {
		c.routes[authority] = route{base, &http.Client{Transport: newRouteTransport(config, authority, base), CheckRedirect: checkRedirect}}
	}
	return c, nil
}

func newRouteTransport(config Config, authority string, base *url.URL) *http.Transport {
	transport := newTransport(routeTLS(authority, base, config.RootCAs), config.Dial)
	if config.Dial != nil {
		return transport
	}
	dialer := &net.Dialer{Timeout: connectTimeout}
	// Only here: a proxy would resolve a guarded name by itself, unchecked.
	transport.DialContext, transport.Proxy = dialer.DialContext, http.ProxyFromEnvironment
	if proxy, _ := transport.Proxy(&http.Request{URL: base}); proxy != nil && proxy.Scheme == "https" {
		// The proxy's own certificate is for its own name.
		transport.DialTLSContext = (&tls.Dialer{NetDialer: dialer, Config: &tls.Config{RootCAs: config.RootCAs}}).DialContext
	}
	return transport
}

func newTransport(settings *tls.Config, dial dialFunc) *http.Transport {
	return &http.Transport{
		DialContext:            dial,
		TLSClientConfig:        settings,
		TLSHandshakeTimeout:    2 * connectTimeout,
		ForceAttemptHTTP2:      true,
		DisableCompression:     true, // hashes and limits are about the bytes as they were sent
		MaxIdleConns:           512,
		MaxIdleConnsPerHost:    256,
		IdleConnTimeout:        time.Minute,
		MaxResponseHeaderBytes: 64 << 10,
	}
}

// Do sends a request that is addressed to https://AUTHORITY/PATH. The caller
// closes the response's body. A request has the timeout, and as long again
// after each MiB of its response, so a large file streams and a trickle fails.
func (c *Client) Do(request *http.Request) (*http.Response, error) {
	client, target, err := c.choose(request.URL)
	if err != nil {
		if request.Body != nil {
			request.Body.Close()
		}
		return nil, err
	}
	ctx, deadline := withSlidingDeadline(withPin(request.Context()), c.timeout)
	request = request.WithContext(ctx)
	request.URL, request.Host = target, ""
	response, err := client.Do(request)
	if err != nil {
		deadline.stop()
		return nil, err
	}
	response.Body = &timedBody{body: response.Body, deadline: deadline}
	return response, nil
}

// Timeout returns how long a request may take.
func (c *Client) Timeout() time.Duration { return c.timeout }

// CloseIdleConnections closes the connections that no request is using.
func (c *Client) CloseIdleConnections() {
	for _, route := range c.routes {
		route.client.CloseIdleConnections()
	}
	c.guarded.CloseIdleConnections()
}

func checkHTTPS(address *url.URL) error {
	switch {
	case address.Scheme != "https" || address.Hostname() == "":
		return refuse("only https:// addresses are fetched")
	case address.User != nil:
		return errCredentials
	}
	return nil
}

func (c *Client) choose(address *url.URL) (*http.Client, *url.URL, error) {
	if err := checkHTTPS(address); err != nil {
		return nil, nil, err
	}
	route, routed := c.routes[Authority(address.Host)]
	if !routed {
		return c.guarded, address, nil
	}
	target, err := below(route.base, address)
	return route.client, target, err
}

func checkRedirect(next *http.Request, via []*http.Request) error {
	switch {
	case origin(next.URL) != origin(via[0].URL):
		return refuse("a redirect leads to another scheme, host or port")
	case next.URL.User != nil:
		return errCredentials
	case len(via) > maxRedirects:
		return refuse(fmt.Sprintf("more than %d redirects", maxRedirects))
	}
	return nil
}

func origin(address *url.URL) string {
	defaultPort := ":443"
	if address.Scheme == "http" {
		defaultPort = ":80"
	}
	return address.Scheme + "://" + strings.TrimSuffix(strings.ToLower(address.Host), defaultPort)
}
