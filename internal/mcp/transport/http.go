package transport

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/internal/mcp"
)

const (
	// acceptTimeout bounds the wait for a server to take a notification or a response.
	acceptTimeout = 30 * time.Second
	// brieflyTimeout bounds a wait that the connection can do without.
	brieflyTimeout = 2 * time.Second
	defaultRetry   = time.Second
)

// An httpConn is a server on the streamable HTTP transport. It gives each
// request a POST of its own, and merges the answers into one stream of lines.
type httpConn struct {
	target mcp.Target
	client *http.Client
	lines  chan []byte
	ctx    context.Context
	end    context.CancelCauseFunc

	mu        sync.Mutex
	session   string
	revision  string                        // from the handshake
	exchanges map[string]context.CancelFunc // of handshake-free requests, by id
	running   int                           // exchanges of any kind that will end by themselves
	draining  bool                          // CloseSend was called
}

func dialHTTP(ctx context.Context, target mcp.Target) (*httpConn, error) {
	address, err := url.Parse(target.URL)
	if err != nil || address.Host == "" || (address.Scheme != "http" && address.Scheme != "https") {
		return nil, errors.New("the server's URL must start with http:// or https:// and name a host")
	}
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost = 32
	c := &httpConn{
		target: target, lines: make(chan []byte), exchanges: map[string]context.CancelFunc{},
		client: &http.Client{Transport: transport, CheckRedirect: stayAtOrigin},
	}
	c.ctx, c.end = context.WithCancelCause(ctx)
	return c, nil
}

// stayAtOrigin keeps the user's headers from reaching another host.
func stayAtOrigin(next *http.Request, via []*http.Request) error {
	if first := via[0].URL; next.URL.Scheme != first.Scheme || next.URL.Host != first.Host {
		return fmt.Errorf("the server redirects to another origin, %s://%s", next.URL.Scheme, next.URL.Host)
	}
	if len(via) >= 10 {
		return errors.New("too many redirects")
	}
	return nil
}

func (c *httpConn) Receive() ([]byte, error) {
	select {
	case line := <-c.lines:
		return line, nil
	case <-c.ctx.Done():
		return nil, context.Cause(c.ctx)
	}
}

func (c *httpConn) Send(frame mcp.Frame) error {
	if len(frame.Messages) == 0 {
		return nil
	}
	first := frame.Messages[0]
	switch {
	case first.Method == mcp.MethodInitialize:
		// What follows needs the session and the revision from its answer.
		c.begin(frame)()
	case slices.ContainsFunc(frame.Messages, mcp.Message.IsRequest):
		go c.begin(frame)()
	case first.Method == mcp.MethodCancelled && c.cancelExchange(first.Params.Get("requestId")):
	default:
		return c.notify(frame)
	}
	return nil
}

// notify waits until the server has the frame, so that it sees them in order.
func (c *httpConn) notify(frame mcp.Frame) error {
	ctx, cancel := context.WithTimeout(c.ctx, acceptTimeout)
	defer cancel()
	response, err := c.post(ctx, frame)
	if err != nil {
		return err
	}
	response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		return statusError(response)
	}
	if frame.Messages[0].Method == mcp.MethodInitialized {
		opened := make(chan struct{})
		go c.listen(sync.OnceFunc(func() { close(opened) }))
		select {
		case <-opened:
		case <-time.After(brieflyTimeout): // some servers hold their headers back until the first event
		}
	}
	return nil
}

// listen keeps open the stream on which a server speaks first, if it has one.
func (c *httpConn) listen(opened func()) {
	events := &eventStream{retry: defaultRetry}
	for {
		response, err := c.resume(c.ctx, events)
		opened()
		if err == nil {
			isStream, mayRecover := isEventStream(response), response.StatusCode >= http.StatusInternalServerError
			if isStream {
				_ = events.read(response.Body, func(data []byte) bool { return c.deliver(oneLine(data)) })
			}
			response.Body.Close()
			if !isStream && !mayRecover {
				return
			}
		}
		if !mcp.Pause(c.ctx, max(events.retry, defaultRetry/10)) {
			return
		}
	}
}

func (c *httpConn) deliver(line []byte) bool {
	select {
	case c.lines <- line:
		return true
	case <-c.ctx.Done():
		return false
	}
}

func (c *httpConn) cancelExchange(id canon.Value) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	cancel, ok := c.exchanges[mcp.Key(id)]
	if ok {
		cancel() // without the handshake, closing the stream is the only signal
	}
	return ok
}

func (c *httpConn) post(ctx context.Context, frame mcp.Frame) (*http.Response, error) {
	header := messageHeader(frame.Messages[0])
	header.Set("Content-Type", "application/json")
	header.Set("Accept", "application/json, text/event-stream")
	return c.do(ctx, http.MethodPost, header, bytes.TrimSpace(frame.Line))
}

func (c *httpConn) resume(ctx context.Context, events *eventStream) (*http.Response, error) {
	header := http.Header{"Accept": {"text/event-stream"}}
	if events.lastID != "" {
		header.Set("Last-Event-ID", events.lastID)
	}
	return c.do(ctx, http.MethodGet, header, nil)
}

func (c *httpConn) do(ctx context.Context, method string, header http.Header, body []byte) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, c.target.URL, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	for _, source := range []http.Header{c.target.Header, header} {
		for name, values := range source {
			request.Header[http.CanonicalHeaderKey(name)] = values
		}
	}
	request.Host = cmp.Or(request.Header.Get("Host"), request.Host)
	if header.Get(headerRevision) == "" {
		c.addSession(request.Header)
	}
	response, err := c.client.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		err = failure.Err // without the URL, whose query may hold a key
	}
	return response, err
}

func (c *httpConn) addSession(header http.Header) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.session != "" {
		header.Set(headerSession, c.session)
	}
	if c.revision != "" {
		header.Set(headerRevision, c.revision)
	}
}

func (c *httpConn) CloseSend() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.draining = true
	c.endIfDrained()
}

func (c *httpConn) endIfDrained() {
	if c.draining && c.running == 0 {
		c.end(io.EOF)
	}
}

func (c *httpConn) Close() {
	c.end(io.EOF)
	defer c.client.CloseIdleConnections()
	c.mu.Lock()
	hasSession := c.session != ""
	c.mu.Unlock()
	if !hasSession {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(c.ctx), brieflyTimeout)
	defer cancel()
	if response, err := c.do(ctx, http.MethodDelete, nil, nil); err == nil {
		response.Body.Close()
	}
}

func isEventStream(response *http.Response) bool {
	mediaType, _, _ := mime.ParseMediaType(response.Header.Get("Content-Type"))
	return response.StatusCode == http.StatusOK && mediaType == "text/event-stream"
}

func statusError(response *http.Response) error {
	status := strings.TrimSpace(fmt.Sprint(response.StatusCode, " ", http.StatusText(response.StatusCode)))
	if response.StatusCode == http.StatusUnauthorized || response.StatusCode == http.StatusForbidden {
		return fmt.Errorf("HTTP %s: the server wants a credential, such as an Authorization header", status)
	}
	return fmt.Errorf("HTTP %s", status)
}

// oneLine turns a body, which may be indented, into a line, in place. A tab is
// valid and invalid in the same places of JSON text as a line break.
func oneLine(body []byte) []byte {
	body = bytes.TrimSpace(body)
	for i, b := range body {
		if b == '\r' || b == '\n' {
			body[i] = '\t'
		}
	}
	return append(body, '\n')
}
