package guard

import (
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/anchor"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/contracthash"
	"github.com/kedge-acdp/kedge/internal/format/attestation"
	"github.com/kedge-acdp/kedge/internal/format/trail"
	"github.com/kedge-acdp/kedge/internal/mcp"
	"github.com/kedge-acdp/kedge/internal/mcp/recorder"
	"github.com/kedge-acdp/kedge/toollock"
)

// This file tells the recorder of each call, and of each that ends without a result.
// It writes to the journal while mu is held, so that nothing can end a call before it
// has begun. That takes no longer than a write to a file.

// trailState needs mu, but for version.
type trailState struct {
	anchors  map[string][]acdp.Anchor // by the hash of a pin
	hasEnded bool
	version  atomic.Value // the string that the server reported last
}

const notForwarded = "it never reached the server"

// enterCall writes a message that was just judged to the journal, if it is a call. It
// returns the refusal, which may now be its own. It needs mu.
func (g *guard) enterCall(message mcp.Message, listing *listing, refusal error) error {
	if g.Recorder == nil || !isCall(message) {
		return refusal
	}
	call := g.newCall(message)
	if refusal != nil {
		call.Anchors = g.listedAnchors(call.Tool(), listing)
		g.skipCall(call, trail.Blocked, g.whyBlocked(refusal))
		return refusal
	}
	r, err := g.inFlight.requests[mcp.Key(message.ID)], errClientLeft
	if call.Anchors = g.anchorsOf(r.tool); !g.trail.hasEnded {
		r.call, err = g.Recorder.Begin(call)
	}
	if err != nil {
		delete(g.inFlight.requests, mcp.Key(message.ID))
		return fmt.Errorf("the call is blocked, since it cannot be recorded: %w", err)
	}
	return nil
}

func (g *guard) newCall(message mcp.Message) recorder.Call {
	version, _ := g.trail.version.Load().(string)
	return recorder.Call{Request: message, Version: version, StartedAt: g.Now()}
}

func (g *guard) skipCall(call recorder.Call, outcome trail.Outcome, detail string) {
	if !g.trail.hasEnded {
		g.Recorder.Skip(call, outcome, detail)
	}
}

func (g *guard) whyBlocked(refusal error) string {
	return strings.TrimSuffix(refusal.Error(), ". "+g.HowToApprove)
}

// anchorsOf needs mu.
func (g *guard) anchorsOf(pin toollock.Tool) []acdp.Anchor {
	if g.trail.anchors == nil {
		g.trail.anchors = map[string][]acdp.Anchor{}
	}
	key := string(pin.HashAlg) + pin.Hash
	if g.trail.anchors[key] == nil {
		g.trail.anchors[key] = attestation.ToolAnchors(pin)
	}
	return g.trail.anchors[key]
}

// listedAnchors names the definition that a blocked call would have run. It needs mu.
func (g *guard) listedAnchors(name string, listing *listing) []acdp.Anchor {
	definition, isRemoved := g.tools.removed[name]
	if tool := listing.tools[name]; tool != nil && !isRemoved {
		definition = tool.definition
	}
	if digest, err := anchor.ToolDigest(definition, contracthash.Default); err == nil {
		return []acdp.Anchor{{Scheme: digest.Scheme, Hash: digest.Hash}}
	}
	return nil
}

// noteCancelled comes before the request is cancelled. It needs mu.
func (g *guard) noteCancelled(id canon.Value) {
	if g.Recorder == nil {
		return
	}
	if r := g.inFlight.requests[mcp.Key(id)]; r != nil && isCall(r.Message) && !r.cancelled {
		g.Recorder.GiveUp(r.call, trail.Cancelled, "", g.Now())
	}
	for _, frame := range g.held.frames {
		if isOnly(frame.Frame, id) {
			g.skipCall(g.newCall(frame.Messages[0]), trail.Cancelled, notForwarded)
		}
	}
}

// endCall is for a request that has been taken from those in flight.
func (g *guard) endCall(r *request, outcome trail.Outcome, detail string) {
	if g.Recorder == nil || !isCall(r.Message) {
		return
	}
	if r.cancelled {
		outcome = trail.Cancelled
	}
	g.Recorder.End(r.call, outcome, detail, g.Now())
}

// endTrail enters the calls that are still held, and lets no other begin.
func (g *guard) endTrail() {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, frame := range g.held.frames {
		for _, message := range frame.Messages {
			if g.Recorder != nil && isCall(message) {
				g.skipCall(g.newCall(message), trail.Interrupted, notForwarded)
			}
		}
	}
	g.trail.hasEnded = true
}
