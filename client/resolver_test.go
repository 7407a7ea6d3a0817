package client

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kedge-acdp/kedge/did"
)

const hostedDID = "did:web:agents.test"

// A didHost is a server on loopback, and a resolver for it with a clock that the test moves.
type didHost struct {
	*Resolver
	handler atomic.Pointer[http.HandlerFunc]
	fetches atomic.Int64
	elapsed atomic.Int64
}

func newDIDHost(t *testing.T, handler http.HandlerFunc) *didHost {
	host := new(didHost)
	host.serve(handler)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		host.fetches.Add(1)
		(*host.handler.Load())(w, r)
	}))
	t.Cleanup(server.Close)
	httpClient, err := Network{Routes: map[string]string{"agents.test": server.URL}}.httpClient()
	if err != nil {
		t.Fatal(err)
	}
	host.Resolver = newResolver(httpClient, func() time.Time { return time.Unix(1e9, host.elapsed.Add(1)) })
	return host
}

func (h *didHost) serve(handler http.HandlerFunc) { h.handler.Store(&handler) }
func (h *didHost) wait(d time.Duration)           { h.elapsed.Add(int64(d)) }

// want checks a result's edition, or that it is "unreachable" or "failed", and the fetches so far.
func (h *didHost) want(t *testing.T, outcome string, fetches int64) func(*did.Document, error) {
	return func(document *did.Document, err error) {
		t.Helper()
		if got := didOutcome(document, err); got != outcome || h.fetches.Load() != fetches {
			t.Fatalf("%s (%v) after %d fetches, want %s after %d", got, err, h.fetches.Load(), outcome, fetches)
		}
	}
}

func didOutcome(document *did.Document, err error) string {
	switch {
	case errors.Is(err, did.ErrUnreachable):
		return "unreachable"
	case err != nil:
		return "failed"
	}
	return strings.Split(string(document.JSON()), `"`)[3]
}

func didResponse(status int, contentType, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", contentType)
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}
}

func didEdition(edition string) http.HandlerFunc {
	return didResponse(200, "Application/DID+JSON; charset=utf-8", fmt.Sprintf(`{"edition":%q,"id":%q}`, edition, hostedDID))
}

func TestResolverClassifiesFailures(t *testing.T) {
	const valid = `{"id":"` + hostedDID + `"}`
	for name, test := range map[string]struct {
		handler http.HandlerFunc
		want    string
	}{
		"404":         {didResponse(404, "application/json", valid), "unreachable"},
		"410":         {didResponse(410, "text/html", "SECRET"), "unreachable"},
		"503":         {didResponse(503, "text/html", "SECRET"), "unreachable"},
		"not JSON":    {didResponse(200, "application/json", "SECRET"), "failed"},
		"wrong type":  {didResponse(200, "text/SECRET", valid), "failed"},
		"another DID": {didResponse(200, "application/json", `{"id":"did:web:SECRET"}`), "failed"},
		"too large":   {didResponse(200, "application/json", valid+strings.Repeat(" ", did.MaxDocumentSize)), "failed"},
		"redirect":    {http.RedirectHandler("https://SECRET.invalid/", http.StatusFound).ServeHTTP, "failed"},
		"not HTTP": {func(w http.ResponseWriter, _ *http.Request) {
			conn, _, _ := http.NewResponseController(w).Hijack()
			fmt.Fprint(conn, "SECRET\r\n\r\n")
			conn.Close()
		}, "unreachable"},
		"cut short": {func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Length", "999")
			didEdition("v1")(w, r)
		}, "unreachable"},
	} {
		document, err := newDIDHost(t, test.handler).Resolve(t.Context(), hostedDID)
		if didOutcome(document, err) != test.want || strings.Contains(fmt.Sprint(err), "SECRET") {
			t.Errorf("%s: %v, want %s", name, err, test.want)
		}
	}
}

func TestResolverRefusesPrivateHostsForGood(t *testing.T) {
	resolver, err := NewResolver(Network{
		LookupIP: func(_ context.Context, host string) ([]netip.Addr, error) {
			if host == "missing.test" {
				return nil, &net.DNSError{IsNotFound: true}
			}
			return []netip.Addr{netip.MustParseAddr("10.1.2.3")}, nil
		},
		Dial: func(_ context.Context, _, address string) (net.Conn, error) {
			t.Errorf("dialled %s", address)
			return nil, errors.New("this dialer never connects")
		},
	})
	if err != nil {
		t.Fatal(err)
	}
	for _, host := range []string{"127.0.0.1", "%5B%3A%3A1%5D", "169.254.169.254", "localhost%3A8420", "internal.test"} {
		for path := range 2 * hostFailureBurst {
			_, err := resolver.Resolve(t.Context(), fmt.Sprintf("did:web:%s:%d", host, path))
			if !errors.Is(err, ErrRefused) || errors.Is(err, did.ErrUnreachable) || strings.Contains(err.Error(), "10.1.2.3") {
				t.Fatalf("%s: %v", host, err)
			}
		}
	}
	if _, err := resolver.Resolve(t.Context(), "did:web:missing.test"); !errors.Is(err, did.ErrUnreachable) {
		t.Errorf("a name that does not resolve: %v", err)
	}
}

