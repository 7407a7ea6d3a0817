package transport

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"regexp"
	"slices"

	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/internal/mcp"
)

// maxFailedResumes is how often in a row a broken stream is asked for in vain.
const maxFailedResumes = 3

var errSpeaksSSE = errors.New("the server speaks HTTP+SSE, not streamable HTTP")

// An exchange is one POST of requests, followed until each has its answer. The
// answers may come on any stream of the session.
type exchange struct {
	session  *session
	frame    mcp.Frame
	isOwn    bool // the client has not asked, so it is not told the answers
	mayBeSSE bool // a refusal may only mean that the server speaks the other transport
	done     chan struct{}

	// These are guarded by remote.mu until done closes.
	unanswered map[string]canon.Value // ids, by Key
	answer     mcp.Message            // the last one
}

func (s *session) newExchange(frame mcp.Frame, isOwn bool) *exchange {
	x := &exchange{session: s, frame: frame, isOwn: isOwn, done: make(chan struct{}), unanswered: map[string]canon.Value{}}
	s.locked(func() {
		for _, message := range frame.Messages {
			if key := mcp.Key(message.ID); message.IsRequest() {
				x.unanswered[key], s.pending[key] = message.ID, x
			}
		}
	})
	return x
}

func (x *exchange) isDone() bool {
	select {
	case <-x.done:
		return true
	default:
		return false
	}
}

// run returns nil once all is answered.
func (x *exchange) run(ctx context.Context) error {
	err := x.post(ctx)
	isAnswered := false
	x.session.locked(func() {
		isAnswered = len(x.unanswered) == 0
		for key := range x.unanswered {
			if x.session.pending[key] == x {
				delete(x.session.pending, key)
			}
		}
	})
	if isAnswered {
		<-x.done
		return nil
	}
	return err
}

func (x *exchange) post(ctx context.Context) error {
	s := x.session
	response, err := s.post(ctx, x.frame)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	var isSSE, hasStream, hasSession bool
	s.locked(func() {
		isSSE, hasStream = s.isSSE, s.hasStream
		hasSession = s.revision != "" && (s.id != "" || isSSE) && x.frame.Messages[0].Revision() == ""
		if x.frame.Messages[0].Method == mcp.MethodInitialize && !isSSE && response.StatusCode/100 == 2 {
			s.id = response.Header.Get(headerSession)
		}
	})
	isAccepted := response.StatusCode == http.StatusAccepted || isSSE && response.StatusCode/100 == 2
	if isEventStream(response) && !isAccepted {
		return x.follow(ctx, response.Body)
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, mcp.MaxMessage+1))
	switch {
	case isAccepted && hasStream:
		return x.await(ctx)
	case err != nil:
		return err
	case len(body) > mcp.MaxMessage:
		return mcp.ErrTooLarge
	case hasSession && saysExpired(response.StatusCode, body):
		return errExpired
	}
	return x.takeBody(response, body)
}

// Many servers answer an unknown session with 400, in these words, where the protocol says 404.
var aboutSession = regexp.MustCompile(`(?i)(no valid|invalid|unknown|expired|no transport found for) session|session( id)? (not found|expired)|not initialized`)

func saysExpired(status int, body []byte) bool {
	return status == http.StatusNotFound || status == http.StatusBadRequest && aboutSession.Match(body)
}

// takeBody reads a reply that is no stream. An error status may come with a
// JSON-RPC error, or with a web page.
func (x *exchange) takeBody(response *http.Response, body []byte) error {
	status, line := response.StatusCode, oneLine(body)
	isNoEndpoint := status == http.StatusNotFound || status == http.StatusMethodNotAllowed
	if answers := answersIn(line); len(answers) > 0 && (!x.mayBeSSE || !isNoEndpoint || x.awaits(answers[0].ID)) {
		x.session.take(line, answers, x)
	}
	if status != http.StatusOK {
		return StatusError(status)
	}
	return fmt.Errorf("the server's reply (%.40s) is no JSON-RPC response", response.Header.Get("Content-Type"))
}

