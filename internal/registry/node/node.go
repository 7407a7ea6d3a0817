// Package node joins a store, a registry's rules and its HTTP handler.
package node

import (
	"cmp"
	"context"
	"log/slog"
	"sync"

	"github.com/kedge-acdp/kedge/internal/registry"
	"github.com/kedge-acdp/kedge/internal/registry/server"
	"github.com/kedge-acdp/kedge/internal/registry/store"
	"github.com/kedge-acdp/kedge/internal/safehttp"
)

// Config describes the three parts of a node.
type Config struct {
	At    store.Location
	Rules registry.Config // without its Store and Callbacks
	HTTP  server.Options
	// Callbacks says which callback URLs hints may go to.
	Callbacks safehttp.Config
	// WrapStore, if set, stands between the rules and the store.
	WrapStore func(*store.Store) registry.Store
}

// A Node is one process's share of a registry.
type Node struct {
	*registry.Registry
	Store   *store.Store
	Handler *server.Handler

	close func() error
}

// Open opens the store, which it creates or upgrades, and starts the registry on it.
func Open(ctx context.Context, config Config) (*Node, error) {
	callbacks, err := safehttp.NewCallbacks(config.Callbacks)
	if err != nil {
		return nil, err
	}
	db, err := store.Open(ctx, config.At)
	if err != nil {
		return nil, err
	}
	config.Rules.Store, config.Rules.Callbacks = db, callbacks
	if config.WrapStore != nil {
		config.Rules.Store = config.WrapStore(db)
	}
	if config.HTTP.Metrics != nil {
		config.Rules.OnCommit = config.HTTP.Metrics.Committed
	}
	rules, err := registry.New(ctx, config.Rules)
	if err != nil {
		db.Close()
		return nil, err
	}
	stopHints := sendHints(rules, cmp.Or(config.HTTP.Log, slog.Default()))
	return &Node{
		Registry: rules, Store: db, Handler: server.NewHandler(rules, config.HTTP),
		close: sync.OnceValue(func() error {
			stopHints()
			rules.Close()
			return db.Close()
		}),
	}, nil
}

// Close waits for the commit in progress, and closes the store. It may be called again.
func (n *Node) Close() error { return n.close() }
