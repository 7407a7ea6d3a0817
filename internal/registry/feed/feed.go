// Package feed is a registry's side of RFC-ACDP-0018: the feed of changes, and the
// subscriptions that are told when it has grown.
//
// An entry is committed with its change, under the log's lock, so all nodes have one
// order. It holds no evidence of its own. That is read from its record, as is who may
// see it, so the feed cannot show what a read would not.
package feed

import (
	"context"
	"crypto/cipher"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/registry/store"
)

// The limits that a registry advertises.
const (
	MaxPage          = 1000
	MaxFilterValues  = 100
	MaxSubscriptions = 16 // of one owner
	// Retention is what is promised. In fact no entry is ever dropped.
	Retention = 10 * 365 * 24 * time.Hour
)

// Store is what a feed needs of a *store.Store.
type Store interface {
	store.FeedReader
	Update(ctx context.Context, change func(*store.Tx) error) error

	HasPosition(ctx context.Context, at store.Position) (bool, error)
	Evidence(ctx context.Context, places []int64) (map[int64]store.Evidence, error)
	Subscription(ctx context.Context, id string) (store.Subscription, error)
	DueSubscriptions(ctx context.Context, now int64, limit int) ([]store.Subscription, error)

	Head(ctx context.Context) (store.Head, error)
	BySeqs(ctx context.Context, seqs []int64, maxBytes int) ([]store.Record, error)
	Events(ctx context.Context, row store.Row) ([]store.Event, error)
}

// Access is the registry's rules on who may see what.
type Access interface {
	// CheckReader refuses a reader whom the registry does not serve at all.
	CheckReader(reader string) error
	// IsListed reports whether the operator has named a reader.
	IsListed(reader string) bool
	// MayRead is the rule of retrieval for a record with these store.Record.Readers.
	MayRead(reader, readers string) bool
	// SignersOf returns a test for the producers of those records that the reader may retrieve.
	SignersOf(ctx context.Context, reader string, ids []acdp.ID) (func(agent string) bool, error)
}

// A Feed keeps nothing in memory. It is safe for concurrent use.
type Feed struct {
	Store     Store
	Access    Access
	Callbacks Callbacks
	Now       func() time.Time

	Authority, LogID string
	CursorKey        cipher.AEAD
	HintKey          []byte
	// ScanBudget is the most entries that one page examines.
	ScanBudget int
}
