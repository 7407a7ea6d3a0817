package conformance

import (
	"context"
	"strings"

	"github.com/google/uuid"

	"github.com/kedge-acdp/kedge/internal/issuer"
	"github.com/kedge-acdp/kedge/internal/protocol"
	"github.com/kedge-acdp/kedge/internal/registry"
	"github.com/kedge-acdp/kedge/internal/registry/store"
	"github.com/kedge-acdp/kedge/internal/testing/testregistry"
)

// A termSpy learns the index terms that the registry asks for, which are keyed hashes.
type termSpy struct {
	*store.Store
	terms []store.Term
}

func (s *termSpy) Find(ctx context.Context, query store.Query) (store.Found, error) {
	s.terms = append(s.terms, query.Terms...)
	return s.Store.Find(ctx, query)
}

func (s *termSpy) All(ctx context.Context, term store.Term) ([]store.Row, error) {
	s.terms = append(s.terms, term)
	return s.Store.All(ctx, term)
}

// inherit writes a record into the store as an older registry would have left it,
// under the terms that the given reads look for.
func (w *world) inherit(spy *termSpy, envelope object, reads []string) {
	for _, path := range reads {
		w.get(path)
	}
	receipt, id := encode(envelope["registry_receipt"]), uuid.MustParse(strings.TrimPrefix(string(idOf(envelope)), "acdp://"+home+"/"))
	record := &store.NewRecord{
		Record: store.Record{ContentHash: textAt(envelope, "body.content_hash"), Body: encode(envelope["body"]), Receipt: receipt},
		ID:     id[:], Terms: store.NewTerms(spy.terms), LeafHash: protocol.LeafHash(must(issuer.Leaf(receipt))),
	}
	w.check(w.Store.Update(w.Context(), func(tx *store.Tx) error { return tx.Append(w.Context(), []*store.NewRecord{record}) }))
}

func interimRevocations(f fixture) {
	w, spy := newWorld(f), new(termSpy)
	w.start(testregistry.Options{WrapStore: func(db *store.Store) registry.Store {
		spy.Store = db
		return spy
	}})
	body := signed(with(f.at("input.existing_context"), object{"note": absent}), key2)
	w.inherit(spy, receipted(object{"body": body}), textsOf(f.at("scenarios"), "request.path"))
	wantAt := func(path string, want any) func(fixture) {
		return func(f fixture) {
			answer := w.get(f.text("request.path"))
			f.wantAnswer(answer)
			f.sameJSON(path, descend(answer.JSON, path), want)
		}
	}
	f.byName("scenarios", cases{"A": wantAt("body", body), "B": wantAt("matches.0.ctx_id", body["ctx_id"]), "C": wantAt("0.body", body)})
}
