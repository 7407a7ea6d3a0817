package explorer

import (
	"net/url"
	"path"
	"regexp"
	"strings"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/internal/safehttp"
)

// recordURL returns the page of one of this registry's records.
func recordURL(id acdp.ID) string { return recordsPath + path.Base(string(id)) }

// searchURL lists the records of every status that pass one filter.
func searchURL(filter, value string) string {
	return "/?" + url.Values{filter: {value}, "status": {"any"}}.Encode()
}

func whoURL(scheme, hash string) string {
	return whoPath + "?" + url.Values{"artifact": {scheme + "=" + hash}}.Encode()
}

// registryURL returns where a command reaches this registry. The Host header
// supplies a port, and counts only if it names this authority: behind a proxy it
// may name the inner address.
func (v *visit) registryURL() string {
	address, authority := url.URL{Scheme: "https", Host: v.request.Host}, v.registry.Authority()
	switch {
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
	for _, word := range words {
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
