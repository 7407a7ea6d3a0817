package server

import (
	"cmp"
	"net/http"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/registry"
)

func (h *Handler) checkpoint(w http.ResponseWriter, r *http.Request, _ string) error {
	return answer(w)(h.registry.Checkpoint(r.Context()))
}

// proof serves the three forms of RFC-ACDP-0012 §8.2.
func (h *Handler) proof(w http.ResponseWriter, r *http.Request, reader string) error {
	p := parseParameters(r.URL.RawQuery)
	byID, byIndex, between := p.has("ctx_id"), p.has("leaf_index"), p.has("first") || p.has("second")
	size := p.numberOr("tree_size", 1, registry.CurrentSize)
	switch {
	case byID && !byIndex && !between:
		id, err := acdp.ParseID(p.text("ctx_id"))
		if err := cmp.Or(p.err, err); err != nil {
			return err
		}
		return answer(w)(h.registry.ProveRecord(r.Context(), reader, id, size))
	case byIndex && !byID && !between:
		if index := p.number("leaf_index", 0); p.err == nil {
			return answer(w)(h.registry.ProveLeaf(r.Context(), reader, index, size))
		}
	case between && !byID && !byIndex && !p.has("tree_size"):
		if first, second := p.number("first", 1), p.number("second", 1); p.err == nil {
			return answer(w)(h.registry.ProveConsistency(r.Context(), first, second))
		}
	default:
		p.fail("a proof", "needs either ctx_id, or leaf_index, or first and second")
	}
	return p.err
}

func (h *Handler) entries(w http.ResponseWriter, r *http.Request, reader string) error {
	p := parseParameters(r.URL.RawQuery)
	start, end := p.number("start", 0), p.number("end", 1)
	if p.err != nil {
		return p.err
	}
	return answer(w)(h.registry.Entries(r.Context(), reader, start, end))
}
