// Package explorer has read-only pages for people, drawn on the server from embedded
// templates. A registry serves them to anyone, and kedge explore to its own user.
//
// Every page is made by a visit, which reads a source within a budget. A registry's
// source reads as an anonymous reader. So a page cannot show what the protocol would
// hide, and no record can make one slow. Verdicts come from package trust.
package explorer

import (
	"bytes"
	"html/template"
	"net/http"
	"net/netip"
	"strconv"
	"strings"
	"sync"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/registry"
)

// All paths but the home page share a prefix, which keeps them clear of those
// that ACDP may add.
const (
	pagesPath   = "/explore/"
	recordsPath = pagesPath + "records/"
	sourcesPath = pagesPath + "sources/"
	impactPath  = pagesPath + "impact/"
	whoPath     = pagesPath + "who"
	changesPath = pagesPath + "changes"
	callsPath   = pagesPath + "calls"
	assetsPath  = pagesPath + "assets/"
)

// No source allows a connection, so no script can send a chosen file anywhere.
const contentSecurityPolicy = "default-src 'none'; script-src 'self'; worker-src 'self'; style-src 'self'; " +
	"img-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// A Route answers a GET from the client at source. It returns only failures of the
// registry itself, and has then written nothing.
type Route func(w http.ResponseWriter, r *http.Request, source netip.Addr) error

// Routes returns the routes of a registry's own explorer, by their http.ServeMux patterns.
func Routes(reg *registry.Registry) map[string]Route {
	s := &site{
		authority: reg.Authority(), callCost: callCost,
		admit: func(from netip.Addr) error { return admit(reg, from) },
		open:  func(v *visit) source { return newRegistrySource(reg, v) },
	}
	return s.routes()
}

// A site is the pages over one kind of source.
type site struct {
	authority string
	// These two are set for kedge explore: what each path starts with, and the registry's URL.
	base, localRegistry string
	localFlags          []string // what else its commands need to reach that registry

	admit     func(netip.Addr) error
	open      func(*visit) source
	callCost  int
	templates func() map[string]*template.Template
}

func (s *site) isLocal() bool { return s.base != "" }

// reaches reports whether the site can show a record. A registry asks no other.
func (s *site) reaches(id acdp.ID) bool { return s.isLocal() || id.Authority() == s.authority }

func (s *site) routes() map[string]Route {
	s.templates = sync.OnceValue(s.parseTemplates)
	routes := map[string]Route{
		"/{$}": s.route((*visit).home), whoPath: s.route((*visit).who), changesPath: s.route((*visit).changes), callsPath: s.route((*visit).calls),
		pagesPath: s.route((*visit).stray),
	}
	for path, build := range map[string]func(*visit) (page, error){recordsPath: (*visit).record, sourcesPath: (*visit).sources, impactPath: (*visit).impact} {
		routes[path+"{uuid}"], routes[path+"{authority}/{uuid}"] = s.route(build), s.route(build)
	}
	for name, asset := range assets() {
		routes[assetsPath+name] = asset.serve
	}
	return routes
}

// stray answers an address that is no page's, or is one with a slash at its end.
func (v *visit) stray() (page, error) {
	path := strings.TrimPrefix(v.request.URL.EscapedPath(), v.site.base)
	switch trimmed, hadSlash := strings.CutSuffix(path, "/"); {
	case path == pagesPath:
		return page{redirect: withParameters("/", v.request.URL.Query())}, nil
	case hadSlash:
		return page{redirect: withParameters(trimmed, v.request.URL.Query())}, nil
	}
	return page{template: "refusal", status: http.StatusNotFound, Title: "No such page", Content: refusal{Kind: "stray"}}, nil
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

func (s *site) route(build func(*visit) (page, error)) Route {
	return func(w http.ResponseWriter, r *http.Request, from netip.Addr) error {
		v, p, err := newVisit(s, r), page{}, s.admit(from)
		if err == nil {
			p, err = v.run(build)
		}
		if err != nil && acdp.CodeOf(err) == "" && !s.isLocal() {
			return err
		} else if err != nil {
			p = v.refusalPage(w.Header(), err)
		}
		p.Authority = s.authority
		return s.write(w, r, p)
	}
}

func admit(reg *registry.Registry, source netip.Addr) error {
	if err := reg.SpendRead(registry.Anonymous, source); err != nil || !reg.RequiresLogin() {
		return err
	}
	return acdp.Errorf(acdp.NotAuthorized, "this registry serves only readers who have logged in")
}

func (s *site) write(w http.ResponseWriter, r *http.Request, p page) error {
	if p.redirect != "" {
		http.Redirect(w, r, s.base+p.redirect, http.StatusSeeOther)
		return nil
	}
	var html bytes.Buffer
	if err := s.templates()[p.template].Execute(&html, p); err != nil {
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
