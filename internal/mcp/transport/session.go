package transport

import (
	"bytes"
	"context"
	"errors"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/kedge-acdp/kedge/internal/mcp"
)

// acceptTimeout bounds the wait for a server to take a notification or a response.
const acceptTimeout = 30 * time.Second

// errExpired says that the server has not taken a frame, and needs a new handshake.
var errExpired = errors.New("the server has ended the session")

// A session lasts from a handshake until the server forgets it.
type session struct {
	remote    *remote
	ready     chan struct{} // closed when the handshake is over
	ctx       context.Context
	end       context.CancelCauseFunc
	listening sync.Once

	// These are guarded by remote.mu.
	endpoint  *url.URL // where messages are posted
	id        string
	revision  string
	isSSE     bool
	hasStream bool                 // the server speaks first on a stream, or may yet
	isDeaf    bool                 // that stream is down
	pending   map[string]*exchange // by the id of each unanswered request
}

func (r *remote) newSession() *session {
	s := &session{remote: r, ready: make(chan struct{}), endpoint: r.client.address, pending: map[string]*exchange{}}
	s.ctx, s.end = context.WithCancelCause(r.ctx)
	return s
}

func (s *session) locked(change func()) {
	s.remote.mu.Lock()
	defer s.remote.mu.Unlock()
	change()
}

func (s *session) awaitReady(ctx context.Context) error {
	select {
	case <-s.ready:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (s *session) request(ctx context.Context, frame mcp.Frame) error {
	if err := s.awaitReady(ctx); err != nil {
		return err
	}
	if s.ctx.Err() != nil {
		return errExpired
	}
	return s.newExchange(frame, false).run(ctx)
}

// notify waits until the server has the frame, so that it sees them in order.
func (s *session) notify(frame mcp.Frame) error {
	if frame.Messages[0].Method == mcp.MethodInitialized {
		defer s.listening.Do(s.startListening)
	}
	ctx, cancel := context.WithTimeout(s.remote.ctx, acceptTimeout)
	defer cancel()
	response, err := s.post(ctx, frame)
	if err != nil {
		return err
	}
	if response.Body.Close(); response.StatusCode >= http.StatusMultipleChoices {
		return StatusError(response.StatusCode)
	}
	return nil
}

func (s *session) post(ctx context.Context, frame mcp.Frame) (*http.Response, error) {
	header := messageHeader(frame.Messages[0])
	header.Set("Content-Type", "application/json")
	header.Set("Accept", "application/json, text/event-stream")
	return s.do(ctx, http.MethodPost, header, bytes.TrimSpace(frame.Line))
}

// get asks for a stream, from where events left off.
func (s *session) get(ctx context.Context, events *eventStream) (*http.Response, error) {
	header := http.Header{"Accept": {"text/event-stream"}}
	if events.lastID != "" {
		header.Set("Last-Event-ID", events.lastID)
	}
	response, err := s.do(ctx, http.MethodGet, header, nil)
	if err == nil && !isEventStream(response) {
		response.Body.Close()
		return nil, StatusError(response.StatusCode)
	}
	return response, err
}

func (s *session) do(ctx context.Context, method string, header http.Header, body []byte) (*http.Response, error) {
	s.remote.mu.Lock()
	endpoint := s.endpoint
	if header.Get(headerRevision) == "" {
		for name, value := range map[string]string{headerSession: s.id, headerRevision: s.revision} {
			if value != "" {
				header.Set(name, value)
			}
		}
	}
	s.remote.mu.Unlock()
	return s.remote.client.do(ctx, method, endpoint, header, body)
}
