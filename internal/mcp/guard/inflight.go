package guard

import (
	"fmt"
	"math/rand/v2"

	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/internal/mcp"
	"github.com/kedge-acdp/kedge/internal/mcp/recorder"
	"github.com/kedge-acdp/kedge/toollock"
)

// maxCancelled is how many cancelled requests may still get a late answer.
const maxCancelled = 1024

// A request is one that the server has been sent and has not answered.
type request struct {
	mcp.Message
	tool      toollock.Tool // of a call
	call      recorder.Call // of a call that is recorded
	cancelled bool
	own       chan outcome // where the answer goes if the guard itself asks
	batch     *batch       // where it goes if the rest of its frame was refused
}

type outcome struct {
	result canon.Value
	err    error
}

// inFlight ties each response to its request. A response without one is never
// passed on: a client might match it to one, and so get a list that nobody checked.
type inFlight struct {
	requests  map[string]*request
	cancelled []string // oldest first
	lastOwnID int32
}

// add reports false if the request's id is in use.
func (f *inFlight) add(r *request) bool {
	key := mcp.Key(r.ID)
	if f.requests[key] != nil {
		return false
	}
	if f.requests == nil {
		f.requests = map[string]*request{}
	}
	f.requests[key] = r
	return true
}

// ownID returns an id for a request of the guard's own. Some servers take only
// integers of 32 bits, and clients count from 0 or 1.
func (f *inFlight) ownID() int32 {
	for {
		if f.lastOwnID++; f.lastOwnID < 1<<30 {
			f.lastOwnID = 1<<30 + rand.Int32N(1<<29) //nolint:gosec // it only has to differ from another guard's
		}
		if f.requests[fmt.Sprint(f.lastOwnID)] == nil {
			return f.lastOwnID
		}
	}
}

func (f *inFlight) find(id canon.Value) *request { return f.requests[mcp.Answered(f.requests, id)] }

func (f *inFlight) take(id canon.Value) *request {
	key := mcp.Answered(f.requests, id)
	r := f.requests[key]
	delete(f.requests, key)
	return r
}

// cancel returns the batch, if any, that must no longer wait for the request.
func (f *inFlight) cancel(id canon.Value) (left *batch) {
	key := mcp.Key(id)
	if r := f.requests[key]; r != nil && !r.cancelled {
		r.cancelled = true
		left, r.batch = r.batch, nil
		f.cancelled = append(f.cancelled, key)
	}
	if len(f.cancelled) > maxCancelled {
		if oldest := f.requests[f.cancelled[0]]; oldest != nil && oldest.cancelled {
			delete(f.requests, f.cancelled[0])
		}
		f.cancelled = f.cancelled[1:]
	}
	return left
}

// awaited returns the requests whose answers the client expects soon.
func (f *inFlight) awaited() (awaited []mcp.Message) {
	for _, r := range f.requests {
		if r.own == nil && !r.cancelled && r.Method != mcp.MethodListen {
			awaited = append(awaited, r.Message)
		}
	}
	return awaited
}

// subscriptions returns the ids under which the client listens for a notification.
func (f *inFlight) subscriptions(notification string) (ids []canon.Value) {
	for _, r := range f.requests {
		if r.Method == mcp.MethodListen && !r.cancelled && r.Params.Get("notifications").Get(notification).Bool() {
			ids = append(ids, r.ID)
		}
	}
	return ids
}
