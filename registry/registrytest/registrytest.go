// Package registrytest starts a real registry on loopback, for the length of a test.
//
//	func TestApproval(t *testing.T) {
//		reg := registrytest.Start(t, registry.Config{})
//		reviewer := registrytest.NewSigner(t)
//		id := reg.Publish(t, reviewer, acdp.Draft{Title: "Approved"})
//
//		record, err := reg.Client(t, reviewer).Get(t.Context(), id)
//		...
//	}
//
// To test a program or a script, pass it [Registry.URL], for example as KEDGE_REGISTRY.
package registrytest

import (
	"cmp"
	"crypto"
	"log/slog"
	"maps"
	"net/http/httptest"
	"testing"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/registry"
)

// A Registry is running until its test ends.
type Registry struct {
	// URL is where it listens, with plain HTTP.
	URL string

	config client.Config
}

// Start starts an empty registry in a temporary folder. Unless config says otherwise,
// it has a new key, anyone may publish at any rate, and it logs to the test's output.
func Start(t testing.TB, config registry.Config) *Registry {
	t.Helper()
	config.AnyoneMayPublish = config.AnyoneMayPublish || len(config.Producers) == 0
	config.PublishRate, config.ReadRate = cmp.Or(config.PublishRate, registry.MaxRate), cmp.Or(config.ReadRate, registry.MaxRate)
	config.Log = cmp.Or(config.Log, slog.New(slog.NewTextHandler(t.Output(), nil)))
	if config.Key == nil {
		config.Key = newKey(t)
	}
	opened, err := registry.Open(t.Context(), t.TempDir(), config)
	check(t, err)
	server := httptest.NewServer(opened.Handler())
	t.Cleanup(func() {
		server.Close()
		check(t, opened.Close())
	})

	network := config.Network
	network.Routes = map[string]string{}
	maps.Copy(network.Routes, config.Network.Routes)
	network.Routes[opened.Authority()] = server.URL
	return &Registry{URL: server.URL, config: client.Config{Registry: server.URL, Network: network, Now: config.Now}}
}

// Client returns a new client of the registry, with its clock. It reads as reader,
// or anonymously if that is nil.
func (r *Registry) Client(t testing.TB, reader *did.Signer) *client.Client {
	t.Helper()
	config := r.config
	if reader != nil {
		config.Login = client.As(reader)
	}
	c, err := client.New(config)
	check(t, err)
	return c
}

// Publish signs a draft and publishes it, or fails the test.
func (r *Registry) Publish(t testing.TB, signer *did.Signer, draft acdp.Draft) acdp.ID {
	t.Helper()
	request, err := draft.Sign(signer)
	check(t, err)
	published, err := r.Client(t, signer).Publish(t.Context(), request)
	check(t, err)
	return published.ID
}

// NewSigner returns a new did:key identity.
func NewSigner(t testing.TB) *did.Signer {
	t.Helper()
	signer, err := did.NewSigner(newKey(t))
	check(t, err)
	return signer
}

func newKey(t testing.TB) crypto.Signer {
	t.Helper()
	key, err := did.GenerateKey(did.Ed25519)
	check(t, err)
	return key
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
