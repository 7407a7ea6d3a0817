package guard

import (
	"errors"
	"slices"

	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/internal/format/trail"
	"github.com/kedge-acdp/kedge/internal/mcp"
)

// gaps changes whenever the server may have announced new tools unheard.
func (g *guard) gaps() int {
	if g.remote == nil {
		return 0
	}
	return g.remote.Gaps()
}

// checkHeaders applies the rules that only a client over HTTP knows it must.
func (g *guard) checkHeaders(request mcp.Message, definition canon.Value) error {
	if g.remote == nil || request.Revision() == "" {
		return nil
	}
	return mcp.CheckHeaderParameters(definition.Get("inputSchema"))
}

// noteSession has records describe the server that answers now, which after a
// restart may be another version.
func (g *guard) noteSession() {
	if g.remote == nil || g.Recorder == nil {
		return
	}
	g.noteGreeting(mcp.MethodInitialize, g.remote.Greeting())
	// Only the handshake decides this, so no result is being recorded yet.
	if endpoint := &g.Recorder.Endpoint; g.remote.Transport() == mcp.SSE && endpoint.Transport != string(mcp.SSE) {
		endpoint.Transport = string(mcp.SSE)
	}
}

var errSessionsEnd = errors.New("the server ends each session before it takes a call")

// reconsider judges calls again that met an expired session: the server that
// answers now may have other tools.
func (g *guard) reconsider(frame mcp.Frame) {
	listing := g.settledListing(firstCall(frame))
	frame = frame.Only(slices.DeleteFunc(slices.Clone(frame.Messages), func(m mcp.Message) bool {
		return isCall(m) && !g.approveAgain(m, listing)
	}))
	frame.Reconsider = func() { g.failRequests(frame, errSessionsEnd) }
	g.send(frame)
}

func (g *guard) approveAgain(call mcp.Message, listing *listing) bool {
	g.mu.Lock()
	r := g.inFlight.requests[mcp.Key(call.ID)]
	if r == nil || r.cancelled {
		g.mu.Unlock()
		return false
	}
	var err error
	if r.tool, err = g.approve(call.Params.Get("name").Text(), listing); err != nil {
		g.inFlight.take(call.ID)
		g.endCall(r, trail.Blocked, g.whyBlocked(err))
	} else if g.Recorder != nil {
		r.call.Anchors = g.anchorsOf(r.tool)
	}
	g.mu.Unlock()
	if err != nil {
		g.Log(err.Error())
		g.answer(r, refusal(call, mcp.CodeInvalidParams, err))
	}
	return err == nil
}
