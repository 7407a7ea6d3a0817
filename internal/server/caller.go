package server

import (
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/registry"
)

// reader returns who has logged in. Bad credentials are an error, so that an
// expired token is never mistaken for records that have gone.
func (h *Handler) reader(r *http.Request) (string, error) {
	credentials := r.Header.Get("Authorization")
	if credentials == "" {
		return registry.Anonymous, nil
	}
	scheme, token, _ := strings.Cut(credentials, " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return registry.Anonymous, acdp.Errorf(acdp.NotAuthorized, "this registry takes only bearer tokens")
	}
	return h.registry.Authenticate(strings.TrimSpace(token))
}

// source returns the client's address. Each proxy appends its own peer to
// X-Forwarded-For, so the list is believed from the right, as far as it was
// written by trusted proxies.
func (h *Handler) source(r *http.Request) netip.Addr {
	source, _ := parseAddress(r.RemoteAddr)
	if !h.isProxy(source) {
		return source
	}
	hops := strings.Split(strings.Join(r.Header.Values("X-Forwarded-For"), ","), ",")
	for _, hop := range slices.Backward(hops) {
		address, ok := parseAddress(strings.TrimSpace(hop))
		if !ok {
			break
		}
		if source = address; !h.isProxy(source) {
			break
		}
	}
	return source
}

func (h *Handler) isProxy(address netip.Addr) bool {
	return slices.ContainsFunc(h.proxies, func(proxy netip.Prefix) bool { return proxy.Contains(address) })
}

// parseAddress reads an IP address with or without a port.
func parseAddress(text string) (netip.Addr, bool) {
	withPort, err := netip.ParseAddrPort(text)
	address := withPort.Addr()
	if err != nil {
		address, err = netip.ParseAddr(text)
	}
	return address.Unmap().WithZone(""), err == nil
}
