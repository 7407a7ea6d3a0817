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
	frames    []heldFrame
	bytes     int
	arrivals  int  // how many have been held so far
	releasing bool // a goroutine is at work on them
}

type heldFrame struct {
	mcp.Frame
	arrival int
}

func firstCall(frame mcp.Frame) mcp.Message {
	return frame.Messages[slices.IndexFunc(frame.Messages, isCall)]
}

// isOnly reports whether a frame is the request with an id, and nothing else.
func isOnly(frame mcp.Frame, id canon.Value) bool {
	return len(frame.Messages) == 1 && mcp.Key(frame.Messages[0].ID) == mcp.Key(id)
}

func (h *heldCalls) cancel(id canon.Value) {
	h.frames = slices.DeleteFunc(h.frames, func(frame heldFrame) bool {
		isCancelled := isOnly(frame.Frame, id)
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
	g.held.arrivals++
	g.held.frames = append(g.held.frames, heldFrame{frame, g.held.arrivals})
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
		oldest, listing, lastToWait := firstCall(g.held.frames[0].Frame), g.tools.listing, 0
		if !listing.covers(oldest, g.Now(), g.gaps()) {
			g.mu.Unlock()
			listing = g.settledListing(oldest)
			g.mu.Lock()
			lastToWait = g.held.arrivals
		}
		g.mu.Unlock()
		for g.releaseOldest(listing, lastToWait) {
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
func (g *guard) releaseOldest(listing *listing, lastToWait int) bool {
	g.admitting.Lock()
	defer g.admitting.Unlock()
	g.mu.Lock()
	if len(g.held.frames) == 0 || !g.decides(listing, g.held.frames[0], lastToWait) {
		g.mu.Unlock()
		return false
	}
	frame := g.held.frames[0].Frame
	g.held.frames[0] = heldFrame{}
	g.held.frames, g.held.bytes = g.held.frames[1:], g.held.bytes-len(frame.Line)
	verdict := g.admit(frame, listing)
	g.mu.Unlock()
	g.carryOut(verdict)
	return true
}

// decides treats a call that came after the listing like any other, which needs one that
// still holds. A busy client could otherwise keep an old one in use for ever. It needs mu.
func (g *guard) decides(listing *listing, frame heldFrame, lastToWait int) bool {
	call := firstCall(frame.Frame)
	if frame.arrival > lastToWait {
		return listing == g.tools.listing && listing.covers(call, g.Now(), g.gaps())
	}
	isOutdated := listing.err == nil && listing.changes != g.tools.changes
	return !isOutdated && audienceOf(call) == listing.audience
}
