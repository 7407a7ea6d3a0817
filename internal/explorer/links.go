package explorer

import (
	"html/template"
	"net/url"
	"path"
	"regexp"
	"strings"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/internal/safehttp"
)

// linkFunctions turn paths into addresses. Every address in a template comes from one.
func (s *site) linkFunctions() template.FuncMap {
	at := func(path string) string { return s.base + path }
	about := func(page string) func(acdp.ID) string {
		return func(id acdp.ID) string { return at(s.pathOf(page, id)) }
	}
	return template.FuncMap{
		"at":         at,
		"asset":      func(name string) string { return at(assetPath(name)) },
		"recordURL":  about(recordsPath),
		"sourcesURL": about(sourcesPath),
		"impactURL":  about(impactPath),
		"searchURL":  func(filter, value string) string { return at(searchPath(filter, value)) },
		"whoURL": func(scheme, hash string) string {
			return at(withParameters(whoPath, url.Values{}, "artifact", scheme+"="+hash))
		},
		"isLocal": s.isLocal,
		"public":  s.scope,
	}
}

// scope stands before "record", where a page speaks of all that it can see.
func (s *site) scope() string {
	if s.isLocal() {
		return "readable "
	}
	return "public "
}

// pathOf returns a page about a record. It names the authority unless the host does.
func (s *site) pathOf(page string, id acdp.ID) string {
	if s.isLocal() || id.Authority() != s.authority {
		page += url.PathEscape(id.Authority()) + "/"
	}
	return page + url.PathEscape(path.Base(string(id)))
}

// searchPath lists the records of every status that pass one filter.
func searchPath(filter, value string) string {
	return "/?" + url.Values{filter: {value}, "status": {"any"}}.Encode()
}

// registryURL returns where a command reaches this registry. The Host header
// supplies a port, and counts only if it names this authority: behind a proxy it
// may name the inner address.
func (v *visit) registryURL() string {
	address, authority := url.URL{Scheme: "https", Host: v.request.Host}, v.site.authority
	switch {
	case v.site.isLocal():
		return v.site.localRegistry
	case authority == "localhost" && safehttp.IsLoopback(address.Hostname()):
		if v.request.TLS == nil {
			address.Scheme = "http"
		}
	case authority == "localhost":
		return client.DefaultRegistry
	case address.Hostname() != authority:
		address.Host = authority
	}
	return address.String()
}

// A command is the quoted words of a command line.
type command []string

// command returns a kedge command that talks to this registry.
func (v *visit) command(words ...string) command {
	if at := v.registryURL(); at != client.DefaultRegistry {
		words = append(words, "--registry", at)
	}
	line := command{"kedge"}
	for _, word := range append(words, v.site.localFlags...) {
		line = append(line, shellQuote(word))
	}
	return line
}

var needsNoQuotes = regexp.MustCompile(`^[\w./:-][\w./:=-]*$`)

// shellQuote makes one word of a POSIX shell.
func shellQuote(word string) string {
	if needsNoQuotes.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}
