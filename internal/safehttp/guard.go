package safehttp

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"sync/atomic"
	"time"

	"code.dny.dev/ssrf"
)

type dialFunc = func(ctx context.Context, network, address string) (net.Conn, error)

var (
	publicRanges = ssrf.New()
	// Overlay networks such as Tailscale number their hosts from this range.
	sharedRange = netip.MustParsePrefix("100.64.0.0/10")
)

type guard struct {
	allowed map[string]bool // HOST, for any port, or HOST:PORT
	lookup  func(ctx context.Context, host string) ([]netip.Addr, error)
	dial    dialFunc
}

func newGuard(config Config) (*guard, error) {
	g := &guard{allowed: map[string]bool{}, lookup: config.LookupIP, dial: config.Dial}
	for _, host := range config.AllowedHosts {
		if !isAuthority(host) {
			return nil, fmt.Errorf("the allowed host %q is not of the form HOST or HOST:PORT", host)
		}
		g.allowed[strings.ToLower(host)] = true
	}
	if g.lookup == nil {
		g.lookup = func(ctx context.Context, host string) ([]netip.Addr, error) {
			return net.DefaultResolver.LookupNetIP(ctx, "ip", host)
		}
	}
	if g.dial == nil {
		g.dial = new(net.Dialer).DialContext
	}
	return g, nil
}

// A pin keeps a request's checked addresses for its redirects, which never leave the host.
type (
	pin    = atomic.Pointer[[]netip.Addr]
	pinKey struct{}
)

func withPin(ctx context.Context) context.Context {
	return context.WithValue(ctx, pinKey{}, new(pin))
}

func (g *guard) dialChecked(ctx context.Context, network, hostPort string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	host, port, err := net.SplitHostPort(strings.ToLower(hostPort))
	if err != nil {
		return nil, err
	}
	pinned := ctx.Value(pinKey{}).(*pin)
	if pinned.Load() == nil {
		addresses, err := g.checkedAddresses(ctx, host, port)
		if err != nil {
			return nil, err
		}
		pinned.Store(&addresses)
	}
	return g.dialAny(ctx, network, *pinned.Load(), port)
}

func (g *guard) checkedAddresses(ctx context.Context, host, port string) ([]netip.Addr, error) {
	addresses, err := g.resolve(ctx, host)
	if err != nil {
		return nil, err
	}
	hostPort := net.JoinHostPort(host, port)
	allowed := g.allowed[hostPort] || g.allowed[strings.TrimSuffix(hostPort, ":"+port)]
	checked := make([]netip.Addr, len(addresses))
	for i, address := range addresses {
		checked[i] = address.Unmap()
		if permitted := isPublic(checked[i]) || allowed && isIntranet(checked[i]); !permitted {
			return nil, ErrPrivate
		}
	}
	return checked, nil
}

func (g *guard) resolve(ctx context.Context, host string) ([]netip.Addr, error) {
	if literal, err := netip.ParseAddr(host); err == nil {
		return []netip.Addr{literal}, nil
	}
	addresses, err := g.lookup(ctx, host)
	if err == nil && len(addresses) == 0 {
		err = &net.DNSError{Err: "no address", Name: host, IsNotFound: true}
	}
	return addresses, err
}

// dialAny tries the addresses in order. A silent one gets half of the time that is left.
func (g *guard) dialAny(ctx context.Context, network string, addresses []netip.Addr, port string) (conn net.Conn, err error) {
	deadline, _ := ctx.Deadline()
	for i, address := range addresses {
		share := time.Until(deadline)
		if i < len(addresses)-1 {
			share /= 2
		}
		attempt, cancel := context.WithTimeout(ctx, share)
		conn, err = g.dial(attempt, network, net.JoinHostPort(address.String(), port))
		cancel()
		if err == nil || ctx.Err() != nil {
			break
		}
	}
	return conn, err
}

func isPublic(address netip.Addr) bool {
	// On an IPv6-only network every IPv4 host appears inside this prefix.
	if ssrf.IPv6NAT64Prefix.Contains(address) {
		address = netip.AddrFrom4([4]byte(address.AsSlice()[12:]))
	}
	return address.IsValid() && publicRanges.SafeAddr(address) == nil
}

// isIntranet leaves out link-local addresses, where cloud metadata services live.
func isIntranet(address netip.Addr) bool {
	return address.IsPrivate() || address.IsLoopback() || sharedRange.Contains(address)
}
