package transport

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/internal/mcp"
)

// renewTimeout bounds the handshake of a new session.
const renewTimeout = time.Minute

// A setup is what a client has told the server that lasts for a session.
type setup struct {
	initialize, initialized mcp.Frame
	settings                map[string]mcp.Frame
}

func (s *setup) note(frame mcp.Frame) {
	if len(frame.Messages) > 1 {
		return
	}
	switch message := frame.Messages[0]; message.Method {
	case mcp.MethodInitialize:
		*s = setup{initialize: frame, settings: map[string]mcp.Frame{}}
	case mcp.MethodInitialized:
		s.initialized = frame
	case "logging/setLevel", "resources/subscribe":
		if s.settings != nil && message.IsRequest() {
			s.settings[message.Params.Get("uri").Text()] = frame
		}
	case "resources/unsubscribe":
		delete(s.settings, message.Params.Get("uri").Text())
	}
}

// replaceSession needs mu.
func (r *remote) replaceSession() *session {
	r.session.end(errExpired)
	r.session = r.newSession()
	r.session.isDeaf = true
	return r.session
}

// dropSession leaves a connection that has no handshake. It needs mu.
func (r *remote) dropSession() {
	r.greeting = canon.Value{}
	r.replaceSession().isDeaf = false
	close(r.session.ready)
}

// initialize begins a session with the client's own handshake.
func (r *remote) initialize(ctx context.Context, frame mcp.Frame) error {
	r.mu.Lock()
	s := r.replaceSession()
	r.mu.Unlock()
	defer close(s.ready)
	x, err := s.greet(ctx, frame, false)
	if err != nil || !x.answer.Result.Exists() {
		s.locked(r.dropSession) // the client may go on without the handshake
	}
	return err
}

// greet sends initialize, over the transport that the server turns out to speak.
func (s *session) greet(ctx context.Context, frame mcp.Frame, isOwn bool) (x *exchange, err error) {
	transport := s.remote.Transport()
	if transport != mcp.SSE {
		x = s.newExchange(frame, isOwn)
		x.mayBeSSE = transport == ""
		if err = x.run(ctx); !x.mayBeSSE || !isClientError(err) && !errors.Is(err, errSpeaksSSE) {
			return x, err
		}
	}
	switch failure := s.openSSE(); {
	case failure == nil:
		x = s.newExchange(frame, isOwn)
		return x, x.run(ctx)
	case isClientError(failure) || errors.Is(failure, errNoEndpoint):
		return x, cmp.Or(err, failure)
	default:
		return x, failure
	}
}

// greeted takes the answer to initialize. It needs mu.
func (s *session) greeted(answer mcp.Message) {
	if !answer.Result.Exists() {
		return
	}
	r := s.remote
	s.revision, r.greeting, r.transport = answer.Result.Get("protocolVersion").Text(), answer.Result, mcp.StreamableHTTP
	if s.isSSE {
		r.transport = mcp.SSE
	}
}

// renew returns the session that follows one that has expired, or whose handshake was
// refused. All who ask share it.
func (r *remote) renew(ctx context.Context, expired *session) (*session, error) {
	r.mu.Lock()
	if r.session == expired {
		if !r.greeting.Exists() {
			r.mu.Unlock()
			return nil, cmp.Or(context.Cause(expired.ctx), errExpired)
		}
		setup := r.setup
		setup.settings = maps.Clone(setup.settings)
		go r.replaceSession().replay(setup)
	}
	s := r.session
	r.mu.Unlock()
	if err := s.awaitReady(ctx); err != nil {
		return nil, err
	}
	if cause := context.Cause(s.ctx); cause != nil {
		return nil, fmt.Errorf("the server has ended the session, and no new one starts: %w", cause)
	}
	return s, nil
}

// keepRenewing does not wait for the next request, so that an idle client goes on
// hearing. A new session that fails takes this task over.
func (r *remote) keepRenewing(expired *session) {
	var failures int
	expired.locked(func() { failures = r.failedRenewals })
	if mcp.Pause(r.ctx, new(eventStream).pause(failures)) {
		_, _ = r.renew(r.ctx, expired)
	}
}

// replay sets a new session up as the client did the first, and keeps the answers to itself.
func (s *session) replay(setup setup) {
	defer close(s.ready)
	ctx, cancel := context.WithTimeout(s.ctx, renewTimeout)
	defer cancel()
	x, err := s.greet(ctx, setup.initialize, true)
	if err == nil {
		_, err = x.answer.Outcome()
	}
	if err == nil && setup.initialized.Line != nil {
		err = s.notify(setup.initialized)
	}
	if err != nil {
		s.end(err)
		s.locked(func() { s.remote.failedRenewals++ })
		go s.remote.keepRenewing(s)
		return
	}
	s.locked(func() { s.remote.failedRenewals = 0 })
	for _, uri := range slices.Sorted(maps.Keys(setup.settings)) {
		_ = s.newExchange(setup.settings[uri], true).run(ctx) // it may have been refused the first time too
	}
	s.announceChanges(x.answer.Result.Get("capabilities"))
}

// announceChanges has the client list again, since the server may be a new version.
func (s *session) announceChanges(capabilities canon.Value) {
	for _, list := range []string{"tools", "prompts", "resources"} {
		if list == "tools" || capabilities.Get(list).Exists() {
			s.remote.deliver(delivery{line: fmt.Appendf(nil, `{"jsonrpc":"2.0","method":"notifications/%s/list_changed"}`+"\n", list)})
		}
	}
}
