package conformance

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"io"
	"log"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/testing/testregistry"
)

// today is the time of the latest golden checkpoint.
var today = time.Date(2026, time.July, 4, 12, 0, 0, 0, time.UTC)

// publicAddress is what every name resolves to. It is never dialled.
const publicAddress = "93.184.215.14"

// A world stands in for the internet. One TLS server on loopback answers for every
// host, whatever address is dialled, so the fixtures keep their names.
type world struct {
	fixture
	clock                  *testregistry.Clock
	network                client.Network
	*testregistry.Registry // the real one at home, after start

	mu       sync.Mutex
	handlers map[string]http.Handler // by HOST/PATH, or by HOST for all other paths
	traffic  []string                // each HOST/PATH asked for and each address dialled
	held     []object                // the envelopes of imitated registries
}

// newWorld returns a world in which the producer's first key is current.
func newWorld(f fixture) *world {
	w := &world{fixture: f, clock: testregistry.NewClock(today), handlers: map[string]http.Handler{}}
	server := httptest.NewUnstartedServer(http.HandlerFunc(w.dispatch))
	server.TLS = &tls.Config{Certificates: []tls.Certificate{certificate()}}
	server.Config.ErrorLog = log.New(io.Discard, "", 0) // clients drop their spare connections
	server.StartTLS()
	f.Cleanup(server.Close)
	w.network = client.Network{
		RootCAs: x509.NewCertPool(),
		LookupIP: func(context.Context, string) ([]netip.Addr, error) {
			return []netip.Addr{netip.MustParseAddr(publicAddress)}, nil
		},
		Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
			w.note(address)
			return new(net.Dialer).DialContext(ctx, network, server.Listener.Addr().String())
		},
	}
	w.network.RootCAs.AddCert(server.Certificate())
	w.hostKeys(current(key1))
	return w
}

var certificate = sync.OnceValue(func() tls.Certificate {
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	template := &x509.Certificate{
		DNSNames: []string{"*.example", "*.example.com", "*.example.net"}, NotAfter: time.Now().AddDate(1, 0, 0),
	}
	der := must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}
})

func (w *world) dispatch(rw http.ResponseWriter, r *http.Request) {
	host := strings.TrimSuffix(r.Host, ":443")
	w.note(host + r.URL.Path)
	if strings.HasPrefix(r.URL.Path, "/bulk/") && w.hasLies(host) && !w.hasLies(host+"/bulk") {
		testregistry.InBulk(http.HandlerFunc(w.dispatch)).ServeHTTP(rw, r)
		return
	}
	w.handlerFor(host+r.URL.Path, host).ServeHTTP(rw, r)
}

// hasLies reports whether some path below an address has a handler of its own.
func (w *world) hasLies(address string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.ContainsFunc(slices.Collect(maps.Keys(w.handlers)), func(served string) bool { return strings.HasPrefix(served, address+"/") })
}

func (w *world) handlerFor(addresses ...string) http.Handler {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, address := range addresses {
		if handler := w.handlers[address]; handler != nil {
			return handler
		}
	}
	return refusal(acdp.NotFound)
}

func (w *world) serve(address string, handler http.HandlerFunc) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.handlers[address] = handler
}

func (w *world) note(event string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.traffic = append(w.traffic, event)
}

// count returns how much of the traffic so far has the given text in it.
func (w *world) count(part string) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(slices.DeleteFunc(slices.Clone(w.traffic), func(event string) bool { return !strings.Contains(event, part) }))
}

func reply(status int, document any) http.HandlerFunc {
	return func(rw http.ResponseWriter, _ *http.Request) {
		rw.Header().Set("Content-Type", "application/json")
		rw.WriteHeader(status)
		_, _ = rw.Write(encode(document))
	}
}

func refusal(code acdp.Code) http.HandlerFunc {
	return reply(acdp.Errorf(code, "").HTTPStatus(), object{"error": object{"code": code, "message": "no"}})
}

func documentAddress(owner string) string {
	address := must(did.WebURL(owner))
	return address.Host + address.Path
}

// hostKeys serves the DID document that lists these keys of one owner.
func (w *world) hostKeys(methods ...did.Method) {
	owner := didOf(methods[0].ID)
	w.serve(documentAddress(owner), reply(http.StatusOK, parse(must(did.NewDocument(owner, methods...)).JSON())))
}

// client returns a new client, with empty caches, whose registry is at home.
func (w *world) client() *client.Client { return w.clientOf(home) }

// clientOf trusts its own registry, and puts every other host through the SSRF guard.
func (w *world) clientOf(authority string) *client.Client {
	c := must(client.New(client.Config{Registry: "https://" + authority, Network: w.network, Now: w.clock.Now}))
	w.Cleanup(c.Close)
	return c
}

// start starts a real registry. The first is the one at home.
func (w *world) start(options testregistry.Options) *testregistry.Registry {
	if options.Authority == "" {
		options.Authority = home
	}
	if options.Resolver == nil {
		options.Resolver = must(client.NewResolver(w.network))
	}
	options.Key, options.Now = privateKey(receiptKey), w.clock.Now
	options.WrapHandler = func(registry http.Handler) http.Handler {
		checked := checkingAnswers(w.T, registry)
		w.serve(options.Authority, checked)
		return checked
	}
	registry := testregistry.Start(w.T, options)
	if options.Authority == home {
		w.Registry = registry
	}
	return registry
}

// withRegistry returns a new world with a real registry at home.
func withRegistry(f fixture) *world {
	w := newWorld(f)
	w.start(testregistry.Options{})
	return w
}

func (w *world) post(request any, headers ...string) testregistry.Response {
	return w.Do(w.T, http.MethodPost, "/contexts", encode(request), headers...)
}

// publish is post for a request that must be accepted.
func (w *world) publish(request any) acdp.ID {
	w.Helper()
	answer := w.post(request)
	w.wantStatus(answer, http.StatusCreated)
	return acdp.ID(answer.JSON.Get("ctx_id").Text())
}

func (w *world) get(path string) testregistry.Response { return w.Read(w.T, "", path) }

func (w *world) verify(id acdp.ID) *acdp.Report { return w.client().Verify(w.Context(), id) }

func (w *world) verifyHeld(document any) *acdp.Report {
	return w.client().VerifyDocument(w.Context(), must(acdp.Parse(encode(document))))
}

// wantStored checks the size of the log, which has a leaf for every record.
func (w *world) wantStored(records int) {
	w.Helper()
	w.equal("records stored", intOf(w.get("/log/checkpoint").JSON.Get("tree_size")), records)
}

// tamper makes the real registry lie about one path.
func (w *world) tamper(authority, path string, changes object) {
	honest := w.handlerFor(authority)
	w.serve(authority+path, func(rw http.ResponseWriter, r *http.Request) {
		answer := httptest.NewRecorder()
		honest.ServeHTTP(answer, r)
		reply(answer.Code, with(parse(answer.Body.Bytes()), changes))(rw, r)
	})
}
