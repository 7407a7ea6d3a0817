package client

import (
	"context"
	"iter"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/parallel"
)

// Up to maxRequestsPerHost requests are under way at once, and fewer where they are large.
const maxBytesPublishing = 4 << 20

// PublishAll is Publish for a stream of any length. It sends many requests at once, and
// yields one result for each, in order. A failure ends nothing, and an error in the
// stream comes back in its place. The registry may store the records in any order.
//
// After an interruption, the same stream again stores nothing twice.
func (c *Client) PublishAll(ctx context.Context, requests iter.Seq2[*acdp.Request, error]) iter.Seq2[*Published, error] {
	type item struct {
		request   *acdp.Request
		published *Published
		err       error
	}
	items := func(yield func(item) bool) {
		for request, err := range requests {
			if !yield(item{request: request, err: err}) {
				return
			}
		}
	}
	weigh := func(it item) (bytes int) {
		if it.err == nil {
			bytes = len(it.request.Body().Raw())
		}
		return max(bytes, maxBytesPublishing/maxRequestsPerHost)
	}
	return func(yield func(*Published, error) bool) {
		ctx, cancel := context.WithCancel(operation(ctx))
		defer cancel()
		for it := range parallel.Window(items, maxBytesPublishing, weigh, func(it item) item {
			if it.err == nil {
				it.published, it.err = c.Publish(ctx, it.request)
			}
			return it
		}) {
			if !yield(it.published, it.err) {
				return
			}
		}
	}
}
