package safehttp

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

var isAuthority = regexp.MustCompile(`^([A-Za-z0-9._-]+|\[[0-9A-Fa-f:.]+\])(:[0-9]+)?$`).MatchString

// Authority returns the one spelling of HOST or HOST:PORT that routes are kept under.
func Authority(host string) string {
	return strings.TrimSuffix(strings.ToLower(host), ":443")
}

// ParseRoutes checks routes, and returns their base URLs by [Authority].
func ParseRoutes(routes map[string]string) (map[string]*url.URL, error) {
	parsed := make(map[string]*url.URL, len(routes))
	for name, rawURL := range routes {
		if !isAuthority(name) {
			return nil, fmt.Errorf("the authority %q is not of the form HOST or HOST:PORT", name)
		}
		base, err := ParseBase(rawURL)
		if err != nil {
			return nil, fmt.Errorf("the URL of %s: %w", name, err)
		}
		if parsed[Authority(name)] != nil {
			return nil, fmt.Errorf("%s has two routes", Authority(name))
		}
		parsed[Authority(name)] = base
	}
	return parsed, nil
}

// ParseBase checks a base URL that the user gave, and drops a final slash. Its
// errors do not repeat the URL, which may hold a password.
func ParseBase(rawURL string) (*url.URL, error) {
	base, err := url.Parse(strings.TrimRight(rawURL, "/"))
	switch {
	case err != nil || base.Scheme != "https" && base.Scheme != "http" || !isAuthority(base.Host):
		return nil, errors.New("it is not of the form https://HOST[:PORT][/PATH]")
	case base.User != nil || base.RawQuery != "" || base.Fragment != "":
		return nil, errors.New("it must not hold a user name, a query or a fragment")
	case base.Scheme == "http" && !IsLoopback(base.Hostname()):
		return nil, errors.New("plain http is only for this machine; use https")
	}
	base.Host = strings.ToLower(base.Host)
	return base, nil
}

// IsLoopback reports whether a host, without a port, names this machine.
func IsLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || err == nil && address.IsLoopback()
}

// below moves an address under a base URL, and keeps its escapes as they are.
func below(base, address *url.URL) (*url.URL, error) {
	if slices.Contains(strings.Split(address.Path, "/"), "..") {
		return nil, refuse("the path climbs out of its host's base URL")
	}
	target := *base
	target.Path = base.Path + address.Path
	target.RawPath = base.EscapedPath() + address.EscapedPath()
	target.RawQuery = address.RawQuery
	return &target, nil
}