func TestResolverCachesDocumentsAndFailures(t *testing.T) {
	host, ctx := newDIDHost(t, didEdition("v1")), t.Context()
	host.want(t, "v1", 1)(host.Resolve(ctx, hostedDID))
	host.serve(http.NotFound)
	host.want(t, "unreachable", 2)(host.Refresh(ctx, hostedDID))
	host.want(t, "v1", 2)(host.Resolve(ctx, hostedDID))

	host.wait(didLifetime)
	host.want(t, "unreachable", 3)(host.Resolve(ctx, hostedDID))
	host.serve(didEdition("v2"))
	host.want(t, "unreachable", 3)(host.Resolve(ctx, hostedDID))
	host.wait(didFailureLifetime)
	host.want(t, "v2", 4)(host.Resolve(ctx, hostedDID))
}

func TestResolverRefreshesOncePerOperation(t *testing.T) {
	host := newDIDHost(t, didEdition("v1"))
	first := did.WithOperation(t.Context(), host.now())
	host.want(t, "v1", 1)(host.Resolve(first, hostedDID))
	host.serve(didEdition("v2"))
	host.want(t, "v1", 1)(host.Refresh(first, hostedDID))

	second := did.WithOperation(t.Context(), host.now())
	for range 1000 {
		host.want(t, "v2", 2)(host.Refresh(did.WithOperation(second, host.now()), hostedDID))
	}
	host.want(t, "v2", 2)(host.Resolve(t.Context(), hostedDID))
}

func TestResolverNeverPassesAStaleDocumentAsFresh(t *testing.T) {
	host, ctx := newDIDHost(t, didEdition("v1")), t.Context()
	for fetches := range int64(1 + didRefreshBurst) {
		host.want(t, "v1", fetches+1)(host.Refresh(ctx, hostedDID))
	}
	host.serve(didEdition("v2"))
	for range 1000 {
		host.want(t, "unreachable", 1+didRefreshBurst)(host.Refresh(ctx, hostedDID))
	}
	host.wait(didRefreshInterval)
	host.want(t, "v2", 2+didRefreshBurst)(host.Refresh(ctx, hostedDID))
}

func TestResolverSharesAFetchThatOutlivesItsCaller(t *testing.T) {
	impatient, giveUp := context.WithCancel(t.Context())
	release := make(chan struct{})
	host := newDIDHost(t, func(w http.ResponseWriter, r *http.Request) {
		giveUp()
		<-release
		didEdition("v1")(w, r)
	})
	host.want(t, "unreachable", 1)(host.Resolve(impatient, hostedDID))
	var callers sync.WaitGroup
	for range 100 {
		callers.Go(func() {
			if _, err := host.Resolve(t.Context(), hostedDID); err != nil {
				t.Error(err)
			}
		})
	}
	close(release)
	callers.Wait()
	host.want(t, "v1", 1)(host.Resolve(t.Context(), hostedDID))
}

func TestResolverBoundsFetchesForInventedDIDs(t *testing.T) {
	host, ctx := newDIDHost(t, didEdition("v1")), t.Context()
	host.want(t, "v1", 1)(host.Resolve(ctx, hostedDID))
	for i := range 1000 {
		if _, err := host.Resolve(ctx, fmt.Sprint(hostedDID, ":", i)); err == nil {
			t.Fatal("resolved an invented DID")
		}
	}
	host.want(t, "v1", 2+hostFailureBurst)(host.Refresh(ctx, hostedDID))
}

func TestResolverCacheIsBounded(t *testing.T) {
	padding := strings.Repeat(" ", did.MaxDocumentSize-100)
	host := newDIDHost(t, func(w http.ResponseWriter, r *http.Request) {
		id := hostedDID + ":" + strings.Split(r.URL.Path, "/")[1]
		didResponse(200, "application/json", `{"id":"`+id+`"}`+padding)(w, r)
	})
	const fit = didCacheBytes / did.MaxDocumentSize
	for i := range 2 * fit {
		if _, err := host.Resolve(t.Context(), fmt.Sprint(hostedDID, ":", i)); err != nil {
			t.Fatal(err)
		}
	}
	if kept := host.cache.Len(); kept > fit {
		t.Errorf("keeps %d of the largest documents, want at most %d", kept, fit)
	}
}
