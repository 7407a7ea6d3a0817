package did

import (
	"errors"
	"net/url"
	"regexp"
	"strconv"
	"strings"
)

const webPrefix = "did:web:"

var (
	webSyntax   = regexp.MustCompile(`^did:web:[A-Za-z0-9._%-]+(:[A-Za-z0-9._%-]+)*$`)
	hostAndPort = regexp.MustCompile(`^([A-Za-z0-9_-]+(\.[A-Za-z0-9_-]+)*\.?|\[[0-9A-Fa-f:.]+\])(:[0-9]+)?$`)
)

// IsWeb reports whether a DID or DID URL has the method did:web.
func IsWeb(did string) bool { return strings.HasPrefix(did, webPrefix) }

// Web returns the did:web of an authority: a host with an optional port.
func Web(authority string) string {
	return webPrefix + strings.ReplaceAll(authority, ":", "%3A")
}

// WebURL returns the address of a did:web's document. In the DID a colon starts
// a path segment, and %3A after the host starts a port. The path keeps its escapes.
func WebURL(did string) (*url.URL, error) {
	if len(did) > maxDID || !webSyntax.MatchString(did) {
		return nil, errors.New("not a did:web such as did:web:example.com or did:web:example.com:team")
	}
	segments := strings.Split(did[len(webPrefix):], ":")
	for i, escaped := range segments {
		segment, err := url.PathUnescape(escaped)
		if err != nil || segment == "." || segment == ".." || strings.ContainsAny(segment, `/\`) {
			return nil, errors.New("invalid did:web: a part has a bad escape, a slash or only dots")
		}
		segments[i] = segment
	}
	address := &url.URL{Scheme: "https", Host: segments[0], Path: "/.well-known/did.json"}
	if !validAuthority(address.Host) {
		return nil, errors.New("invalid did:web: it does not start with a host and an optional port")
	}
	if _, path, hasPath := strings.Cut(did[len(webPrefix):], ":"); hasPath {
		address.Path = "/" + strings.Join(segments[1:], "/") + "/did.json"
		// To a server, %40 and @ may be different paths.
		address.RawPath = "/" + strings.ReplaceAll(path, ":", "/") + "/did.json"
	}
	return address, nil
}

func validAuthority(authority string) bool {
	parsed, err := url.Parse("https://" + authority)
	if err != nil || !hostAndPort.MatchString(authority) {
		return false
	}
	port, err := strconv.ParseUint(parsed.Port(), 10, 16)
	return parsed.Port() == "" || err == nil && port > 0
}
