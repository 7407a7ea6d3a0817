// Package registry runs an ACDP registry inside your own program. It is the
// registry of "kedge serve", with its explorer, and either can open the other's store.
//
// # The first call
//
// [Open] keeps the records in a folder, and [OpenPostgres] in a database that any
// number of processes may share. Say in the [Config] who may publish, serve
// [Registry.Handler] at the root of a host, and call [Registry.Close] at the end.
//
// # Names and keys
//
// Each ctx_id holds the registry's authority, a host name that can never change.
// The default, localhost, is for one machine, and Open makes a key for it in the
// folder. A registry under any other name needs a key of yours, and readers reach it
// at https://AUTHORITY.
//
// # Listening
//
// The listener is yours, and so are TLS and the http.Server's timeouts. Logins send
// bearer tokens, so use plain HTTP only on loopback.
//
// # Tests
//
// Package registrytest starts a registry for the length of a test.
package registry

import (
	"context"
	"errors"
	"net/http"

	"github.com/kedge-acdp/kedge/internal/registry/node"
	"github.com/kedge-acdp/kedge/internal/registry/store"
)

// A Registry is an open registry. It is safe for concurrent use.
type Registry struct {
	node       *node.Node
	monitoring http.Handler
}

// Open opens the registry in a folder, and creates it on first use.
func Open(ctx context.Context, folder string, config Config) (*Registry, error) {
	if folder == "" {
		return nil, errors.New("a registry needs a folder")
	}
	return open(ctx, store.Location{Dir: folder}, config)
}

// OpenPostgres opens the registry in the PostgreSQL database at url, and creates its
// tables on first use. It needs Config.Key.
func OpenPostgres(ctx context.Context, url string, config Config) (*Registry, error) {
	if url == "" {
		return nil, errors.New("a registry on PostgreSQL needs the database's URL")
	}
	return open(ctx, store.Location{URL: url}, config)
}

func open(ctx context.Context, at store.Location, config Config) (*Registry, error) {
	settings, err := config.settle(at)
	if err != nil {
		return nil, err
	}
	if settings.Rules.Key == nil {
		if settings.Rules.Key, err = node.FolderKey(ctx, at, config.RotateKey); err != nil {
			return nil, err
		}
	}
	opened, err := node.Open(ctx, settings)
	if err != nil {
		return nil, err
	}
	r := &Registry{node: opened, monitoring: http.NotFoundHandler()}
	if config.Metrics {
		r.monitoring = opened.Handler.Monitoring()
	}
	return r, nil
}

// Handler serves the protocol's endpoints and the explorer. Their paths are fixed,
// so it belongs at the root of its host.
func (r *Registry) Handler() http.Handler { return r.node.Handler }

// Monitoring serves /metrics, /healthz and /readyz if Config.Metrics is set. It belongs
// on an address that only operators reach.
func (r *Registry) Monitoring() http.Handler { return r.monitoring }

// SetAccess gives the running registry the Producers, AnyoneMayPublish, TokenHolders, Readers,
// AnyoneMayLogIn and Groups of config. They hold from the next request on, for those who
// have logged in too. After an error the old ones stay.
func (r *Registry) SetAccess(config Config) error {
	config.Authority, config.RequireLogin = r.Authority(), r.node.RequiresLogin()
	if err := config.checkAccess(); err != nil {
		return err
	}
	return r.node.SetAccess(config.access())
}

// Authority returns the host name in this registry's ctx_ids.
func (r *Registry) Authority() string { return r.node.Authority() }

// DID returns the identity that the registry signs its receipts as.
func (r *Registry) DID() string { return r.node.DID() }

// LogID returns the name of the registry's transparency log.
func (r *Registry) LogID() string { return r.node.LogID() }

// Close waits for the commit in progress, and closes the store. Shut the
// http.Server down first, or its remaining requests fail.
func (r *Registry) Close() error { return r.node.Close() }
