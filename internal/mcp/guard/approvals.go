package guard

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"sync/atomic"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/mcp"
	"github.com/kedge-acdp/kedge/toollock"
	"github.com/kedge-acdp/kedge/trust"
)

// Approvals are what a guard lets through. They are read again while it runs.
type Approvals struct {
	Fetch func(context.Context) (*toollock.Entry, error)
	// Restore, if set, returns what an earlier run fetched, and when.
	Restore  func(context.Context) (*toollock.Entry, time.Time, error)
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

// startWait is how long a registry may take at the start, if there is an entry to restore.
const startWait = 3 * time.Second

// Start is the first Refresh. During an outage it goes on from an earlier run, as that
// run would have, and logs that.
func (a *Approvals) Start(ctx context.Context, log func(message string)) error {
	entry, at, unusable := a.Restore(ctx)
	if unusable != nil {
		err := a.Refresh(ctx)
		if trust.VerdictOf(err) == trust.Undecided && !errors.Is(unusable, fs.ErrNotExist) {
			log(fmt.Sprintf("cannot start from the attestation that was verified last: %v", unusable))
		}
		return err
	}
	a.last.Store(&fetched{entry: entry, at: at})
	ctx, cancel := context.WithTimeout(ctx, startWait)
	defer cancel()
	err := a.Refresh(ctx)
	if trust.VerdictOf(err) != trust.Undecided {
		return err
	}
	log(fmt.Sprintf("starting from the attestation as verified at %s, since %v", acdp.FormatTime(at), err))
	return nil
}

// Refresh fetches once. It, or Start, must come before Run.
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
