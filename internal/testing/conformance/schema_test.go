package conformance

import (
	"net/http"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/internal/testing/testregistry"
)

var schemaFixtures = family{
	"schema-001": {run: searchAnswer},
	"schema-002": {run: echoedHash},
	"schema-003": {run: requestExcerpt},
	"schema-004": {run: capabilitiesDocument},
	"schema-005": {run: searchAnswer},
	"schema-006": {run: searchAnswer},
	"schema-007": {run: searchAnswer},
	"schema-008": {run: requestExcerpt},
	"schema-009": {run: requestExcerpt},
	"schema-010": {run: capabilitiesExcerpt},
	"schema-011": {run: dataRef},
	"schema-012": {run: dataRef},
	"schema-013": {run: errorAnswer},
	"schema-014": {run: capabilitiesDocument},
}

// searchAnswered returns the error that ends a search with this first page.
func searchAnswered(f fixture, page any) error {
	w := imitating(f)
	w.serve(home+searchPath, reply(http.StatusOK, page))
	for _, err := range w.client().Search(f.Context(), client.Query{Words: "test"}) {
		return err
	}
	return nil
}

func searchAnswer(f fixture) { f.wantVerdict(searchAnswered(f, f.at("input.response_body"))) }

func echoedHash(f fixture) {
	body := f.at("input.response_body")
	location := testregistry.Path(acdp.ID(body.Get("ctx_id").Text()))
	f.wantVerdict(publishAnswered(f, body, location))
	f.check(publishAnswered(f, with(body, object{"content_hash": absent}), location))
}

// requestExcerpt sets the excerpt before signing and again after, since it may be
// the signature.
func requestExcerpt(f fixture) {
	excerpt := f.object("input.request_body_excerpt")
	bothJudge(f, with(request(key1, excerpt), excerpt))
}

func capabilitiesExcerpt(f fixture) {
	f.wantVerdict(readUnder(f, with(capabilities(home), f.object("input.response_body_excerpt"))))
}

func errorAnswer(f fixture) {
	_, err := acdp.ParseError(f.at("input.response_body").Raw())
	f.wantVerdict(err)
	_, err = acdp.ParseError(encode(with(f.at("input.response_body"), object{"error.details": absent})))
	f.check(err)
}
