// Package address finds the record that an explorer's page is about.
package address

import (
	"cmp"
	"net/url"
	"regexp"
	"strings"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/safehttp"
)

// A path has the record's authority where that is not the host of the page.
var recordPath = regexp.MustCompile(`/explore/(?:records|sources|impact)/(?:([^/]+)/)?([^/]+)/?$`)

// Record returns the ctx_id of the record whose page has the address, if it is one.
func Record(address string) (id acdp.ID, isPage bool) {
	page, err := url.Parse(address)
	if err != nil || page.Scheme != "http" && page.Scheme != "https" {
		return "", false
	}
	parts, host := recordPath.FindStringSubmatch(page.Path), strings.ToLower(page.Hostname())
	if parts == nil {
		return "", false
	}
	if safehttp.IsLoopback(host) {
		host = "localhost"
	}
	id, err = acdp.ParseID("acdp://" + cmp.Or(parts[1], host) + "/" + parts[2])
	return id, err == nil
}
