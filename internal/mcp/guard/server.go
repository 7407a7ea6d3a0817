package guard

import (
	"bytes"
	"errors"
	"fmt"
	"sync"
	"time"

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
	texts, batches := make([][]byte, len(frame.Messages)), make([]*batch, len(frame.Messages))
	var publishes []func()
	for i, message := range frame.Messages {
		r := g.takeRequest(message)
		if r != nil {
			message, batches[i] = message.WithID(r.ID), r.batch
		}
		var later func() []byte
		if texts[i], later = g.relay(r, message); later != nil {
			publishes = append(publishes, func() { texts[i] = later() })
		}
	}
	if publishes == nil {
		g.pass(frame, texts, batches)
		return
	}
	g.publishing.Go(func() {
		var all sync.WaitGroup
		for _, publish := range publishes {
			all.Go(publish)
		}
		all.Wait()
		g.pass(frame, texts, batches)
	})
}

// pass sends the client a frame with texts for its messages, but for those that a batch waits for.
func (g *guard) pass(frame mcp.Frame, texts [][]byte, batches []*batch) {
	for i, batch := range batches {
		if batch != nil {
			g.toClient(batch.add(texts[i]))
			texts[i] = nil
		}
	}
	g.toClient(frame.With(texts))
}

// takeRequest returns the request that message answers, or nil.
func (g *guard) takeRequest(message mcp.Message) *request {
	if message.Method != "" || message.ID.Kind() <= canon.Null {
		return nil
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	r := g.inFlight.take(message.ID)
	if r != nil && r.Method == mcp.MethodInitialize && message.Result.Exists() {
		g.greeting = message
	}
	return r
}

// relay returns the text that the client gets for a message, which is nil to
// drop it; or else a slow function that returns that text.
func (g *guard) relay(r *request, message mcp.Message) (text []byte, later func() []byte) {
	switch {
	case message.Method != "":
		return g.relayRequest(message), nil
	case message.ID.Kind() <= canon.Null:
		return message.Raw(), nil // an error about nothing in particular
	case r == nil:
		g.logf("dropped a response to no request, with the id %.80s", message.ID.Raw())
		return nil, nil
	case r.own != nil:
		result, err := message.Outcome()
		r.own <- outcome{result, err}
		return nil, nil
	case r.Method == mcp.MethodListTools:
		return g.filterList(r.Message, message), nil
	case r.Method == mcp.MethodListPrompts:
		return g.filterCategory(toollock.Prompts, message), nil
	case r.Method == mcp.MethodListTemplates:
		return g.filterCategory(toollock.Templates, message), nil
	case r.Method == mcp.MethodInitialize, r.Method == mcp.MethodDiscover:
		g.noteGreeting(r.Method, message.Result)
		g.noteSession()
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
		g.noteSession()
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
			g.failUnlessAnswered(guess, cause)
		}
	}
}

func (g *guard) failUnlessAnswered(guess mcp.Guess, cause error) {
	if guess.Wait == 0 {
		g.failRequest(guess.ID, cause)
		return
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	r := g.inFlight.find(guess.ID)
	time.AfterFunc(guess.Wait, func() {
		g.mu.Lock()
		isWaiting := g.inFlight.find(guess.ID) == r // and no later request with its id
		if isWaiting {
			g.inFlight.take(guess.ID)
		}
		g.mu.Unlock()
		if isWaiting {
			g.fail(r, cause)
		}
	})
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