func (x *exchange) await(ctx context.Context) error {
	select {
	case <-x.done:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-x.session.ctx.Done():
		return errStreamClosed // never errExpired: the server has taken the frame
	}
}

// follow reads events until all is answered. A server may close the stream, and be
// polled, for as long as its work takes.
func (x *exchange) follow(ctx context.Context, body io.Reader) error {
	events := &eventStream{}
	err := x.read(events, body)
	for failures := 0; !x.isDone() && events.lastID != "" && !errors.Is(err, mcp.ErrTooLarge); {
		if failures == maxFailedResumes || !mcp.Pause(ctx, events.pause(failures)) {
			break
		}
		response, failure := x.session.get(ctx, events)
		if failure != nil {
			failures, err = failures+1, fmt.Errorf("the stream broke off, and cannot be resumed: %w", failure)
			continue
		}
		failures, err = 0, x.read(events, response.Body)
		response.Body.Close()
	}
	return err
}

func (x *exchange) read(events *eventStream, body io.Reader) error {
	cause := errStreamClosed
	err := events.read(body, func(kind string, data []byte) bool {
		switch {
		case kind == messageEvent:
			x.session.receive(oneLine(data), x)
		case kind == endpointEvent && x.frame.Messages[0].Method == mcp.MethodInitialize:
			cause = errSpeaksSSE
			return false
		}
		return !x.isDone()
	})
	if err != nil {
		return err
	}
	return cause
}

// answersIn returns the responses in a line, or as much of them as can be guessed.
// Judging the line is the receiver's task.
func answersIn(line []byte) (answers []mcp.Message) {
	frame, err := mcp.Parse(line)
	if err == nil {
		// Such as {"error": "forbidden"} is the web framework's, and not JSON-RPC.
		return slices.DeleteFunc(frame.Messages, func(m mcp.Message) bool {
			return m.Method != "" || !m.ID.Exists() && !m.Get("jsonrpc").Exists()
		})
	}
	for _, guess := range mcp.GuessIDs(line) {
		if !guess.IsRequest {
			answers = append(answers, mcp.Message{ID: guess.ID})
		}
	}
	return answers
}

// receive delivers a line, and crosses off the requests that it answers. If it
// came in reply to a POST, from is that exchange.
func (s *session) receive(line []byte, from *exchange) { s.take(line, answersIn(line), from) }

func (s *session) take(line []byte, answers []mcp.Message, from *exchange) {
	if from != nil && len(answers) == 1 && answers[0].Get("error").Exists() && !from.awaits(answers[0].ID) {
		from.answerAll(answers[0])
		return
	}
	finished, isOwn := s.settle(answers)
	if !isOwn {
		s.remote.deliver(delivery{line: line})
	}
	for _, x := range finished {
		close(x.done)
	}
}

func (s *session) settle(answers []mcp.Message) (finished []*exchange, isOwn bool) {
	s.remote.mu.Lock()
	defer s.remote.mu.Unlock()
	for _, answer := range answers {
		key := mcp.Answered(s.pending, answer.ID)
		x := s.pending[key]
		if x == nil {
			continue
		}
		delete(s.pending, key)
		delete(x.unanswered, key)
		if x.answer, isOwn = answer, x.isOwn; x.frame.Messages[0].Method == mcp.MethodInitialize {
			s.greeted(answer)
		}
		if len(x.unanswered) == 0 {
			finished = append(finished, x)
		}
	}
	return finished, isOwn
}

func (x *exchange) awaits(id canon.Value) (ok bool) {
	x.session.locked(func() { _, ok = x.session.pending[mcp.Answered(x.session.pending, id)] })
	return ok
}

// answerAll takes an error with the id null, or a made-up one, for the answer to each request.
func (x *exchange) answerAll(failure mcp.Message) {
	var ids []canon.Value
	x.session.locked(func() { ids = slices.Collect(maps.Values(x.unanswered)) })
	for _, id := range ids {
		x.session.receive(slices.Concat(failure.WithID(id).Raw(), []byte("\n")), nil)
	}
}
