package safehttp

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"
)

// ErrTooLarge marks a response past the limit that [ReadBody] was given.
var ErrTooLarge = errors.New("the response is too large")

// ReadBody reads a body of at most limit bytes, and closes it.
func ReadBody(response *http.Response, limit int64) ([]byte, error) {
	defer response.Body.Close()
	if response.ContentLength <= limit {
		body := bytes.NewBuffer(make([]byte, 0, max(response.ContentLength, 0)+bytes.MinRead))
		if _, err := body.ReadFrom(io.LimitReader(response.Body, limit+1)); err != nil {
			return nil, err
		}
		if int64(body.Len()) <= limit {
			return body.Bytes(), nil
		}
	}
	return nil, fmt.Errorf("%w: the limit is %d bytes", ErrTooLarge, limit)
}

// progressStep is how much of a response earns more time. No protocol message
// may be larger, so each of those has one timeout in all.
const progressStep = 1 << 20

// A timeoutError is a context.DeadlineExceeded that says how long was waited.
type timeoutError time.Duration

func (e timeoutError) Error() string { return fmt.Sprintf("no answer within %v", time.Duration(e)) }
func (timeoutError) Unwrap() error   { return context.DeadlineExceeded }

type slidingDeadline struct {
	timeout time.Duration
	timer   *time.Timer
	cancel  context.CancelCauseFunc
}

func withSlidingDeadline(ctx context.Context, timeout time.Duration) (context.Context, slidingDeadline) {
	ctx, cancel := context.WithCancelCause(ctx)
	return ctx, slidingDeadline{timeout, time.AfterFunc(timeout, func() { cancel(timeoutError(timeout)) }), cancel}
}

func (d slidingDeadline) extend() { d.timer.Reset(d.timeout) }

func (d slidingDeadline) stop() {
	d.timer.Stop()
	d.cancel(nil)
}

type timedBody struct {
	body     io.ReadCloser
	deadline slidingDeadline
	progress int
}

func (b *timedBody) Read(p []byte) (int, error) {
	n, err := b.body.Read(p)
	if b.progress += n; b.progress > progressStep {
		b.progress = 0
		b.deadline.extend()
	}
	return n, err
}

func (b *timedBody) Close() error {
	defer b.deadline.stop()
	return b.body.Close()
}
