package cache

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/singleflight"
)

// failureLifetime keeps a batch of records from waiting for a dead host once each.
const failureLifetime = 5 * time.Second

// A Memo keeps a bounded number of answers for a while, and lets concurrent
// callers share one request.
type Memo[K comparable, V any] struct {
	lifetime time.Duration
	now      func() time.Time
	entries  Cache[string, answer[V]]
	flights  singleflight.Group
}

type answer[V any] struct {
	value V
	err   error
	asked time.Time // by the machine's own clock
	until time.Time
}

// NewMemo returns a memo whose answers last for lifetime by the clock now.
func NewMemo[K comparable, V any](lifetime time.Duration, now func() time.Time) *Memo[K, V] {
	return &Memo[K, V]{lifetime: lifetime, now: now, entries: New[string, answer[V]](Limits{Weight: 20_000})}
}

// Get returns the answer for key, and calls load where there is no fresh one.
func (m *Memo[K, V]) Get(ctx context.Context, key K, load func(context.Context) (V, error)) (V, error) {
	return m.GetSince(ctx, key, time.Time{}, load)
}

// GetSince is Get for a caller who takes no answer that was asked for before since.
func (m *Memo[K, V]) GetSince(ctx context.Context, key K, since time.Time, load func(context.Context) (V, error)) (V, error) {
	serves := func(a answer[V]) bool { return m.now().Before(a.until) && !a.asked.Before(since) }
	name := nameOf(key)
	if held := m.entries.Get(name); serves(held) {
		return held.value, held.err
	}
	for {
		flight := m.flights.DoChan(name, func() (any, error) {
			if held := m.entries.Get(name); serves(held) {
				return held, nil
			}
			asked := time.Now()
			// Others may be waiting, so one caller's leaving must not end the request.
			value, err := load(context.WithoutCancel(ctx))
			return m.store(name, answer[V]{value: value, err: err, asked: asked}), nil
		})
		select {
		case result := <-flight:
			if shared := result.Val.(answer[V]); !shared.asked.Before(since) {
				return shared.value, shared.err
			}
		case <-ctx.Done():
			var none V
			return none, ctx.Err()
		}
	}
}

// nameOf copies a key, whose strings may be part of a large document and keep it in memory.
func nameOf(key any) string { return fmt.Sprintf("%#v", key) }

// Peek returns the value for key if it is fresh and came without an error.
func (m *Memo[K, V]) Peek(key K) (value V, fresh bool) {
	held := m.entries.Get(nameOf(key))
	return held.value, held.err == nil && m.now().Before(held.until)
}

// Put stores a value that came by another way.
func (m *Memo[K, V]) Put(key K, value V) {
	m.store(nameOf(key), answer[V]{value: value, asked: time.Now()})
}

// Forget makes the next Get load again.
func (m *Memo[K, V]) Forget(key K) { m.entries.Set(nameOf(key), answer[V]{}) }

func (m *Memo[K, V]) store(name string, a answer[V]) answer[V] {
	if a.until = m.now().Add(m.lifetime); a.err != nil {
		a.until = m.now().Add(failureLifetime)
	}
	m.entries.Set(name, a)
	return a
}
