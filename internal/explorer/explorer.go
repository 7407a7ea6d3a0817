// Package explorer is a registry's explorer: read-only pages for people, drawn on the
// server from embedded templates.
//
// Every page is made by a visit, which reads the registry as an anonymous reader
// and within a budget. So a page cannot show what the protocol would hide, and no
// record can make one slow.
package explorer

import (
	"bytes"
	"errors"
	"html/template"
	"math"
	"net/http"
	"net/netip"
	"strconv"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/registry"
)

// All paths but the home page share a prefix, which keeps them clear of those
// that ACDP may add.
const (
	recordsPath = "/explore/records/"
	whoPath     = "/explore/who"
	assetsPath  = "/explore/assets/"
)

// No source allows a connection, so no script can send a chosen file anywhere.
const contentSecurityPolicy = "default-src 'none'; script-src 'self'; worker-src 'self'; style-src 'self'; " +
	"img-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// A Route answers a GET from the client at source. It returns only failures of the
// registry itself, and has then written nothing.
type Route func(w http.ResponseWriter, r *http.Request, source netip.Addr) error

// Routes returns the explorer's routes, by their http.ServeMux patterns.
func Routes(reg *registry.Registry) map[string]Route {
	routes := map[string]Route{
		"/{$}":                 pageRoute(reg, (*visit).home),
		recordsPath + "{uuid}": pageRoute(reg, (*visit).record),
		whoPath:                pageRoute(reg, (*visit).who),
	}
	for name, asset := range assets() {
		routes[assetsPath+name] = asset.serve
	}
	return routes
}

// A page is a template with its content, or else a redirect.
type page struct {
	template string
	status   int
	redirect string

	Title     string
	Authority string
	Content   any
}

// Is reports whether the page is of the named template.
func (p page) Is(template string) bool { return p.template == template }

func pageRoute(reg *registry.Registry, build func(*visit) (page, error)) Route {
	return func(w http.ResponseWriter, r *http.Request, source netip.Addr) error {
		p, err := page{}, admit(reg, source)
		if err == nil {
			p, err = newVisit(reg, r).run(build)
		}
		if refusal, ok := errors.AsType[*acdp.Error](err); ok {
			p = refusalPage(w.Header(), refusal)
		} else if err != nil {
			return err
		}
		p.Authority = reg.Authority()
		return p.write(w, r)
	}
}

func admit(reg *registry.Registry, source netip.Addr) error {
	if err := reg.SpendRead(registry.Anonymous, source); err != nil || !reg.RequiresLogin() {
		return err
	}
	return acdp.Errorf(acdp.NotAuthorized, "this registry serves only readers who have logged in")
}

func refusalPage(header http.Header, refusal *acdp.Error) page {
	p := page{template: "refusal", status: refusal.HTTPStatus(), Title: "That did not work", Content: refusal}
	switch refusal.Code {
	case acdp.NotFound:
		p.Title = "No public record here"
		if errors.Is(refusal, acdp.ErrWithheld) {
			p.Title = "Removed by policy"
		}
	case acdp.NotAuthorized:
		p.Title = "This registry needs a login"
	case acdp.RateLimited:
		p.Title = "Too many requests"
		header.Set("Retry-After", strconv.Itoa(max(1, int(math.Ceil(refusal.RetryAfter.Seconds())))))
	}
	return p
}

func (p page) write(w http.ResponseWriter, r *http.Request) error {
	if p.redirect != "" {
		http.Redirect(w, r, p.redirect, http.StatusSeeOther)
		return nil
	}
	var html bytes.Buffer
	if err := templates()[p.template].Execute(&html, p); err != nil {
		return err
	}
	// A status may change at any moment, so not even the browser keeps a page.
	send(w, max(p.status, http.StatusOK), "text/html; charset=utf-8", "no-store", html.Bytes())
	return nil
}

func send(w http.ResponseWriter, status int, contentType, cacheControl string, body []byte) {
	header := w.Header()
	header.Set("Content-Type", contentType)
	header.Set("Content-Length", strconv.Itoa(len(body)))
	header.Set("Cache-Control", cacheControl)
	header.Set("Content-Security-Policy", contentSecurityPolicy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "no-referrer")
	w.WriteHeader(status)
	_, _ = w.Write(body) // nobody is left to tell
}

var templateFunctions = template.FuncMap{
	"asset":     assetURL,
	"text":      text,
	"lines":     lines,
	"plain":     plain,
	"short":     func(s string) string { return clip(s, maxShortText) },
	"brief":     brief,
	"count":     count,
	"number":    number,
	"when":      when,
	"recordURL": recordURL,
	"searchURL": searchURL,
	"whoURL":    whoURL,
}
