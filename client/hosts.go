package client

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/cache"
)

const (
	maxRequestsPerHost = 192
	// A host is given up on when so many calls in a row have failed, or one has timed out.
	maxOutagesInARow = 4
	// silenceBeforeNotice is how long a host may say nothing before the user is told.
	silenceBeforeNotice = 5 * time.Second
)

// hosts follows whether each registry and DID host answers.
type hosts struct {
	notify func(string)
	byName cache.Cache[string, *host]
}

func newHosts(notify func(string)) *hosts {
	return &hosts{notify, cache.New[string, *host](cache.Limits{Weight: hostsRemembered})}
}

func (h *hosts) named(name string) *host {
	name = strings.Clone(name) // it may be part of a large document
	return h.byName.GetOrCreate(name, func() *host {
		return &host{name: name, notify: h.notify, slots: semaphore.NewWeighted(maxRequestsPerHost)}
	})
}

type host struct {
	name   string
	notify func(string)
	slots  *semaphore.Weighted

	mu       sync.Mutex
	served   time.Time // when it last did what was asked
	answered time.Time
	outages  int // calls that have failed since then
	givenUp  time.Time
	cause    error // of giving up
	noticed  time.Time
}

// enter waits for a turn to send a request. An operation that has seen the host given
// up on sends no more; the next one tries again.
func (h *host) enter(ctx context.Context) (leave func(), err error) {
	if err := h.slots.Acquire(ctx, 1); err != nil {
		return nil, &UnreachableError{h.name, context.Cause(ctx)}
	}
	start, isOperation := did.OperationStart(ctx)
	h.mu.Lock()
	defer h.mu.Unlock()
	if isOperation && h.givenUp.After(start) {
		h.slots.Release(1)
		return nil, fmt.Errorf("%w; %w", h.cause, ErrGivenUp)
	}
	stop := h.watch()
	return func() { stop(); h.slots.Release(1) }, nil
}

// ErrGivenUp marks a request that was not sent, because its host had stopped answering
// earlier in the same call.
var ErrGivenUp = errors.New("not asked again")

// watch tells the user if the host answers nothing for a while.
func (h *host) watch() (stop func() bool) {
	start := time.Now()
	return time.AfterFunc(silenceBeforeNotice, func() {
		h.mu.Lock()
		isSilent := h.answered.Before(start)
		h.mu.Unlock()
		if isSilent {
			h.notice(fmt.Sprintf("waiting for %s, which has not answered for %v", h.name, silenceBeforeNotice))
		}
	}).Stop
}

// notice says what is being waited for, once a minute at most.
func (h *host) notice(message string) {
	h.mu.Lock()
	isDue := time.Since(h.noticed) > time.Minute
	if isDue {
		h.noticed = time.Now()
	}
	h.mu.Unlock()
	if isDue {
		h.notify(message)
	}
}

func (h *host) heard(isServed bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.answered, h.outages, h.givenUp = time.Now(), 0, time.Time{}
	if isServed {
		h.served = h.answered
	}
}

func (h *host) hasServedSince(t time.Time) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.served.After(t)
}

// failed notes a call that ended in an outage. That says nothing of a host that has
// answered another since the attempt began.
func (h *host) failed(began time.Time, cause error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.answered.After(began) {
		return
	}
	if h.outages++; h.outages >= maxOutagesInARow || errors.Is(cause, context.DeadlineExceeded) {
		h.givenUp, h.cause = time.Now(), cause
	}
}

// isOutage reports whether a request went unanswered, or was answered by a proxy whose registry is gone.
func isOutage(result response, err error) bool {
	_, unanswered := errors.AsType[*UnreachableError](err)
	return unanswered || result.isProxy && result.status >= http.StatusBadGateway
}
