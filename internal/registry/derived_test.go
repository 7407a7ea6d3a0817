package registry_test

import (
	"net/http"
	"slices"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/format/bulk"
)

// compareDerived asks what derives from any of the world's records.
func (w *world) compareDerived(n node, reader, token string) {
	var request bulk.Request
	var got, want []acdp.ID
	for _, parent := range w.records {
		request.IDs = append(request.IDs, parent.id)
		want = append(want, w.scan(reader, []filter{{keeps: func(r *modelRecord) bool { return slices.Contains(r.DerivedFrom, parent.id) }}})...)
	}
	// So many searches take a second page.
	for len(request.IDs) < bulk.MaxItems {
		request.IDs = slices.Insert(request.IDs, 0, w.records[len(w.records)-1].id)
	}
	if token != "" {
		token = "Bearer " + token
	}
	for cursor := ""; ; {
		page := n.parseBulk(n.Do(w.t, http.MethodPost, "/bulk/derived?cursor="+cursor, must(request.JSON()), "Authorization", token))
		if got, cursor = append(got, page.Served...), page.Next; cursor == "" {
			break
		}
	}
	if !slices.Equal(got, want) || len(want) < 10 {
		w.t.Fatalf("%q finds that these derive from others:\n got %v\nwant %v", reader, got, want)
	}
}
