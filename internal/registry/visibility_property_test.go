package registry_test

import (
	"bytes"
	"fmt"
	"net/http"
	"slices"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/testing/testregistry"
)

// isInAudience is the plain meaning of an audience with groups.
func (w *world) isInAudience(reader string, r *modelRecord) bool {
	return slices.ContainsFunc(r.Audience, func(id string) bool { return id == reader || slices.Contains(w.groups[id], reader) })
}

func (w *world) mayFind(reader string, r *modelRecord) bool {
	return !r.withheld && (r.Visibility == acdp.Public || r.agent.DID() == reader || r.Visibility == acdp.Restricted && w.isInAudience(reader, r))
}

func (w *world) mayRead(reader string, r *modelRecord) bool {
	return r.Visibility == acdp.Public || r.agent.DID() == reader || w.isInAudience(reader, r)
}

// compareReads holds each way to a record, but for search, to the model. It counts the answers by status.
func (w *world) compareReads(n node, reader, token string, statuses map[int]int) {
	t := w.t
	missing, noCopies := n.Read(t, token, testregistry.Path(missingID)), n.Read(t, token, "/copies/"+worldAnchor)
	entries := n.Read(t, token, fmt.Sprint("/log/entries?start=0&end=", len(w.records))).JSON.Get("entries")
	for i, r := range w.records {
		got, copies := n.Read(t, token, testregistry.Path(r.id)), n.Read(t, token, "/copies/"+r.contentHash)
		var isRight bool
		switch statuses[got.Status]++; {
		case !w.mayRead(reader, r):
			isRight = got.Status == 404 && bytes.Equal(got.Body, missing.Body) && bytes.Equal(copies.Body, noCopies.Body)
		case r.withheld:
			isRight = got.Status == 410 && copies.Status == 410
		default:
			isRight = got.Status == 200 && bytes.Contains(copies.Body, []byte(r.id))
		}
		if !isRight || entries.Index(i).Get("leaf").Exists() != w.mayRead(reader, r) {
			t.Fatalf("%+v as %q: %s\ncopies: %s\nentry: %s", r, reader, got.Body, copies.Body, entries.Index(i).Raw())
		}
	}
}

// expectShutOut tries every way to read with the token of a revoked key.
func (w *world) expectShutOut(n node, token string) {
	expect(w.t, n.Do(w.t, http.MethodPost, "/bulk/derived", []byte("{}"), "Authorization", "Bearer "+token), 403, acdp.NotAuthorized)
	for _, r := range w.records[:10] {
		search, _ := w.someSearch()
		for _, path := range []string{
			search, testregistry.Path(r.id), testregistry.Path(r.id) + "/body", "/copies/" + r.contentHash,
			"/lineages/" + string(r.id.Lineage()), "/log/proof?ctx_id=" + string(r.id), "/log/entries?start=0&end=9", "/changes", "/bulk/search",
		} {
			expect(w.t, n.Read(w.t, token, path), 403, acdp.NotAuthorized)
		}
	}
}
