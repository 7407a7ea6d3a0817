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
	if r.Header.Get("Authorization") == "" {
		return registry.Anonymous, nil
	}
	token, err := bearerToken(r)
	if err != nil {
		return registry.Anonymous, err
	}
	return h.registry.Authenticate(r.Context(), token)
}

func bearerToken(r *http.Request) (string, error) {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return "", acdp.Errorf(acdp.NotAuthorized, "this registry takes only bearer tokens")
	}
	return strings.TrimSpace(token), nil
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
