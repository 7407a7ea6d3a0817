// Package recorder keeps a guard's audit trail. Each call goes into the journal, and
// from there to the registry as one signed record.
//
// A result waits for its record, so that it can carry a link to it. Once that has
// failed, results stop waiting until a Sender in the background gets through again.
package recorder

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/mcp"
	"github.com/kedge-acdp/kedge/internal/mcp/journal"
)

// AllTools in a list of tools stands for each of them.
const AllTools = "*"

// A Recorder records one server's calls, between Start and Stop.
type Recorder struct {
	Signer     *did.Signer
	Client     *client.Client
	Registry   string // the URL of Client
	Server     string // as configured
	Endpoint   Endpoint
	Visibility acdp.Visibility
	Audience   []string
	// Timeout is how long a result waits for its record. With 0, that depends on
	// whether its tool fails closed.
	Timeout time.Duration

	Embed      []string // tools whose results are published, not only hashed
	FailClosed []string // tools whose results are withheld if there is no record

	*running
}

type running struct {
	journal *journal.Journal
	session *journal.Session
	log     func(message string)

	outage       atomic.Pointer[error] // nil unless results have stopped waiting
	written, due signal

	stop    context.CancelFunc
	workers sync.WaitGroup
}

const (
	// flushDelay gathers the writes of many calls into one flush.
	flushDelay = 250 * time.Millisecond
	// sweepInterval is how often a guard looks for what has come due by itself.
	sweepInterval = 30 * time.Second
	// The pauses between attempts during an outage double from the first to the last.
	firstPause, lastPause = 250 * time.Millisecond, 4 * time.Second
	// partingTime is for the last records. A client kills a server that is slow to end.
	partingTime = time.Second
)

// Check refuses settings under which no record could be signed.
func (r *Recorder) Check() error {
	_, err := acdp.Draft{Title: "Trial", Summary: r.Server, Visibility: r.Visibility, Audience: r.Audience}.Sign(r.Signer)
	return err
}

// Start begins to record in a journal, and to send what earlier guards with this key
// and registry have left there.
func (r *Recorder) Start(j *journal.Journal, log func(message string)) error {
	session, err := j.Start(journal.Guard{
		Registry: r.Registry, Authority: r.Client.Authority(), Signer: r.Signer.DID(),
		Visibility: r.Visibility, Audience: r.Audience, EndpointHash: r.Endpoint.Hash,
	})
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(context.Background())
	r.running = &running{journal: j, session: session, log: log, written: newSignal(), due: newSignal(), stop: stop}
	r.workers.Go(func() { r.keepFlushing(ctx) })
	r.workers.Go(func() { r.keepSending(ctx) })
	r.workers.Go(func() { r.keepPruning(ctx) })
	return nil
}

// Stop ends the calls that are still running. What it cannot send soon stays in the journal.
func (r *Recorder) Stop() error {
	r.stop()
	r.workers.Wait()
	err := errors.Join(r.session.Flush(), r.session.Interrupt())
	if err == nil {
		ctx, cancel := context.WithTimeout(context.Background(), partingTime)
		defer cancel()
		_ = r.sendDue(ctx) // the journal has each problem
	}
	return errors.Join(err, r.session.Close())
}

func (r *Recorder) keepFlushing(ctx context.Context) {
	for r.written.await(ctx, nil) && mcp.Pause(ctx, flushDelay) {
		r.report(r.session.Flush())
	}
}

func (r *Recorder) keepPruning(ctx context.Context) {
	for pause := time.Duration(0); mcp.Pause(ctx, pause); pause = time.Hour {
		r.report(r.journal.Prune(ctx, time.Now()))
	}
}

func (r *Recorder) keepSending(ctx context.Context) {
	for pause := firstPause; ctx.Err() == nil; {
		if err := r.sendDue(ctx); err != nil {
			mcp.Pause(ctx, max(pause, retryAfter(err)))
			pause = min(2*pause, lastPause)
		} else {
			pause = firstPause
			r.due.await(ctx, time.After(sweepInterval))
		}
	}
}

func (r *Recorder) sender() Sender {
	return Sender{Client: r.Client, Signer: r.Signer, Progress: func(_ int, took time.Duration) {
		// However long the backlog, results can have links again. Under a rate limit they cannot.
		if took < failOpenWait/4 {
			r.endOutage()
		}
	}}
}

// sendDue sends this guard's records, and then those that its like have left.
func (r *Recorder) sendDue(ctx context.Context) error {
	if err := r.sender().Send(ctx, r.session); err != nil {
		return err
	}
	r.endOutage()
	sessions, err := r.journal.Sessions()
	for _, other := range sessions {
		if err == nil && other.Registry == r.Registry && other.Authority == r.Client.Authority() && other.Signer == r.Signer.DID() {
			err = r.finish(ctx, other)
		}
	}
	return err
}

func (r *Recorder) finish(ctx context.Context, other *journal.Session) error {
	if adopted, err := other.Adopt(); !adopted {
		return err
	}
	return cmp.Or(r.sender().Send(ctx, other), other.Close())
}

func (r *Recorder) endOutage() {
	if r.outage.Swap(nil) != nil {
		r.log("the registry takes records again")
	}
}

func (r *Recorder) report(err error) {
	if err != nil {
		r.log(err.Error())
	}
}

func lists(tools []string, tool string) bool {
	return slices.Contains(tools, tool) || slices.Contains(tools, AllTools)
}

// A signal wakes one goroutine. Raising it twice is raising it once.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// await reports false if ctx has ended.
func (s signal) await(ctx context.Context, timeout <-chan time.Time) bool {
	select {
	case <-s:
	case <-timeout:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}
