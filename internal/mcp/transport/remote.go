package transport

import (
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/internal/mcp"
)

// briefly bounds a wait that the connection can do without.
const briefly = 2 * time.Second

// A remote is a server over HTTP. It gives each frame a POST of its own, merges
// the answers into one stream of lines, and replaces a session that has expired.
type remote struct {
	client     *client
	deliveries chan delivery
	ctx        context.Context
	end        context.CancelCauseFunc
	closing    sync.Once

	// mu guards the fields below, and those of sessions and exchanges that say so.
	mu             sync.Mutex
	transport      mcp.Transport // "" until the server has shown which it speaks
	session        *session
	setup          setup
	greeting       canon.Value
	gaps           int
	failedRenewals int                            // in a row
	cancels        map[string]*context.CancelFunc // of requests, by id
	running        int                            // requests that will end by themselves
	draining       bool                           // CloseSend was called
}

type delivery struct {
	line []byte
	err  error
}

func connectRemote(ctx context.Context, target mcp.Target, stderr io.Writer) (mcp.Conn, error) {
	client, err := newClient(target, stderr)
	if err != nil {
		return nil, err
	}
	r := &remote{client: client, transport: target.Transport, deliveries: make(chan delivery), cancels: map[string]*context.CancelFunc{}}
	r.ctx, r.end = context.WithCancelCause(ctx)
	r.session = r.newSession() // for requests without a handshake
	close(r.session.ready)
	return r, nil
}

func (r *remote) Receive() ([]byte, error) {
	select {
	case next := <-r.deliveries:
		return next.line, next.err
	case <-r.ctx.Done():
		return nil, context.Cause(r.ctx)
	}
}

func (r *remote) deliver(next delivery) {
	select {
	case r.deliveries <- next:
	case <-r.ctx.Done():
	}
}

func (r *remote) Send(frame mcp.Frame) error {
	if len(frame.Messages) == 0 {
		return nil
	}
	r.mu.Lock()
	s := r.session
	r.setup.note(frame)
	r.mu.Unlock()
	switch first := frame.Messages[0]; {
	case first.Method == mcp.MethodInitialize:
		// What follows needs the session and the revision from its answer.
		r.begin(frame, func(ctx context.Context) error { return r.initialize(ctx, frame) })()
	case slices.ContainsFunc(frame.Messages, mcp.Message.IsRequest):
		go r.begin(frame, func(ctx context.Context) error { return r.request(ctx, s, frame) })()
	case first.Method == mcp.MethodCancelled:
		defer r.cancel(first.Params.Get("requestId"))
		// Without the handshake, closing the stream is the only signal.
		if r.Greeting().Exists() {
			return s.notify(frame)
		}
	default:
		return s.notify(frame)
	}
	return nil
}

// begin registers the requests of a frame, so that they can be cancelled from now
// on, and returns the function that carries them out.
func (r *remote) begin(frame mcp.Frame, carryOut func(context.Context) error) func() {
	ctx, cancel := context.WithCancel(r.ctx)
	key, weight := mcp.Key(frame.Messages[0].ID), 1
	if frame.Messages[0].Method == mcp.MethodListen {
		weight = 0 // it never ends by itself
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.running += weight
	if len(frame.Messages) == 1 {
		r.cancels[key] = &cancel
	}
	return func() {
		defer cancel()
		if err := carryOut(ctx); err != nil && ctx.Err() == nil {
			r.fail(frame, err)
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.cancels[key] == &cancel { // the id may be in use again
			delete(r.cancels, key)
		}
		r.running -= weight
		r.endIfDrained()
	}
}

// fail tells the receiver, so that nobody waits for ever.
func (r *remote) fail(frame mcp.Frame, cause error) {
	for _, message := range frame.Messages {
		if message.IsRequest() {
			r.deliver(delivery{err: &mcp.RequestError{ID: message.ID, Cause: cause}})
		}
	}
}

func (r *remote) cancel(id canon.Value) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if cancel := r.cancels[mcp.Key(id)]; cancel != nil {
		(*cancel)()
	}
}

// request sends a frame again only if the server has not taken it.
func (r *remote) request(ctx context.Context, s *session, frame mcp.Frame) error {
	err := s.request(ctx, frame)
	if !errors.Is(err, errExpired) {
		return err
	}
	if s, err = r.renew(ctx, s); err != nil {
		return err
	}
	if frame.Reconsider != nil {
		frame.Reconsider()
		return nil
	}
	return s.request(ctx, frame)
}

func (r *remote) Gaps() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.session.isDeaf {
		r.gaps++
	}
	return r.gaps
}

func (r *remote) Greeting() canon.Value {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.greeting
}

func (r *remote) Transport() mcp.Transport {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.transport
}

func (r *remote) CloseSend() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.draining = true
	r.endIfDrained()
}

func (r *remote) endIfDrained() {
	if r.draining && r.running == 0 {
		r.end(io.EOF)
	}
}

func (r *remote) Close() {
	r.closing.Do(func() {
		r.end(io.EOF)
		r.mu.Lock()
		s, hasID := r.session, r.session.id != ""
		r.mu.Unlock()
		ctx, cancel := context.WithTimeout(context.WithoutCancel(r.ctx), briefly)
		defer cancel()
		if hasID {
			if response, err := s.do(ctx, http.MethodDelete, http.Header{}, nil); err == nil {
				response.Body.Close()
			}
		}
		r.client.login.Close()
		r.client.http.CloseIdleConnections()
	})
}
