// Package server puts a registry on HTTP: routes, media types, cache headers,
// the error envelope, and bounds on what one client can make it hold.
package server

import (
	"cmp"
	"fmt"
	"log/slog"
	"net/http"
	"net/netip"
	"path"
	"runtime/debug"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/explorer"
	"github.com/kedge-acdp/kedge/internal/registry"
)

// Options configure a Handler.
type Options struct {
	// TrustedProxies may name the client in X-Forwarded-For.
	TrustedProxies []netip.Prefix
	// Log gets the registry's own failures, never a request's content. By default it is slog's.
	Log *slog.Logger
	// LogRequests adds a line for each request.
	LogRequests bool
	// Metrics, if set, count the requests.
	Metrics *Metrics
}

// A Handler serves the ACDP endpoints of one registry.
type Handler struct {
	registry    *registry.Registry
	proxies     []netip.Prefix
	log         *slog.Logger
	logRequests bool
	metrics     *Metrics
	mux         *http.ServeMux
	routes      []string

	open          openRequests
	largeRequests *semaphore.Weighted
	largeInWork   *semaphore.Weighted
	largeAnswers  *semaphore.Weighted
	bulkInWork    *semaphore.Weighted
}

// An endpoint writes a successful answer, or returns an error without writing.
type endpoint func(w http.ResponseWriter, r *http.Request) error

// A readEndpoint is an endpoint that knows who is reading.
type readEndpoint func(w http.ResponseWriter, r *http.Request, reader string) error

// NewHandler returns the handler of a registry.
func NewHandler(reg *registry.Registry, options Options) *Handler {
	h := &Handler{
		registry:      reg,
		proxies:       options.TrustedProxies,
		log:           cmp.Or(options.Log, slog.Default()),
		logRequests:   options.LogRequests,
		metrics:       options.Metrics,
		mux:           http.NewServeMux(),
		largeRequests: semaphore.NewWeighted(maxLargeRequests),
		largeInWork:   semaphore.NewWeighted(maxLargeInWork),
		largeAnswers:  semaphore.NewWeighted(maxLargeAnswerBytes),
		bulkInWork:    semaphore.NewWeighted(maxBulkInWork),
		open:          openRequests{byAddress: make(map[netip.Addr]int)},
	}
	// A busy node is alive, and must not be restarted for it.
	h.routeUnlimited(http.MethodGet, "/healthz", h.alive)
	h.route(http.MethodGet, "/readyz", h.ready)
	h.route(http.MethodGet, "/.well-known/acdp.json", h.capabilities)
	h.route(http.MethodGet, "/.well-known/did.json", h.document)
	h.route(http.MethodPost, "/auth/challenge", h.challenge)
	h.route(http.MethodPost, "/auth/token", h.token)
	h.route(http.MethodPost, "/auth/static/issue", h.staticTokens(reg.IssueToken))
	h.route(http.MethodPost, "/auth/static/revoke", h.staticTokens(reg.RevokeToken))
	h.route(http.MethodGet, "/auth/static/tokens", h.staticTokens(reg.ListTokens))

	h.route(http.MethodPost, "/contexts", h.publish)
	h.route(http.MethodPost, "/contexts/{id}/retract", h.appendEvent(acdp.Retraction))
	h.route(http.MethodPost, "/contexts/{id}/republish", h.appendEvent(acdp.Republication))
	h.route(http.MethodPost, "/contexts/{id}/withhold", h.withhold)

	h.routeRead("/contexts/{id}", h.envelope)
	h.routeRead("/contexts/{id}/body", h.body)
	h.routeRead("/lineages/{id}", h.lineage)
	h.routeRead("/lineages/{id}/current", h.current)
	h.routeRead("/contexts/search", h.search)
	h.routeRead("/anchors/{hash}", h.search)
	h.routeRead("/copies/{hash}", h.copies)
	h.routeRead("/keys/{fingerprint}/users", h.keyUsers)
	h.routeRead("/log/checkpoint", h.checkpoint)
	h.routeRead("/log/proof", h.proof)
	h.routeRead("/log/entries", h.entries)
	h.routeFeed()
	h.routeBulkReads()
	h.routeKeyless()

	for pattern, serve := range explorer.Routes(reg) {
		h.route(http.MethodGet, pattern, func(w http.ResponseWriter, r *http.Request) error { return serve(w, r, h.source(r)) })
	}

	h.refuse("/", errNoRoute)
	return h
}

