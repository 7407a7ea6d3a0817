package client

import (
	"context"
	"crypto/x509"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/kedge-acdp/kedge/internal/safehttp"
)

// ErrRefused marks an address from a record that is not safe to fetch.
var ErrRefused = safehttp.ErrRefused

// A Network says how to reach registries, did:web hosts and data. The zero
// value is strict: HTTPS, public addresses and the system's certificates only.
type Network struct {
	// Routes gives an authority (HOST or HOST:PORT) a base URL. The URL is
	// trusted, so it may be private. Plain http is only for loopback.
	Routes map[string]string

	// AllowedHosts (HOST or HOST:PORT) may have private or loopback addresses.
	AllowedHosts []string

	// RootCAs, if set, replaces the system's certificate authorities.
	RootCAs *x509.CertPool

	// LookupIP, if set, replaces DNS for authorities without a route.
	LookupIP func(ctx context.Context, host string) ([]netip.Addr, error)

	// Dial, if set, opens every connection. It is given a route's host as it is,
	// and otherwise an IP address that has been checked.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)

	// Timeout is how long a host may take over one answer, by default 30 seconds. A
	// large answer gets as long again for each MiB.
	Timeout time.Duration
}

// WithRegistry returns a copy of n that reaches the registry at rawURL, and the
// authority that this registry serves: the one that n already routes to rawURL,
// or else the URL's host, which for any loopback URL is "localhost".
func (n Network) WithRegistry(rawURL string) (Network, string, error) {
	base, err := safehttp.ParseBase(rawURL)
	if err != nil {
		return Network{}, "", fmt.Errorf("the registry's URL: %w", err)
	}
	routes, err := safehttp.ParseRoutes(n.Routes)
	if err != nil {
		return Network{}, "", err
	}
	n.Routes = map[string]string{}
	var served []string
	for authority, route := range routes {
		n.Routes[authority] = route.String()
		if *route == *base {
			served = append(served, authority)
		}
	}
	host := hostAuthority(base)
	switch {
	// A route also overrides where the authority's own address, https://HOST, leads.
	case slices.Contains(served, host), routes[host] != nil && base.String() == "https://"+host:
		return n, host, nil
	case len(served) > 0:
		return n, slices.Min(served), nil
	case routes[host] != nil:
		return Network{}, "", fmt.Errorf("the authority %s cannot be at both %s and %s", host, base, routes[host])
	}
	n.Routes[host] = base.String()
	return n, host, nil
}

// hostAuthority drops the port, since the authority in a ctx_id has none.
func hostAuthority(base *url.URL) string {
	if safehttp.IsLoopback(base.Hostname()) {
		return "localhost"
	}
	return strings.TrimSuffix(base.Host, ":"+base.Port())
}

func (n Network) httpClient() (*safehttp.Client, error) {
	return safehttp.New(safehttp.Config(n))
}
