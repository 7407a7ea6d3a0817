package guard

import (
	"bytes"
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/kedge-acdp/kedge/internal/mcp"
	"github.com/kedge-acdp/kedge/toollock"
	"github.com/kedge-acdp/kedge/trust"
)

// Approvals are what a guard lets through. They are read again while it runs.
type Approvals struct {
	Fetch    func(context.Context) (*toollock.Entry, error)
	Interval time.Duration
	// MaxAge is how long an entry counts during an outage of its registry. With 0,
	// any error ends it at once.
	MaxAge time.Duration
	Now    func() time.Time

	last atomic.Pointer[fetched]
}

type fetched struct {
	entry *toollock.Entry // nil if nothing is approved
	at    time.Time       // when entry was last confirmed
	err   error           // of the latest attempt
}

var nothingApproved = &toollock.Entry{}

// Refresh fetches once. The first call must come before Run.
func (a *Approvals) Refresh(ctx context.Context) error {
	// The wall clock, since the monotonic one stands still while a laptop sleeps.
	next := &fetched{at: a.Now().Round(0)}
	next.entry, next.err = a.Fetch(ctx)
	if last := a.last.Load(); last != nil && a.MaxAge > 0 && trust.VerdictOf(next.err) == trust.Undecided {
		next.entry, next.at = last.entry, last.at
	} else if next.err != nil {
		next.entry = nil
	}
	a.last.Store(next)
	return next.err
}

// current returns an empty entry beside an error.
func (a *Approvals) current() (*toollock.Entry, error) {
	last := a.last.Load()
	if last.entry == nil {
		return nothingApproved, last.err
	}
	if a.MaxAge > 0 && a.Now().Sub(last.at) > a.MaxAge {
		return nothingApproved, fmt.Errorf("the registry has not confirmed the attestation for more than %s", a.MaxAge)
	}
	return last.entry, nil
}

// Names reports whether a tool of this name is pinned or denied.
func (a *Approvals) Names(tool string) bool {
	entry, _ := a.current()
	return entry.HasTool(tool)
}

func (a *Approvals) watch(ctx context.Context, changed func(error)) {
	before, _ := a.current()
	for mcp.Pause(ctx, a.Interval) {
		_ = a.Refresh(ctx) // current reports it
		after, err := a.current()
		if ctx.Err() == nil && after != before && !bytes.Equal(after.Canonical(), before.Canonical()) {
			changed(err)
		}
		before = after
	}
}
