package guard

import (
	"bytes"
	"errors"
	"fmt"
	"sync"

	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/internal/mcp"
	"github.com/kedge-acdp/kedge/toollock"
)

func (g *guard) fromServer(line []byte) {
	frame, err := mcp.Parse(line)
	if err != nil {
		g.refuseFromServer(line, err)
		return
	}
	texts := make([][]byte, len(frame.Messages))
	var publishes []func()
	for i, message := range frame.Messages {
		var later func() []byte
		if texts[i], later = g.relay(message); later != nil {
			publishes = append(publishes, func() { texts[i] = later() })
		}
	}
	if publishes == nil {
		g.toClient(frame.With(texts))
		return
	}
	g.publishing.Go(func() {
		var batch sync.WaitGroup
		for _, publish := range publishes {
			batch.Go(publish)
		}
		batch.Wait()
		g.toClient(frame.With(texts))
	})
}

// relay returns the text that the client gets for a message, which is nil to
// drop it; or else a slow function that returns that text.
func (g *guard) relay(message mcp.Message) (text []byte, later func() []byte) {
	if message.Method != "" {
		return g.relayRequest(message), nil
	}
	if message.ID.Kind() <= canon.Null {
		return message.Raw(), nil // an error about nothing in particular
	}
	g.mu.Lock()
	r := g.inFlight.take(message.ID)
	if r != nil && r.Method == mcp.MethodInitialize && message.Result.Exists() {
		g.greeting = message
	}
	g.mu.Unlock()
	switch {
	case r == nil:
		g.logf("dropped a response to no request, with the id %.80s", message.ID.Raw())
		return nil, nil
	case r.own != nil:
		r.own <- message
		return nil, nil
	case r.Method == mcp.MethodListTools:
		return g.filterList(message), nil
	case r.Method == mcp.MethodListPrompts:
		return g.filterCategory(toollock.Prompts, message), nil
	case r.Method == mcp.MethodListTemplates:
		return g.filterCategory(toollock.Templates, message), nil
	case r.Method == mcp.MethodInitialize, r.Method == mcp.MethodDiscover:
		g.recording.noteGreeting(r.Method, message.Result, g.Now())
		return g.filterInstructions(message), nil
	case g.Recorder != nil:
		return message.Raw(), g.record(r, message)
	}
	return message.Raw(), nil
}

// relayRequest is relay for what the server sends of its own accord.
func (g *guard) relayRequest(message mcp.Message) []byte {
	if message.Method == mcp.MethodListChanged {
		g.mu.Lock()
		g.tools.changes++
		g.tools.listing, g.tools.removed = nil, nil
		g.mu.Unlock()
	}
	if g.Recorder != nil {
		return withoutTaskResult(message)
	}
	return message.Raw()
}

func (g *guard) refuseFromServer(line []byte, cause error) {
	guesses := mcp.GuessIDs(line)
	if len(guesses) == 0 {
		if line = bytes.TrimSpace(line); len(line) > 0 {
			g.logf("dropped a line from the server (%v): %.200s", cause, line)
		}
		return
	}
	g.logf("refused a message from the server: %v", cause)
	// The place of the fault holds names that the server chose, so only the log has it.
	if fault, ok := errors.AsType[*canon.Error](cause); ok {
		cause = errors.New(fault.Reason)
	}
	cause = fmt.Errorf("refused a message from the server: %w", cause)
	for _, guess := range guesses {
		if guess.IsRequest {
			g.answerServer(append(refusal(mcp.Message{ID: guess.ID}, mcp.CodeInvalidRequest, cause), '\n'))
		} else {
			g.failRequest(guess.ID, cause)
		}
	}
}

// approvalsChanged has the client list again whatever it listens for.
func (g *guard) approvalsChanged(err error) {
	if err != nil {
		g.logf("all tools are blocked: %v", err)
	} else {
		g.Log("the approvals have changed")
	}
	g.announce(mcp.MethodListChanged, "tools")
	g.announce(mcp.MethodPromptsChanged, "prompts")
	g.announce(mcp.MethodResourcesChanged, "resources")
}

func (g *guard) announce(method, capability string) {
	var notices []map[string]any
	g.mu.Lock()
	if g.greeting.Result.Get("capabilities").Get(capability).Get("listChanged").Bool() {
		notices = append(notices, map[string]any{})
	}
	for _, id := range g.inFlight.subscriptions(capability + "ListChanged") {
		notices = append(notices, map[string]any{"_meta": map[string]any{mcp.MetaSubscription: id}})
	}
	g.mu.Unlock()
	for _, params := range notices {
		frame, _ := mcp.NewFrame(map[string]any{"method": method, "params": params}) // its parts have been parsed
		g.toClient(frame.Line)
	}
}
