package guard

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/internal/mcp"
)

func isCall(m mcp.Message) bool { return m.Method == mcp.MethodCallTool }

func (g *guard) fromClient(line []byte) {
	frame, err := mcp.Parse(line)
	if err != nil {
		g.refuseFromClient(line, err)
		return
	}
	g.admitting.Lock()
	defer g.admitting.Unlock()
	g.mu.Lock()
	listing := g.tools.listing
	if i := slices.IndexFunc(frame.Messages, isCall); i >= 0 && (g.held.releasing || !listing.covers(frame.Messages[i], g.Now())) {
		if g.hold(frame) {
			g.mu.Unlock()
			return
		}
		listing = failedListing("", errors.New("too many calls are waiting for it"))
	}
	verdict := g.admit(frame, listing)
	g.mu.Unlock()
	g.carryOut(verdict)
}

func (g *guard) refuseFromClient(line []byte, cause error) {
	if len(bytes.TrimSpace(line)) == 0 {
		return
	}
	cause = fmt.Errorf("refused a message from the client: %w", cause)
	g.Log(cause.Error())
	guesses := mcp.GuessIDs(line)
	if len(guesses) == 0 {
		guesses = []mcp.Guess{{IsRequest: true}} // JSON-RPC answers these with the id null
	}
	for _, guess := range guesses {
		answer := append(refusal(mcp.Message{ID: guess.ID}, mcp.CodeInvalidRequest, cause), '\n')
		if guess.IsRequest {
			g.toClient(answer)
		} else {
			g.answerServer(answer)
		}
	}
}

// answerServer does not wait, since the server may be busy writing.
func (g *guard) answerServer(line []byte) {
	if frame, err := mcp.Parse(line); err == nil {
		go func() { _ = g.server.Send(frame) }()
	}
}

// A verdict is what becomes of a frame from the client.
type verdict struct {
	frame    mcp.Frame
	admitted []mcp.Message
	refusals []error // for each message; nil if none is refused
}

// admit judges a frame, and enters its requests as in flight. It needs mu.
func (g *guard) admit(frame mcp.Frame, listing *listing) verdict {
	v := verdict{frame: frame}
	for i, message := range frame.Messages {
		if err := g.admitMessage(&message, listing); err == nil {
			v.admitted = append(v.admitted, message)
		} else {
			if v.refusals == nil {
				v.refusals = make([]error, len(frame.Messages))
			}
			v.refusals[i] = err
		}
	}
	return v
}

func (g *guard) admitMessage(message *mcp.Message, listing *listing) (err error) {
	switch {
	case message.Method == mcp.MethodCancelled:
		id := message.Params.Get("requestId")
		g.inFlight.cancel(id)
		g.held.cancel(id)
		return nil
	case isCall(*message) && !message.IsRequest():
		return errors.New("a call must have an id")
	case !message.IsRequest():
		return nil
	}
	r := &request{sentAt: g.Now()}
	if isCall(*message) {
		if r.tool, err = g.approve(message.Params.Get("name").Text(), listing); err != nil {
			return err
		}
		message.InputSchema = r.tool.Definition.Get("inputSchema")
	}
	if message.Method == mcp.MethodGetPrompt {
		if err := g.approvePrompt(message.Params.Get("name").Text()); err != nil {
			return err
		}
	}
	if r.Message = *message; !g.inFlight.add(r) {
		return errors.New("another request with this id is still unanswered")
	}
	return nil
}

func (g *guard) carryOut(v verdict) {
	if v.refusals != nil {
		answers := make([][]byte, len(v.refusals))
		for i, err := range v.refusals {
			if err == nil {
				continue
			}
			g.Log(err.Error())
			if message := v.frame.Messages[i]; message.IsRequest() {
				answers[i] = refusal(message, mcp.CodeInvalidParams, err)
			}
		}
		g.toClient(v.frame.With(answers))
	}
	if len(v.admitted) == 0 {
		return
	}
	if err := g.server.Send(v.frame.Only(v.admitted)); err != nil {
		g.Log(err.Error())
		for _, message := range v.admitted {
			if message.IsRequest() {
				g.failRequest(message.ID, err)
			}
		}
	}
}

// failRequest answers a request in flight, if it still is, in the server's place.
func (g *guard) failRequest(id canon.Value, cause error) {
	g.mu.Lock()
	r := g.inFlight.take(id)
	g.mu.Unlock()
	if r == nil {
		return
	}
	answer := append(refusal(r.Message, mcp.CodeInternal, cause), '\n')
	if r.own == nil {
		g.toClient(answer)
	} else if frame, err := mcp.Parse(answer); err == nil {
		r.own <- frame.Messages[0]
	}
}
