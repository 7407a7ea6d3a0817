package client

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/kedge-acdp/kedge/internal/cache"
)

// failureLifetime keeps a batch of records from waiting for a dead host once each.
const failureLifetime = 5 * time.Second

// A memo keeps a bounded number of answers for a while, and lets concurrent
// callers share one request.
type memo[K comparable, V any] struct {
	lifetime time.Duration
	now      func() time.Time
	entries  cache.Cache[K, memoEntry[V]]
	flights  singleflight.Group
}

type memoEntry[V any] struct {
	value V
	err   error
	until time.Time
}

func newMemo[K comparable, V any](lifetime time.Duration, now func() time.Time) *memo[K, V] {
	entries := cache.New[K, memoEntry[V]](cache.Limits{Weight: 20_000})
	return &memo[K, V]{lifetime: lifetime, now: now, entries: entries}
}

// get returns the answer for key. Where there is no fresh one it calls load, with
// the outdated value if there is one.
func (m *memo[K, V]) get(ctx context.Context, key K, load func(context.Context, V) (V, error)) (V, error) {
	if entry, fresh := m.peek(key); fresh {
		return entry.value, entry.err
	}
	flight := m.flights.DoChan(fmt.Sprint(key), func() (any, error) {
		entry, fresh := m.peek(key)
		if fresh {
			return entry.value, entry.err
		}
		// Others may be waiting, so one caller's leaving must not end the request.
		value, err := load(context.WithoutCancel(ctx), entry.value)
		m.put(key, value, err)
		return value, err
	})
	select {
	case result := <-flight:
		return result.Val.(V), result.Err
	case <-ctx.Done():
		var none V
		return none, ctx.Err()
	}
}

func (m *memo[K, V]) peek(key K) (entry memoEntry[V], fresh bool) {
	entry = m.entries.Get(key)
	return entry, m.now().Before(entry.until)
}

func (m *memo[K, V]) put(key K, value V, err error) {
	lifetime := m.lifetime
	if err != nil {
		lifetime = failureLifetime
	}
	m.entries.Set(key, memoEntry[V]{value, err, m.now().Add(lifetime)})
}

// outdate makes the next get load again.
func (m *memo[K, V]) outdate(key K) {
	entry, _ := m.peek(key)
	m.entries.Set(key, memoEntry[V]{value: entry.value})
}
