package transport

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/kedge-acdp/kedge/internal/mcp"
	"github.com/kedge-acdp/kedge/internal/safehttp"
)

func (s *session) startListening() {
	opened := make(chan struct{})
	go s.listen(sync.OnceFunc(func() { close(opened) }))
	select {
	case <-opened:
	case <-time.After(briefly): // some servers hold their headers back until the first event
	}
}

// listen keeps open the stream on which a server speaks first. Only 405 says that
// there is none.
func (s *session) listen(tried func()) {
	events, hasWorked := &eventStream{}, false
	for failures := 0; ; {
		response, err := s.get(s.ctx, events)
		hasNone := errors.Is(err, StatusError(http.StatusMethodNotAllowed))
		s.locked(func() { s.hasStream = !hasNone })
		s.setDeaf(err != nil && !hasNone)
		tried()
		switch {
		case hasNone:
			return
		case err == nil:
			_ = events.read(response.Body, s.receiveEvent)
			response.Body.Close()
			s.setDeaf(true)
			failures, hasWorked = 0, true
		case events.lastID != "" && isClientError(err):
			events.lastID = "" // the server may no longer have that event
		case hasWorked && errors.Is(err, StatusError(http.StatusNotFound)):
			s.remote.keepRenewing(s)
			return
		default:
			failures++
		}
		if !mcp.Pause(s.ctx, events.pause(failures)) {
			return
		}
	}
}

func isClientError(err error) bool {
	status, _ := errors.AsType[StatusError](err)
	return status/100 == 4
}

// setDeaf counts a gap at both of its ends, since a listing may begin within it.
func (s *session) setDeaf(isDeaf bool) {
	s.locked(func() {
		s.isDeaf = isDeaf
		s.remote.gaps++
	})
}

func (s *session) receiveEvent(kind string, data []byte) bool {
	if kind == messageEvent {
		s.receive(oneLine(data), nil)
	}
	return s.ctx.Err() == nil
}

// endpointTimeout bounds the wait for the first event of an HTTP+SSE stream.
const endpointTimeout = 30 * time.Second

var (
	errNoEndpoint   = errors.New("the server's stream names no endpoint, so it does not speak HTTP+SSE")
	errStreamClosed = errors.New("the server closed the stream without an answer")
)

// openSSE opens the stream of the HTTP+SSE transport, which is the session: it
// names the endpoint for messages, and carries all answers.
func (s *session) openSSE() error {
	s.listening.Do(func() {})
	opened := make(chan struct{})
	go s.listenSSE(sync.OnceFunc(func() { close(opened) }))
	select {
	case <-opened:
		return nil
	case <-time.After(endpointTimeout):
		s.end(errNoEndpoint)
	case <-s.ctx.Done():
	}
	return context.Cause(s.ctx)
}

func (s *session) listenSSE(opened func()) {
	events, cause := &eventStream{}, errNoEndpoint
	response, err := s.get(s.ctx, events)
	if err != nil {
		s.end(err)
		return
	}
	err = events.read(response.Body, func(kind string, data []byte) bool {
		if kind != endpointEvent {
			return s.receiveEvent(kind, data)
		}
		if cause = s.useEndpoint(response.Request.URL, string(data)); cause != nil {
			return false
		}
		cause = errStreamClosed
		opened()
		return true
	})
	response.Body.Close()
	if errors.Is(err, mcp.ErrTooLarge) {
		cause = err
	}
	s.setDeaf(true)
	s.end(cause)
	s.remote.keepRenewing(s)
}

func (s *session) useEndpoint(stream *url.URL, reference string) error {
	endpoint, err := stream.Parse(strings.TrimSpace(reference))
	if err != nil {
		return errNoEndpoint
	}
	if !safehttp.SameOrigin(endpoint, stream) {
		return fmt.Errorf("the server wants its messages at another origin, %s://%s", endpoint.Scheme, endpoint.Host)
	}
	endpoint.User = s.remote.client.address.User
	s.locked(func() { s.endpoint, s.isSSE, s.hasStream = endpoint, true, true })
	s.setDeaf(false)
	return nil
}
