// Package cache is a bounded, concurrent map.
//
// It keeps otter behind an interface and at one pair of types. Where a package's
// own types mention otter's generics, every package that imports it compiles them
// again, which costs many seconds each time.
package cache

import (
	"time"

	"github.com/maypok86/otter/v2"
)

// A Cache forgets entries to stay within its Limits.
type Cache[K comparable, V any] struct{ entries entries }

type entries interface {
	GetIfPresent(key any) (any, bool)
	Set(key, value any) (any, bool)
	ComputeIfAbsent(key any, create func() (value any, cancel bool)) (any, bool)
	CleanUp()
	EstimatedSize() int
}

// Limits bound a Cache.
type Limits struct {
	// Weight is the most that all entries weigh together. An entry weighs 1 unless
	// its value is Weighted.
	Weight uint64
	// Idle, unless zero, is how long an entry lasts without use.
	Idle time.Duration
}

// Weighted is a value that counts for more than 1.
type Weighted interface{ Weight() uint32 }

// New returns an empty cache.
func New[K comparable, V any](limits Limits) Cache[K, V] { return Cache[K, V]{newEntries(limits)} }

//go:noinline
func newEntries(limits Limits) entries {
	options := &otter.Options[any, any]{MaximumWeight: limits.Weight, Weigher: func(_, value any) uint32 {
		if weighted, ok := value.(Weighted); ok {
			return weighted.Weight()
		}
		return 1
	}}
	if limits.Idle > 0 {
		options.ExpiryCalculator = otter.ExpiryAccessing[any, any](limits.Idle)
	}
	return otter.Must(options)
}

// Get returns the value for key, or the zero value.
func (c Cache[K, V]) Get(key K) V {
	entry, _ := c.entries.GetIfPresent(key)
	value, _ := entry.(V)
	return value
}

// Set stores a value.
func (c Cache[K, V]) Set(key K, value V) { c.entries.Set(key, value) }

// GetOrCreate returns the value for key, which it first creates if there is none.
func (c Cache[K, V]) GetOrCreate(key K, create func() V) V {
	entry, _ := c.entries.ComputeIfAbsent(key, func() (any, bool) { return create(), false })
	return entry.(V)
}

// Len returns the number of entries.
func (c Cache[K, V]) Len() int {
	c.entries.CleanUp()
	return c.entries.EstimatedSize()
}