var errNoRoute = acdp.Errorf(acdp.NotFound, "no such endpoint")

func (h *Handler) route(method, pattern string, serve endpoint) {
	h.routeUnlimited(method, pattern, h.admitted(serve))
}

func (h *Handler) routeUnlimited(method, pattern string, serve endpoint) {
	h.routes = append(h.routes, method+" "+pattern)
	h.mux.Handle(pattern, h.only(method, serve))
}

// only checks the method itself, since the mux would refuse in plain text.
func (h *Handler) only(method string, serve endpoint) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != method && (r.Method != http.MethodHead || method != http.MethodGet) {
			refuseMethod(w, method)
		} else if err := serve(w, r); err != nil {
			h.writeError(w, r, err)
		}
	})
}

func refuseMethod(w http.ResponseWriter, allowed string) {
	w.Header().Set("Allow", allowed)
	writeRefusal(w, http.StatusMethodNotAllowed, acdp.Errorf(acdp.SchemaViolation, "this endpoint takes %s", allowed))
}

func (h *Handler) routeRead(pattern string, serve readEndpoint) {
	h.route(http.MethodGet, pattern, h.asReader(serve))
}

func (h *Handler) asReader(serve readEndpoint) endpoint {
	return func(w http.ResponseWriter, r *http.Request) error {
		reader, badToken := h.reader(r)
		if err := cmp.Or(h.registry.SpendRead(reader, h.source(r)), badToken); err != nil {
			return err
		}
		return serve(w, r, reader)
	}
}

func (h *Handler) refuse(pattern string, refusal error) {
	h.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) { h.writeError(w, r, refusal) })
}

func (h *Handler) ServeHTTP(to http.ResponseWriter, r *http.Request) {
	w, start := &reply{ResponseWriter: to, largeAnswers: h.largeAnswers}, time.Now()
	defer func() {
		w.release()
		h.observe(r, w.status, time.Since(start))
	}()
	defer func() {
		if cause := recover(); cause == http.ErrAbortHandler { //nolint:errorlint // a panic's value is never wrapped
			panic(cause)
		} else if cause != nil {
			h.writeError(w, r, fmt.Errorf("panic: %v\n%s", cause, debug.Stack()))
		}
	}()
	// A proxy may pass any name on, and makes the registry no secret of this machine's.
	if len(h.proxies) == 0 && isForeignHost(r, h.registry.Authority()) {
		h.writeError(w, r, errForeignHost)
		return
	}
	escaped := r.URL.EscapedPath()
	if strings.HasPrefix(escaped, unescapedIDPrefix) {
		r = withEscapedID(r, escaped)
	} else if !strings.HasPrefix(escaped, "/") || strings.TrimSuffix(path.Clean(escaped), "/") != strings.TrimSuffix(escaped, "/") {
		h.writeError(w, r, errNoRoute) // instead of the mux's redirect
		return
	}
	h.mux.ServeHTTP(w, r)
}

// Some clients and proxies decode a ctx_id before they send it (RFC-ACDP-0003 §4).
const unescapedIDPrefix = "/contexts/acdp://"

func withEscapedID(r *http.Request, escaped string) *http.Request {
	r = r.Clone(r.Context())
	r.URL.RawPath = "/contexts/" + strings.Replace(strings.TrimPrefix(escaped, "/contexts/"), "/", "%2F", strings.Count("acdp://host/", "/"))
	return r
}
