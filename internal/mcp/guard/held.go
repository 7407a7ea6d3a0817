package guard

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/internal/mcp"
)

// maxHeldBytes bounds the calls that wait for a listing.
const maxHeldBytes = 2 * mcp.MaxMessage

// heldCalls are the frames with a call that wait for a listing, oldest first.
// All else passes them: the server may need the client's answer before it lists.
type heldCalls struct {
	frames    []mcp.Frame
	bytes     int
	releasing bool // a goroutine is at work on them
}

func firstCall(frame mcp.Frame) mcp.Message {
	return frame.Messages[slices.IndexFunc(frame.Messages, isCall)]
}

// isOnly reports whether a frame is the request with an id, and nothing else.
func isOnly(frame mcp.Frame, id canon.Value) bool {
	return len(frame.Messages) == 1 && mcp.Key(frame.Messages[0].ID) == mcp.Key(id)
}

func (h *heldCalls) cancel(id canon.Value) {
	h.frames = slices.DeleteFunc(h.frames, func(frame mcp.Frame) bool {
		isCancelled := isOnly(frame, id)
		if isCancelled {
			h.bytes -= len(frame.Line)
		}
		return isCancelled
	})
}

// hold reports false if there is no room. It needs mu.
func (g *guard) hold(frame mcp.Frame) bool {
	if g.held.bytes+len(frame.Line) > maxHeldBytes {
		return false
	}
	g.held.frames = append(g.held.frames, frame)
	g.held.bytes += len(frame.Line)
	if !g.held.releasing {
		g.held.releasing = true
		go g.release()
	}
	return true
}

func (g *guard) release() {
	for {
		g.mu.Lock()
		if len(g.held.frames) == 0 {
			g.held.releasing = false
			g.mu.Unlock()
			return
		}
		oldest := firstCall(g.held.frames[0])
		g.mu.Unlock()
		listing := g.settledListing(oldest)
		for g.releaseOldest(listing) {
		}
	}
}

// settledListing lists until the server has not announced a change meanwhile.
func (g *guard) settledListing(call mcp.Message) *listing {
	ctx, cancel := context.WithTimeoutCause(g.ctx, g.Timeout, fmt.Errorf("no settled list within %s", g.Timeout))
	defer cancel()
	for pause := time.Duration(0); mcp.Pause(ctx, pause); pause = 2*pause + time.Millisecond {
		if listing, settled := g.list(ctx, call); settled {
			return listing
		}
	}
	return failedListing(audienceOf(call), context.Cause(ctx))
}

// releaseOldest reports false if there is no call that listing decides.
func (g *guard) releaseOldest(listing *listing) bool {
	g.admitting.Lock()
	defer g.admitting.Unlock()
	g.mu.Lock()
	isOutdated := listing.err == nil && listing.changes != g.tools.changes
	if len(g.held.frames) == 0 || isOutdated || audienceOf(firstCall(g.held.frames[0])) != listing.audience {
		g.mu.Unlock()
		return false
	}
	frame := g.held.frames[0]
	g.held.frames[0] = mcp.Frame{}
	g.held.frames, g.held.bytes = g.held.frames[1:], g.held.bytes-len(frame.Line)
	verdict := g.admit(frame, listing)
	g.mu.Unlock()
	g.carryOut(verdict)
	return true
}
