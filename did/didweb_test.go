package did_test

import (
	"net/url"
	"path"
	"testing"

	"github.com/kedge-acdp/kedge/did"
)

// webURLs has an empty address for each DID that must be refused.
var webURLs = map[string]string{
	"did:web:example.com":              "https://example.com/.well-known/did.json",
	"did:web:example.com%3a8443:a:b":   "https://example.com:8443/a/b/did.json",
	"did:web:example.com:a%20b%3Fc":    "https://example.com/a%20b%3Fc/did.json",
	"did:web:example.com:a%40b:c%3ad":  "https://example.com/a%40b/c%3ad/did.json",
	"did:web:%5B%3A%3A1%5D":            "https://[::1]/.well-known/did.json",
	did.Web("example.com:8443"):        "https://example.com:8443/.well-known/did.json",
	"did:web:":                         "",
	"did:web:example.com:":             "",
	"did:web:example.com#key-1":        "",
	"did:web:example.com/path":         "",
	"did:web:example.com%2Fpath":       "",
	"did:web:user%40example.com":       "",
	"did:web:example.com%23.evil.test": "",
	"did:web:example.com%3A0":          "",
	"did:web:example.com%3A65536":      "",
	"did:web:example.com:..:admin":     "",
	"did:web:example.com:%2E%2E":       "",
	"did:web:example.com:a%2Fb":        "",
	"did:web:example.com:%zz":          "",
	"did:web:%5B1%5D":                  "",
	"did:example:example.com":          "",
}

func TestWebURL(t *testing.T) {
	for id, want := range webURLs {
		got := ""
		if address, err := did.WebURL(id); err == nil {
			got = address.String()
		}
		if got != want {
			t.Errorf("WebURL(%q) = %q, want %q", id, got, want)
		}
	}
}

// The text of the address means the same host and path as the DID did.
func FuzzWebURL(f *testing.F) {
	for id := range webURLs {
		f.Add(id)
	}
	f.Fuzz(func(t *testing.T, id string) {
		address, err := did.WebURL(id)
		if err != nil {
			return
		}
		read, err := url.Parse(address.String())
		if err != nil || read.Host != address.Host || read.Path != path.Clean(address.Path) ||
			read.User != nil || read.RawQuery != "" || read.Fragment != "" {
			t.Errorf("%q gives %q, which reads back as %#v (%v)", id, address, read, err)
		}
	})
}
