package client

import (
	"context"
	"errors"
	"iter"
	"slices"
	"strings"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/parallel"
	"github.com/kedge-acdp/kedge/internal/safehttp"
	"github.com/kedge-acdp/kedge/trust"
)

// A delivery is a record as it arrived. It is parsed as late as can be, since that
// may take eight times its size.
type delivery struct {
	id       acdp.ID
	text     []byte
	findings *trust.Findings
	err      error
}

func (d delivery) listing() trust.Listing {
	listed := trust.Listed(acdp.ID(strings.Clone(string(d.id))))
	if listed.Err = d.err; d.err == nil {
		listed.Document, listed.Err = acdp.Parse(d.text)
	}
	if d.findings != nil {
		listed.Findings = []*trust.Findings{d.findings}
	}
	return listed
}

// Envelopes asks all the records' registries at once.
func (s source) Envelopes(ctx context.Context, ids []acdp.ID) iter.Seq[trust.Listing] {
	return func(yield func(trust.Listing) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		stopped := make(chan struct{})
		defer close(stopped)
		byAuthority, arrivals := map[string][]acdp.ID{}, map[string]chan delivery{}
		for _, id := range ids {
			byAuthority[authorityOf(id)] = append(byAuthority[authorityOf(id)], id)
		}
		for authority, ids := range byAuthority {
			arriving := make(chan delivery)
			arrivals[authority] = arriving
			go s.deliver(ctx, authority, ids, func(next delivery) bool {
				select {
				case arriving <- next:
					return true
				case <-stopped:
					return false
				}
			})
		}
		for _, id := range ids {
			if !yield((<-arrivals[authorityOf(id)]).listing()) {
				return
			}
		}
	}
}

// authorityOf returns "" for a malformed id.
func authorityOf(id acdp.ID) string {
	wellFormed, _ := acdp.ParseID(string(id))
	return wellFormed.Authority()
}

func (c *Client) deliver(ctx context.Context, authority string, ids []acdp.ID, yield func(delivery) bool) {
	if authority != "" && c.expectsBulk(ctx, authority) {
		c.deliverInBulk(ctx, authority, ids, nil)(yield)
	} else {
		c.deliverSingly(ctx, ids)(yield)
	}
}

const (
	// So many records are fetched at once while they are small, and so many if they are not.
	smallRecordsAtOnce, largeRecordsAtOnce = 200, 8
	smallRecord                            = 64 << 10
)

// deliverSingly makes a request for each record. A size shows only in the answer, so
// one that turns out large is dropped, and asked for again with fewer others.
func (c *Client) deliverSingly(ctx context.Context, ids []acdp.ID) iter.Seq[delivery] {
	fetch := func(id acdp.ID, limit int64) delivery {
		text, err := c.readRecord(ctx, id, limit)
		return delivery{id: id, text: text, err: err}
	}
	one := func(acdp.ID) int { return 1 }
	if len(ids) <= largeRecordsAtOnce {
		return parallel.Window(slices.Values(ids), largeRecordsAtOnce, one, func(id acdp.ID) delivery { return fetch(id, recordAnswer) })
	}
	small := parallel.Window(slices.Values(ids), smallRecordsAtOnce, one, func(id acdp.ID) delivery { return fetch(id, smallRecord) })
	return parallel.Window(small, largeRecordsAtOnce, func(delivery) int { return 1 }, func(first delivery) delivery {
		if errors.Is(first.err, safehttp.ErrTooLarge) {
			return fetch(first.id, recordAnswer)
		}
		return first
	})
}

func (c *Client) readRecord(ctx context.Context, id acdp.ID, limit int64) ([]byte, error) {
	if _, err := acdp.ParseID(string(id)); err != nil {
		return nil, err
	}
	return c.readEnvelope(ctx, id.Authority(), recordPath(id), limit)
}

func (c *Client) readEnvelope(ctx context.Context, authority, path string, limit int64) ([]byte, error) {
	// A registry must be who its name says before anything is read from it.
	capabilities, err := c.Capabilities(ctx, authority)
	if err != nil {
		return nil, err
	}
	if hasBulkReads(capabilities) {
		path += "?include=log_inclusion"
	}
	return c.read(ctx, authority, path, limit)
}
