package guard

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/internal/mcp"
	"github.com/kedge-acdp/kedge/toollock"
)

// Without the handshake a server announces changes only to a client that
// subscribes, so a listing lasts for its ttlMs, within these bounds.
const (
	shortestListing = time.Second
	longestListing  = time.Minute
)

// toolState is what the guard knows of the server's tools.
type toolState struct {
	listing *listing // nil if the next call must wait for one
	changes int      // how often the server has sent list_changed
	// removed has the pinned tools that were last shown to the client with another
	// definition. It stops a server that shows the guard's own listing the old one.
	removed map[string]canon.Value
}

// A listing is the guard's own look at all of the server's tools.
type listing struct {
	audience string
	changes  int       // toolState.changes when it began
	gaps     int       // guard.gaps when it began
	expires  time.Time // or zero
	tools    map[string]*listedTool
	err      error
}

func failedListing(audience string, err error) *listing {
	return &listing{audience: audience, err: err}
}

// audienceOf returns what a server's list may depend on in a request: nothing
// after a handshake, and else the revision and capabilities that it carries.
func audienceOf(call mcp.Message) string {
	revision := call.Revision()
	if revision == "" {
		return ""
	}
	return revision + string(call.Params.Get("_meta").Get(mcp.MetaCapabilities).Raw())
}

func (l *listing) covers(call mcp.Message, now time.Time, gaps int) bool {
	return l != nil && l.gaps == gaps && l.audience == audienceOf(call) && (l.expires.IsZero() || now.Before(l.expires))
}

// list asks for the tools as the sender of call would. It reports false if they
// changed meanwhile.
func (g *guard) list(ctx context.Context, call mcp.Message) (l *listing, settled bool) {
	g.mu.Lock()
	l = &listing{audience: audienceOf(call), changes: g.tools.changes, gaps: g.gaps(), tools: map[string]*listedTool{}}
	g.mu.Unlock()

	lifetime := longestListing
	tools, err := mcp.List(toollock.Tools, func(params map[string]any) (canon.Value, error) {
		if meta := call.Params.Get("_meta"); l.audience != "" {
			params["_meta"] = map[string]any{
				mcp.MetaRevision: call.Revision(), mcp.MetaCapabilities: meta.Get(mcp.MetaCapabilities), mcp.MetaClientInfo: meta.Get(mcp.MetaClientInfo),
			}
		}
		page, err := g.ask(ctx, mcp.MethodListTools, params)
		milliseconds, _ := page.Get("ttlMs").Int()
		lifetime = time.Duration(min(max(milliseconds, 0), lifetime.Milliseconds())) * time.Millisecond
		return page, err
	})
	if declined, ok := errors.AsType[*mcp.Error](err); ok {
		g.logf("the server does not list its tools: %.200v", declined)
		err = fmt.Errorf("it answers %s with JSON-RPC error %d", mcp.MethodListTools, declined.Code) // a model reads this
	}
	if err != nil {
		return failedListing(l.audience, err), true
	}
	g.keepBlocked(toollock.Tools, tools...)
	for _, definition := range tools {
		name := definition.Get("name").Text()
		l.tools[name] = &listedTool{definition: definition, isDuplicate: l.tools[name] != nil}
	}
	if l.audience != "" {
		l.expires = g.Now().Add(max(lifetime, shortestListing))
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if settled = l.changes == g.tools.changes; settled {
		g.tools.listing = l
	}
	return l, settled
}

// ask sends a request of the guard's own, whose answer the client never sees.
func (g *guard) ask(ctx context.Context, method string, params map[string]any) (canon.Value, error) {
	answer := make(chan outcome, 1)
	g.mu.Lock()
	frame, err := mcp.NewFrame(map[string]any{"id": g.inFlight.ownID(), "method": method, "params": params})
	if err == nil {
		g.inFlight.add(&request{Message: frame.Messages[0], own: answer})
	}
	g.mu.Unlock()
	if err != nil {
		return canon.Value{}, err
	}
	go g.send(frame)
	select {
	case got := <-answer:
		return got.result, got.err
	case <-ctx.Done():
		g.mu.Lock()
		defer g.mu.Unlock()
		g.inFlight.take(frame.Messages[0].ID)
		return canon.Value{}, context.Cause(ctx)
	}
}
