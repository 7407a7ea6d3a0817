// Package roundtrip puts a network's delay in front of a handler, and counts what a
// client pays for it.
package roundtrip

import (
	"net/http"
	"runtime/metrics"
	"sync"
	"time"
)

// A Count is what some work took.
type Count struct {
	// RoundTrips is the longest chain of requests of which each came after the answer
	// to the one before. Setting up a connection is not among them.
	RoundTrips int
	Requests   int
}

// A Counter counts the requests to any number of handlers, as one network.
type Counter struct {
	// Delay holds each request back.
	Delay func()

	mu       sync.Mutex
	count    Count
	answered int // the longest chain that has its answer
}

// Wrap returns next behind the delay.
func (c *Counter) Wrap(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c.mu.Lock()
		place := c.answered + 1
		c.count = Count{max(c.count.RoundTrips, place), c.count.Requests + 1}
		c.mu.Unlock()

		c.Delay()
		c.mu.Lock()
		c.answered = max(c.answered, place)
		c.mu.Unlock()
		next.ServeHTTP(w, r)
	})
}

// Measure returns what work takes. Nothing else may use the network meanwhile.
func (c *Counter) Measure(work func()) Count {
	c.mu.Lock()
	c.count, c.answered = Count{}, 0
	c.mu.Unlock()
	work()
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.count
}

// InLockstep returns a Delay that lasts until this process has nothing left to do but
// wait for answers, and then lets all the requests go. So a count does not depend on
// how fast the machine is. The client must be in this process, with no other work.
func InLockstep() func() {
	var mu sync.Mutex
	var round chan struct{}
	return func() {
		mu.Lock()
		if round == nil {
			round = make(chan struct{})
			go func() {
				awaitIdle()
				mu.Lock()
				defer mu.Unlock()
				close(round)
				round = nil
			}()
		}
		current := round
		mu.Unlock()
		<-current
	}
}

func awaitIdle() {
	const looksInARow = 10
	states := []metrics.Sample{
		{Name: "/sched/goroutines/running:goroutines"}, {Name: "/sched/goroutines/runnable:goroutines"}, {Name: "/sched/goroutines/not-in-go:goroutines"},
	}
	for idle := 0; idle < looksInARow; idle++ {
		time.Sleep(2 * time.Millisecond)
		metrics.Read(states)
		if states[0].Value.Uint64()+states[1].Value.Uint64()+states[2].Value.Uint64() > 1 { // this one runs
			idle = -1
		}
	}
}
