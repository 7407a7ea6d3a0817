// Package testregistry starts real registries on loopback, for tests.
//
//	reg := testregistry.Start(t, testregistry.Options{})
//	id := reg.Publish(t, testregistry.NewSigner(t), acdp.Draft{Title: "Hello", Visibility: acdp.Public})
//	network := client.Network{Routes: reg.Routes()}
package testregistry

import (
	"cmp"
	"crypto"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"sync"
	"testing"
	"time"

	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/registry"
	"github.com/kedge-acdp/kedge/internal/registry/node"
	"github.com/kedge-acdp/kedge/internal/registry/server"
	"github.com/kedge-acdp/kedge/internal/registry/store"
	"github.com/kedge-acdp/kedge/internal/registry/workload"
	"github.com/kedge-acdp/kedge/internal/safehttp"
	"github.com/kedge-acdp/kedge/internal/testing/deadport"
)

// Options describe a registry. The zero value is an open one, without rate
// limits, for the authority localhost, on plain HTTP and a new SQLite store.
// The fields without a comment are those of [registry.Config].
type Options struct {
	Authority string
	Key       crypto.Signer // by default a new one
	RotateKey bool
	At        store.Location // the data folder or database; by default a temporary folder
	TLS       bool
	Now       func() time.Time

	Resolver                did.Resolver
	Issuers                 *workload.Issuers
	Producers, TokenHolders []string
	Readers                 []string
	Groups                  map[string][]string
	RequireLogin            bool // without a list of any kind, it admits everyone
	PublishRate, ReadRate   int
	TrustedProxies          []netip.Prefix
	Callbacks               safehttp.Config // as in node.Config

	BatchSize, QueueSize, ScanBudget int
	OnCommit                         func(registry.Commit)

	// WrapStore and WrapHandler put a fault, a lie or a counter in the way.
	WrapStore   func(*store.Store) registry.Store
	WrapHandler func(http.Handler) http.Handler
}

// A Registry is a running registry.
type Registry struct {
	*registry.Registry
	URL   string
	Store *store.Store
	// Operator signs as the registry.
	Operator *did.Signer
	// Options has the defaults filled in. After Close, it starts the same registry
	// again; before, a second node.
	Options Options

	server *httptest.Server
	close  func()
}

// Start starts a registry that runs until Close or the end of the test.
func Start(t testing.TB, options Options) *Registry {
	t.Helper()
	options.Authority = cmp.Or(options.Authority, "localhost")
	if options.Key == nil {
		options.Key = NewKey(t)
	}
	if options.At == (store.Location{}) {
		options.At.Dir = t.TempDir()
	}
	opened, err := node.Open(t.Context(), node.Config{
		At: options.At, Rules: options.rules(), WrapStore: options.WrapStore, Callbacks: options.Callbacks,
		HTTP: server.Options{TrustedProxies: options.TrustedProxies, Log: slog.New(slog.NewTextHandler(t.Output(), nil))},
	})
	check(t, err)

	var handler http.Handler = opened.Handler
	if options.WrapHandler != nil {
		handler = options.WrapHandler(handler)
	}
	r := &Registry{Registry: opened.Registry, Store: opened.Store, Options: options, server: httptest.NewUnstartedServer(handler)}
	if options.TLS {
		r.server.StartTLS()
	} else {
		r.server.Start()
	}
	r.URL = r.server.URL
	r.close = sync.OnceFunc(func() {
		r.server.Close()
		if err := opened.Close(); err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(r.close)

	signer, err := did.NewSigner(options.Key)
	check(t, err)
	r.Operator, err = signer.As(opened.DID(), "")
	check(t, err)
	return r
}

// Access returns the part of the options that a running registry can change.
func (o Options) Access() registry.Access {
	return registry.Access{
		Producers: o.Producers, TokenHolders: o.TokenHolders, Readers: o.Readers, Groups: o.Groups,
		AnyReader: len(o.Producers)+len(o.TokenHolders)+len(o.Readers) == 0,
	}
}

func (o Options) rules() registry.Config {
	return registry.Config{
		Authority: o.Authority, Key: o.Key, RotateKey: o.RotateKey, Now: o.Now,
		Resolver: o.Resolver, Issuers: o.Issuers, Access: o.Access(), RequireLogin: o.RequireLogin,
		PublishRate: o.PublishRate, ReadRate: o.ReadRate, OnCommit: o.OnCommit,
		BatchSize: o.BatchSize, QueueSize: o.QueueSize, ScanBudget: o.ScanBudget,
	}
}

// Close stops the registry and closes its store, whose folder can then be copied.
func (r *Registry) Close() {
	r.close()
	deadport.Keep(r.URL)
}

// Routes returns the value for client.Network.Routes.
func (r *Registry) Routes() map[string]string { return map[string]string{r.Authority(): r.URL} }

// NewKey returns a new Ed25519 key.
func NewKey(t testing.TB) crypto.Signer {
	t.Helper()
	key, err := did.GenerateKey(did.Ed25519)
	check(t, err)
	return key
}

// NewSigner returns a new did:key identity.
func NewSigner(t testing.TB) *did.Signer {
	t.Helper()
	signer, err := did.NewSigner(NewKey(t))
	check(t, err)
	return signer
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
