package server

import (
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/kedge-acdp/kedge/acdp"
)

var errForeignHost = acdp.Errorf(acdp.NotAuthorized, "on loopback this server answers only to its own name, to localhost and to a loopback address")

// RefuseForeignHosts keeps a web page from reaching a server on this machine by
// pointing a name of its own at loopback. The server's own names are let through.
func RefuseForeignHosts(next http.Handler, names ...string) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if isForeignHost(r, names...) {
			writeRefusal(w, errForeignHost.HTTPStatus(), errForeignHost)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// isForeignHost lets TLS pass, where the browser has compared the name with the certificate.
func isForeignHost(r *http.Request, names ...string) bool {
	local, _ := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	if r.TLS != nil || local == nil || !local.IP.IsLoopback() {
		return false
	}
	host := hostName(r.Host)
	if address, err := netip.ParseAddr(host); err == nil && address.Unmap().IsLoopback() {
		return false
	}
	return host != "localhost" && !slices.ContainsFunc(names, func(name string) bool { return hostName(name) == host })
}

func hostName(host string) string {
	return strings.TrimSuffix(strings.ToLower((&url.URL{Host: host}).Hostname()), ".")
}
