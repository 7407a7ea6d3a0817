package transport

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"

	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/internal/mcp"
)

// An exchange is one POST of requests, followed until each has its answer.
type exchange struct {
	conn       *httpConn
	first      mcp.Message
	unanswered map[string]canon.Value // ids, by mcp.Key
}

// begin registers an exchange, so that it can be cancelled from now on, and
// returns the function that carries it out.
func (c *httpConn) begin(frame mcp.Frame) (run func()) {
	x := &exchange{conn: c, first: frame.Messages[0], unanswered: map[string]canon.Value{}}
	for _, message := range frame.Messages {
		if message.IsRequest() {
			x.unanswered[mcp.Key(message.ID)] = message.ID
		}
	}
	ctx, cancel := context.WithCancel(c.ctx)
	key, weight := mcp.Key(x.first.ID), 1
	if x.first.Method == mcp.MethodListen {
		weight = 0 // it never ends by itself
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.running += weight
	if x.first.Revision() != "" {
		c.exchanges[key] = cancel
	}
	return func() {
		defer cancel()
		err := x.run(ctx, frame)
		if ctx.Err() == nil {
			x.failUnanswered(err)
		}
		if errors.Is(err, errSessionEnded) {
			c.end(err)
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		delete(c.exchanges, key)
		c.running -= weight
		c.endIfDrained()
	}
}

var errSessionEnded = errors.New("the server has ended the session (HTTP 404)")

func (x *exchange) run(ctx context.Context, frame mcp.Frame) error {
	response, err := x.conn.post(ctx, frame)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusNotFound && response.Request.Header.Get(headerSession) != "" {
		return errSessionEnded
	}
	if x.first.Method == mcp.MethodInitialize {
		x.conn.mu.Lock()
		x.conn.session = response.Header.Get(headerSession)
		x.conn.mu.Unlock()
	}
	if isEventStream(response) {
		return x.follow(ctx, response.Body)
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, mcp.MaxMessage+1))
	switch {
	case err != nil:
		return err
	case len(body) > mcp.MaxMessage:
		return mcp.ErrTooLarge
	}
	// An error status may come with a JSON-RPC error, or with a web page.
	if line := oneLine(body); x.settle(line) {
		x.conn.deliver(line)
	}
	if response.StatusCode != http.StatusOK {
		return statusError(response)
	}
	return fmt.Errorf("the server's reply (%s) is no JSON-RPC response", response.Header.Get("Content-Type"))
}

// follow reads events until all is answered, resuming while that makes progress.
func (x *exchange) follow(ctx context.Context, body io.Reader) error {
	events := &eventStream{retry: defaultRetry}
	err := events.read(body, x.pass)
	for stalls := 0; len(x.unanswered) > 0 && events.lastID != "" && stalls < 3 && !errors.Is(err, mcp.ErrTooLarge); stalls++ {
		if !mcp.Pause(ctx, events.retry) {
			break
		}
		from := events.lastID
		if err = x.resume(ctx, events); events.lastID != from {
			stalls = -1
		}
	}
	if err == nil {
		err = errors.New("the server closed the stream without an answer")
	}
	return err
}

func (x *exchange) resume(ctx context.Context, events *eventStream) error {
	response, err := x.conn.resume(ctx, events)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if !isEventStream(response) {
		return statusError(response)
	}
	return events.read(response.Body, x.pass)
}

// pass delivers an event, and reports whether more are expected.
func (x *exchange) pass(data []byte) bool {
	line := oneLine(data)
	x.settle(line)
	return x.conn.deliver(line) && len(x.unanswered) > 0
}

// settle crosses off the requests that line answers, and reports whether there
// were any. Judging the line is the receiver's task.
func (x *exchange) settle(line []byte) bool {
	before := len(x.unanswered)
	frame, err := mcp.Parse(line)
	if err != nil {
		for _, guess := range slices.DeleteFunc(mcp.GuessIDs(line), func(g mcp.Guess) bool { return g.IsRequest }) {
			delete(x.unanswered, mcp.Key(guess.ID))
		}
		return len(x.unanswered) < before
	}
	for _, message := range frame.Messages {
		if message.Method != "" {
			continue
		}
		delete(x.unanswered, mcp.Key(message.ID))
		if x.first.Method == mcp.MethodInitialize {
			x.conn.mu.Lock()
			x.conn.revision = message.Result.Get("protocolVersion").Text()
			x.conn.mu.Unlock()
		}
	}
	return len(x.unanswered) < before
}

// failUnanswered answers in the server's place, so that nobody waits for ever.
func (x *exchange) failUnanswered(cause error) {
	for _, id := range x.unanswered {
		x.conn.deliver(append(mcp.ErrorResponse(id, mcp.CodeInternal, cause.Error()), '\n'))
	}
}
