package survey

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/internal/mcp"
	"github.com/kedge-acdp/kedge/internal/mcp/transport"
)

// A session is a client that asks one thing at a time.
type session struct {
	conn   mcp.Conn
	ctx    context.Context
	cancel context.CancelFunc
	lastID int
	meta   map[string]any // sent with each request, if there was no handshake

	responses chan response
	ended     chan struct{}
	endErr    error // set before ended closes
}

// A response is a message that answers a request, or the reason why there is none.
type response struct {
	mcp.Message
	failure error
}

// A RefusedError reports an answer that Parse refused.
type RefusedError struct{ Cause error }

func (e *RefusedError) Error() string { return "the server's answer is refused: " + e.Cause.Error() }
func (e *RefusedError) Unwrap() error { return e.Cause }

// openSession connects. Lines that are not messages go to chatter.
func openSession(ctx context.Context, target mcp.Target, stderr, chatter io.Writer) (*session, error) {
	ctx, cancel := context.WithCancel(ctx)
	conn, err := transport.Connect(ctx, target, stderr)
	if err != nil {
		cancel()
		return nil, err
	}
	s := &session{conn: conn, ctx: ctx, cancel: cancel, responses: make(chan response), ended: make(chan struct{})}
	go s.receive(chatter)
	return s, nil
}

// closeGrace is how long a server gets to end by itself, as in the official clients.
const closeGrace = 2 * time.Second

func (s *session) close() {
	s.conn.CloseSend()
	select {
	case <-s.ended:
	case <-s.ctx.Done():
	case <-time.After(closeGrace):
	}
	s.cancel()
	s.conn.Close()
}

func (s *session) receive(chatter io.Writer) {
	defer close(s.ended)
	for {
		line, err := s.conn.Receive()
		if failure, ok := errors.AsType[*mcp.RequestError](err); ok {
			s.hand(response{mcp.Message{ID: failure.ID}, failure})
			continue
		}
		if errors.Is(err, io.EOF) {
			err = errors.New("the server ended without an answer")
		}
		if s.endErr = err; err != nil {
			return
		}
		frame, err := mcp.Parse(line)
		if err != nil {
			s.refuse(line, err, chatter)
			continue
		}
		for _, message := range frame.Messages {
			if message.Method == "" {
				s.hand(response{Message: message})
			} else if message.IsRequest() {
				go s.answer(message)
			}
		}
	}
}

func (s *session) refuse(line []byte, cause error, chatter io.Writer) {
	guesses := mcp.GuessIDs(line)
	if len(guesses) == 0 {
		_, _ = chatter.Write(line)
	}
	for _, guess := range guesses {
		if !guess.IsRequest {
			time.AfterFunc(guess.Wait, func() { s.hand(response{mcp.Message{ID: guess.ID}, &RefusedError{cause}}) })
		}
	}
}

func (s *session) hand(r response) {
	select {
	case s.responses <- r:
	case <-s.ctx.Done():
	}
}

// answer gives a server's own request the least that lets it go on.
func (s *session) answer(request mcp.Message) {
	reply := map[string]any{"id": request.ID}
	switch request.Method {
	case "ping":
		reply["result"] = map[string]any{}
	case "roots/list":
		reply["result"] = map[string]any{"roots": []any{}}
	default:
		reply["error"] = map[string]any{"code": mcp.CodeNoSuchMethod, "message": "this client only lists tools"}
	}
	_ = s.send(reply) // a failure shows in the request that is waiting
}

func (s *session) send(members map[string]any) error {
	frame, err := mcp.NewFrame(members)
	if err != nil {
		return err
	}
	return s.conn.Send(frame)
}

func (s *session) ask(ctx context.Context, method string, params map[string]any) (canon.Value, error) {
	if s.meta != nil {
		params["_meta"] = s.meta
	}
	s.lastID++
	id := s.lastID
	// If sending fails the server has gone, and how it ended says more.
	go func() { _ = s.send(map[string]any{"id": id, "method": method, "params": params}) }()
	result, err := s.await(ctx, id)
	if err != nil {
		return result, fmt.Errorf("%s: %w", method, err)
	}
	return result, nil
}

func (s *session) await(ctx context.Context, id int) (canon.Value, error) {
	for {
		select {
		case r := <-s.responses:
			// An error without an id says that the request was not understood.
			if r.ID.Kind() > canon.Null && cmp.Or(r.ID.Text(), mcp.Key(r.ID)) != strconv.Itoa(id) {
				continue
			}
			if r.failure != nil {
				return canon.Value{}, r.failure
			}
			return r.Outcome()
		case <-s.ended:
			if ctx.Err() == nil {
				return canon.Value{}, s.endErr
			}
			return canon.Value{}, context.Cause(ctx)
		case <-ctx.Done():
			return canon.Value{}, context.Cause(ctx)
		}
	}
}
