package server

import (
	"net/http"
	"net/netip"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/registry"
)

// Past these a request is refused at once, which keeps both memory and the wait
// of those that were let in bounded. One HTTP/2 connection can carry a hundred.
const (
	maxOpenRequests          = 2048
	maxOpenRequestsByAddress = 512

	// An answer stays in memory until its client has read it. Those past
	// smallAnswerBytes share maxLargeAnswerBytes.
	smallAnswerBytes    = 64 << 10
	maxLargeAnswerBytes = 32 << 20
)

var (
	errBusyAddress = &acdp.Error{Code: acdp.RateLimited, Message: "too many requests from one address are in progress", RetryAfter: time.Second}
	errBusyAnswers = &acdp.Error{Code: acdp.RateLimited, Message: "the registry is busy with other large answers", RetryAfter: time.Second}
)

// openRequests counts the requests in progress.
type openRequests struct {
	mu        sync.Mutex
	total     int
	byAddress map[netip.Addr]int
}

// enter lets a request in, which must then leave.
func (o *openRequests) enter(source netip.Addr) error {
	source = registry.Site(source)
	o.mu.Lock()
	defer o.mu.Unlock()
	switch {
	case o.byAddress[source] >= maxOpenRequestsByAddress:
		return errBusyAddress
	case o.total >= maxOpenRequests:
		return registry.ErrBusy
	}
	o.total++
	o.byAddress[source]++
	return nil
}

func (o *openRequests) leave(source netip.Addr) {
	source = registry.Site(source)
	o.mu.Lock()
	defer o.mu.Unlock()
	o.total--
	if o.byAddress[source]--; o.byAddress[source] == 0 {
		delete(o.byAddress, source)
	}
}

func (h *Handler) admitted(serve endpoint) endpoint {
	return func(w http.ResponseWriter, r *http.Request) error {
		source := h.source(r)
		if err := h.open.enter(source); err != nil {
			return err
		}
		defer h.open.leave(source)
		return serve(w, r)
	}
}

// A reply is the answer to one request. It notes the status, and becomes a
// refusal if it is large while too many other large ones are still unread.
type reply struct {
	http.ResponseWriter
	largeAnswers *semaphore.Weighted
	status       int
	held         int64
	isRefused    bool
}

func (r *reply) WriteHeader(status int) { r.begin(status, 0) }

// begin takes room for the whole answer, or for the first piece of a streamed one.
func (r *reply) begin(status, firstPiece int) {
	size := int64(firstPiece)
	if length := r.Header()["Content-Length"]; length != nil {
		size, _ = strconv.ParseInt(length[0], 10, 64)
	}
	if r.status = status; !r.hold(size) {
		r.status, r.isRefused = errBusyAnswers.HTTPStatus(), true
		clear(r.Header())
		writeRefusal(r.ResponseWriter, r.status, errBusyAnswers)
		return
	}
	r.ResponseWriter.WriteHeader(status)
}

func (r *reply) Write(piece []byte) (int, error) {
	if r.status == 0 {
		r.begin(http.StatusOK, len(piece))
	}
	if r.isRefused || !r.hold(int64(len(piece))) {
		return 0, errBusyAnswers
	}
	return r.ResponseWriter.Write(piece)
}

func (r *reply) hold(size int64) bool {
	if size <= max(smallAnswerBytes, r.held) {
		return true
	}
	if !r.largeAnswers.TryAcquire(size - r.held) {
		return false
	}
	r.held = size
	return true
}

func (r *reply) release() {
	if r.held > 0 {
		r.largeAnswers.Release(r.held)
	}
}
