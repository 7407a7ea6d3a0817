package server

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/kedge-acdp/kedge/acdp"
)

// A request past smallRequestBytes needs one of a few slots. That bounds memory,
// and slow uploads cannot keep ordinary requests out. Parsed, it may take twenty
// times its size, so fewer still are worked on at once.
const (
	smallRequestBytes = 16 << 10
	maxLargeRequests  = 16
	maxLargeInWork    = 4
	largeRequestWait  = 5 * time.Second

	maxEventBytes = 32 << 10
	maxLoginBytes = smallRequestBytes
)

var (
	errMediaType    = acdp.Errorf(acdp.UnsupportedMediaType, "the Content-Type must be %s or application/json", acdp.MediaType)
	errIncomplete   = acdp.Errorf(acdp.SchemaViolation, "the request's body did not arrive in full")
	errTooManyLarge = &acdp.Error{Code: acdp.RateLimited, Message: "the registry is busy with other large requests", RetryAfter: time.Second}
)

// withBody reads a JSON request of at most limit bytes, and lends it to use.
func (h *Handler) withBody(r *http.Request, limit int64, use func(body []byte) error) error {
	if !isJSON(r.Header.Get("Content-Type")) {
		return errMediaType
	}
	if r.ContentLength > limit {
		return tooLarge(limit)
	}
	var body bytes.Buffer
	body.Grow(int(min(max(r.ContentLength, 0), smallRequestBytes)) + bytes.MinRead)
	if err := readUpTo(&body, r.Body, smallRequestBytes+1); err != nil {
		return err
	}
	if body.Len() > smallRequestBytes {
		if err := awaitSlot(r.Context(), h.largeRequests); err != nil {
			return err
		}
		defer h.largeRequests.Release(1)
		if err := readUpTo(&body, r.Body, limit+1); err != nil {
			return err
		}
	}
	if int64(body.Len()) > limit {
		return tooLarge(limit)
	}
	if body.Len() > smallRequestBytes {
		if err := awaitSlot(r.Context(), h.largeInWork); err != nil {
			return err
		}
		defer h.largeInWork.Release(1)
	}
	return use(body.Bytes())
}

func awaitSlot(ctx context.Context, slots *semaphore.Weighted) error {
	ctx, cancel := context.WithTimeout(ctx, largeRequestWait)
	defer cancel()
	if slots.Acquire(ctx, 1) != nil {
		return errTooManyLarge
	}
	return nil
}

// readUpTo fills body up to size bytes, or to the end.
func readUpTo(body *bytes.Buffer, from io.Reader, size int64) error {
	if _, err := io.CopyN(body, from, size-int64(body.Len())); err != nil && !errors.Is(err, io.EOF) {
		return errIncomplete
	}
	return nil
}

func tooLarge(limit int64) error {
	return acdp.Errorf(acdp.PayloadTooLarge, "the request must have at most %d bytes", limit)
}

// isJSON ignores parameters. It refuses a missing type, which any web page could
// send to a registry on loopback.
func isJSON(contentType string) bool {
	mediaType, _, _ := strings.Cut(contentType, ";")
	mediaType = strings.TrimSpace(mediaType)
	return strings.EqualFold(mediaType, acdp.MediaType) || strings.EqualFold(mediaType, "application/json")
}
