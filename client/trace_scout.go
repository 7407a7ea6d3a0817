package client

import (
	"context"
	"slices"
	"sync"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/internal/bundle"
	"github.com/kedge-acdp/kedge/trust"
)

// maxScoutedBytes bounds the memory of the records that wait to be filed.
const maxScoutedBytes = 32 << 20

// scout runs ahead of the collector. A level of the chain needs only the envelopes of the
// one before, so it takes one round trip, while all else about them is fetched beside it.
// It returns a function for each record that waits for the rest.
func (t *tracer) scout(ctx context.Context) map[acdp.ID]func() *fetchedRecord {
	fetches, sources, bytes := map[acdp.ID]func() *fetchedRecord{}, map[acdp.ID]canon.Value{}, 0
	for {
		walk := bundle.NewWalk(t.collector.roots, sources, t.collector.limits)
		level := slices.DeleteFunc(walk.Nodes(), func(id acdp.ID) bool { return fetches[id] != nil })
		if len(level) == 0 {
			return fetches
		}
		for listed := range t.source.Envelopes(ctx, level) {
			fetches[listed.ID] = sync.OnceValue(func() *fetchedRecord { return t.complete(ctx, listed) })
			go fetches[listed.ID]()
			if listed.Document == nil {
				continue
			}
			body := listed.Document.Body()
			sources[listed.ID], _ = canon.From(map[string]any{"body": map[string]any{"derived_from": body.Get("derived_from")}})
			if bytes += body.Footprint(); bytes > maxScoutedBytes {
				return fetches
			}
		}
	}
}

// fetch is for a record that the scout has not reached.
func (t *tracer) fetch(ctx context.Context, id acdp.ID) *fetchedRecord {
	listed := trust.Listed(id)
	if listed.Err = ctx.Err(); listed.Err == nil {
		listed.Document, listed.Err = t.source.Envelope(ctx, id)
	}
	return t.complete(ctx, listed)
}
