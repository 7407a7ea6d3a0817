package trust_test

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/anchor"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/registry"
	"github.com/kedge-acdp/kedge/internal/registry/backup"
	"github.com/kedge-acdp/kedge/internal/registry/store"
	"github.com/kedge-acdp/kedge/internal/testing/testregistry"
	"github.com/kedge-acdp/kedge/trust"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func jsonOf(value any) canon.Value { return must(canon.From(value)) }

func intIn(object canon.Value, name string) int64 {
	n, _ := object.Get(name).Int()
	return n
}

const approvalType = "acme:approval"

var artifact = anchor.NewDigest("kedge.file", [32]byte{1})

func approval(title string) acdp.Draft {
	return acdp.Draft{Title: title, Type: approvalType, Visibility: acdp.Public, Anchors: []acdp.Anchor{{Scheme: artifact.Scheme, Hash: artifact.Hash}}}
}

// An interference reports whether it has answered a request in the registry's place.
type interference func(http.ResponseWriter, *http.Request) bool

// A world is a real registry behind an address that outlasts a restore, and where
// requests can be made to fail.
type world struct {
	*testing.T
	*testregistry.Registry
	front     *httptest.Server
	clock     *testregistry.Clock
	documents did.Documents
	reader    *did.Signer

	honest       atomic.Pointer[http.Handler]
	interference atomic.Pointer[interference]
}

func newWorld(t *testing.T) *world { return newWorldAt(t, "localhost") }

func newWorldAt(t *testing.T, authority string) *world {
	w := &world{T: t, clock: testregistry.NewClock(time.Now().Truncate(time.Second)), documents: did.Documents{}}
	w.reader = w.newSigner()
	w.interfere(nil)
	w.Registry = testregistry.Start(t, testregistry.Options{
		Authority: authority, Now: w.clock.Now, Resolver: w.documents,
		WrapHandler: func(honest http.Handler) http.Handler {
			w.honest.Store(&honest)
			return honest
		},
	})
	w.front = httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		if interfere := *w.interference.Load(); interfere == nil || !interfere(out, r) {
			(*w.honest.Load()).ServeHTTP(out, r)
		}
	}))
	t.Cleanup(w.front.Close)
	return w
}

func (w *world) interfere(with interference) { w.interference.Store(&with) }

// unavailable asks for more patience than a client has, so that it does not try again.
func unavailable(w http.ResponseWriter) {
	w.Header().Set("Retry-After", "3600")
	w.WriteHeader(http.StatusServiceUnavailable)
}

// failAt makes the requests fail whose path has the given text, and their parts of a bulk answer.
func (w *world) failAt(text string) {
	failing := testregistry.InBulk(http.HandlerFunc(func(out http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.URL.Path, text) {
			unavailable(out)
		} else {
			(*w.honest.Load()).ServeHTTP(out, r)
		}
	}))
	w.interfere(func(out http.ResponseWriter, r *http.Request) bool {
		failing.ServeHTTP(out, r)
		return true
	})
}

func (w *world) newSigner() *did.Signer { return testregistry.NewSigner(w.T) }

// webSigners returns the current keys of a new did:web.
func (w *world) webSigners(host string, count int) (signers []*did.Signer) {
	var methods []did.Method
	for range count {
		signer := must(w.newSigner().As(did.Web(host), ""))
		signers, methods = append(signers, signer), append(methods, signer.Method())
	}
	w.documents[did.Web(host)] = must(did.NewDocument(did.Web(host), methods...))
	return signers
}

func (w *world) config(memory trust.Memory) client.Config {
	return client.Config{
		Registry: w.front.URL, Network: client.Network{Routes: map[string]string{w.Authority(): w.front.URL}},
		Login: client.As(w.reader), Documents: w.documents, Memory: memory, Now: w.clock.Now,
	}
}

// client returns one with nothing cached, as each run of a command has.
func (w *world) client(memory trust.Memory) *client.Client { return w.clientOf(w.config(memory)) }

func (w *world) clientOf(config client.Config) *client.Client {
	c := must(client.New(config))
	w.Cleanup(c.Close)
	return c
}

// post sends a signed request as anyone could, and returns "" if it is refused.
func (w *world) post(request *acdp.Request) acdp.ID {
	return acdp.ID(w.Do(w.T, http.MethodPost, "/contexts", request.JSON()).JSON.Get("ctx_id").Text())
}

func (w *world) publish(signer *did.Signer, draft acdp.Draft) acdp.ID {
	return w.Publish(w.T, signer, draft)
}

// event reports whether the registry took an event.
func (w *world) event(signer *did.Signer, id acdp.ID, kind acdp.EventType) bool {
	path := testregistry.Path(id) + map[acdp.EventType]string{acdp.Retraction: "/retract", acdp.Republication: "/republish"}[kind]
	return w.Do(w.T, http.MethodPost, path, must(acdp.SignEvent(signer, id, kind, "", w.clock.Now()))).Status == http.StatusOK
}

func (w *world) backUp() []byte {
	var file bytes.Buffer
	must(registry.Backup(w.Context(), w.Store, &file, registry.BackupOptions{}))
	return file.Bytes()
}

func (w *world) restore(file []byte) {
	w.Close()
	options := w.Options
	options.At = store.Location{Dir: w.TempDir()}
	db := must(store.Open(w.Context(), options.At))
	must(registry.Restore(w.Context(), db, must(backup.NewReader(bytes.NewReader(file))), registry.RestoreOptions{}))
	if err := db.Close(); err != nil {
		w.Fatal(err)
	}
	w.Registry = testregistry.Start(w.T, options)
}
