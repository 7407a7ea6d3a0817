package registry

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/kedge-acdp/kedge/internal/registry/store"
)

var (
	errLogReplaced = errors.New("the log has a new id: restart this node")
	errLogShrunk   = errors.New("the database has lost commits that this node saw: stop every node, run kedge reset-log, and start them again")
)

// A logGuard keeps a node from forking its log after the database went back in
// time, as in a failover to a standby that was behind. It knows only what this
// node has seen since it started.
type logGuard struct {
	instance string
	seen     atomic.Int64 // the largest durable size
	shrunk   atomic.Bool
}

// check takes a head, and the value that seen had before the head was read.
func (g *logGuard) check(head store.Head, seenBefore int64) error {
	if head.LogInstance != g.instance {
		return errLogReplaced
	}
	if head.TreeSize < seenBefore {
		g.shrunk.Store(true)
	}
	if g.shrunk.Load() {
		return errLogShrunk
	}
	return nil
}

func (g *logGuard) saw(size int64) {
	for seen := g.seen.Load(); size > seen && !g.seen.CompareAndSwap(seen, size); {
		seen = g.seen.Load()
	}
}

// Head returns the committed head of the log.
func (r *Registry) Head(ctx context.Context) (store.Head, error) {
	seenBefore := r.guard.seen.Load()
	head, err := r.store.Head(ctx)
	if err != nil {
		return head, err
	}
	if err := r.guard.check(head, seenBefore); err != nil {
		return head, err
	}
	r.guard.saw(head.TreeSize)
	return head, nil
}

// Ready returns why this node should get no requests, or nil. A sealed registry
// is ready, since it still serves reads.
func (r *Registry) Ready(ctx context.Context) error {
	head, err := r.Head(ctx)
	if err != nil {
		return err
	}
	return r.checkOwnKey(head)
}

func (r *Registry) checkOwnKey(head store.Head) error {
	if head.CurrentKey != r.publicKey {
		return fmt.Errorf("this node's key has been retired: restart it with the key %s", head.CurrentKey)
	}
	return nil
}

// QueueLength returns how many writes wait for a commit.
func (r *Registry) QueueLength() int { return len(r.sequencer.queue) }
