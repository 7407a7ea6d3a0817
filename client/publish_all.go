package client

import (
	"context"
	"iter"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/parallel"
	"github.com/kedge-acdp/kedge/trust"
)

// Up to 128 requests are under way at once, and fewer where they are large.
const maxPublishing, maxBytesPublishing = 128, 8 << 20

// PublishAll is Publish for a stream of any length. It sends many requests at once, and
// yields one result for each, in order. A failure ends nothing, and an error in the
// stream comes back in its place. The registry may store the records in any order.
//
// After an interruption, the same stream again stores nothing twice.
func (c *Client) PublishAll(ctx context.Context, requests iter.Seq2[*acdp.Request, error]) iter.Seq2[*Published, error] {
	return func(yield func(*Published, error) bool) {
		ctx, cancel := context.WithCancel(did.WithNewOperation(ctx))
		defer cancel()
		// The records that the registry had already are read back in bulk.
		for p := range trust.Each(ctx, c.decider, c.sendAll(ctx, requests), publication.listing, func(p publication, listed trust.Listing) publication {
			if p.request != nil {
				p.published, p.err = c.conclude(ctx, p.request, p.published, p.err, func() *acdp.Report { return c.decider.VerifyListed(ctx, listed) })
			}
			return p
		}) {
			if !yield(p.published, p.err) {
				return
			}
		}
	}
}

// A publication is a request with the registry's answer, or an error in its place.
type publication struct {
	request   *acdp.Request
	published *Published
	err       error
}

func (p publication) size() int {
	if p.request == nil {
		return 0
	}
	return p.request.Body().Footprint()
}

func (p publication) listing() (listed trust.Listing) {
	if listed.Payload = p.size(); p.err == nil && p.published.Replayed {
		listed.ID = p.published.ID
	}
	return listed
}

func (c *Client) sendAll(ctx context.Context, requests iter.Seq2[*acdp.Request, error]) iter.Seq[publication] {
	unsent := func(yield func(publication) bool) {
		for request, err := range requests {
			if err != nil {
				request = nil
			}
			if !yield(publication{request: request, err: err}) {
				return
			}
		}
	}
	weigh := func(p publication) int { return max(p.size(), maxBytesPublishing/maxPublishing) }
	return parallel.Window(unsent, maxBytesPublishing, weigh, func(p publication) publication {
		if p.err == nil {
			p.published, p.err = c.PublishWithKey(ctx, p.request, p.request.ContentHash())
		}
		return p
	})
}
