package testregistry

import (
	"sync/atomic"
	"time"
)

// A Clock stands still until it is moved. It is safe for concurrent use.
type Clock struct{ micros atomic.Int64 }

// NewClock returns a clock that shows start.
func NewClock(start time.Time) *Clock {
	c := new(Clock)
	c.micros.Store(start.UnixMicro())
	return c
}

// Now is the value for Options.Now.
func (c *Clock) Now() time.Time { return time.UnixMicro(c.micros.Load()) }

// Advance moves the clock, backwards too.
func (c *Clock) Advance(by time.Duration) { c.micros.Add(by.Microseconds()) }
