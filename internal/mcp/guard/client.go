package guard

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/internal/format/trail"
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
	if i := slices.IndexFunc(frame.Messages, isCall); i >= 0 && (g.held.releasing || !listing.covers(frame.Messages[i], g.Now(), g.gaps())) {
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
	refusals []error
	answers  [][]byte // for each message, if the guard answers the frame by itself
}

// admit judges a frame, and enters its requests as in flight. It needs mu.
func (g *guard) admit(frame mcp.Frame, listing *listing) verdict {
	v := verdict{frame: frame, answers: make([][]byte, len(frame.Messages))}
	for i, message := range frame.Messages {
		err := g.admitMessage(&message, listing)
		if err = g.enterCall(message, listing, err); err == nil {
			v.admitted = append(v.admitted, message)
			continue
		}
		v.refusals = append(v.refusals, err)
		if message.IsRequest() {
			v.answers[i] = refusal(message, mcp.CodeInvalidParams, err)
		}
	}
	if v.refusals != nil && slices.ContainsFunc(v.admitted, mcp.Message.IsRequest) {
		g.answerTogether(v.admitted, v.answers)
		v.answers = nil
	}
	return v
}

func (g *guard) admitMessage(message *mcp.Message, listing *listing) (err error) {
	switch {
	case message.Method == mcp.MethodCancelled:
		id := message.Params.Get("requestId")
		g.noteCancelled(id)
		if batch := g.inFlight.cancel(id); batch != nil {
			go g.toClient(batch.add(nil))
		}
		g.held.cancel(id)
		return nil
	case isCall(*message) && !message.IsRequest():
		return errors.New("a call must have an id")
	case !message.IsRequest():
		return nil
	}
	r := &request{}
	if isCall(*message) {
		if r.tool, err = g.approve(message.Params.Get("name").Text(), listing); err != nil {
			return err
		}
		if err := g.checkHeaders(*message, r.tool.Definition); err != nil {
			return fmt.Errorf("the tool %q cannot be called over HTTP: %w", r.tool.Name, err)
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
	for _, err := range v.refusals {
		g.Log(err.Error())
	}
	if v.refusals != nil && v.answers != nil {
		g.toClient(v.frame.With(v.answers))
	}
	frame := v.frame.Only(v.admitted)
	if slices.ContainsFunc(frame.Messages, isCall) {
		frame.Reconsider = func() { g.reconsider(frame) }
	}
	g.send(frame)
}

func (g *guard) send(frame mcp.Frame) {
	if len(frame.Messages) == 0 {
		return
	}
	if err := g.server.Send(frame); err != nil {
		g.Log(err.Error())
		g.failRequests(frame, err)
	}
}

func (g *guard) failRequests(frame mcp.Frame, cause error) {
	for _, message := range frame.Messages {
		if message.IsRequest() {
			g.failRequest(message.ID, cause)
		}
	}
}

// failRequest answers a request in flight, if it still is, in the server's place.
func (g *guard) failRequest(id canon.Value, cause error) {
	g.mu.Lock()
	r := g.inFlight.take(id)
	g.mu.Unlock()
	g.fail(r, cause)
}

func (g *guard) fail(r *request, cause error) {
	switch {
	case r == nil:
	case r.own != nil:
		r.own <- outcome{err: cause}
	default:
		g.endCall(r, trail.Interrupted, "no usable answer came")
		g.answer(r, refusal(r.Message, mcp.CodeInternal, cause))
	}
}
