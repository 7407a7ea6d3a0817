package conformance

import (
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/testing/vectors"
)

var examplesByFolder = cases{
	"capabilities":    func(f fixture) { f.check(readUnder(f, f.json)) },
	"error":           exampleError,
	"idempotency":     exampleRetries,
	"key-resolution":  exampleDocument,
	"lineage":         func(f fixture) { f.each("chain", func(f fixture) { exampleBody(f, f.at("body")) }) },
	"mixed-data-refs": exampleEnvelope,
	"publish":         exampleRequest,
	"retrieval":       exampleEnvelope,
	"search":          examplePage,
	"supersession":    exampleEnvelope,
	"visibility":      exampleEnvelope,
}

func TestExamples(t *testing.T) {
	seen := map[string]bool{}
	for _, file := range must(filepath.Glob(vectors.Path(t, "acdp", "examples", "*", "*.json"))) {
		folder := filepath.Base(filepath.Dir(file))
		seen[folder] = true
		t.Run(folder+"/"+filepath.Base(file), func(t *testing.T) {
			if examplesByFolder[folder] == nil {
				t.Fatal("the test does not know this kind of example")
			}
			example := parse(must(os.ReadFile(file)))
			examplesByFolder[folder](fixture{t, example, example, map[int]bool{}})
		})
	}
	fixture{T: t}.equal("kinds of example", len(seen), len(examplesByFolder))
}

func exampleError(f fixture) {
	refusal, err := acdp.ParseError(f.json.Raw())
	f.check(err)
	f.equal("code", string(refusal.Code), f.text("error.code"))
}

func examplePage(f fixture) {
	page, err := acdp.ParsePage(f.json.Raw())
	f.check(err)
	f.equal("matches", len(page.Matches), f.at("matches").Len())
	f.equal("cursor", page.Next, f.text("next_cursor"))
}

func exampleDocument(f fixture) {
	document, err := did.ParseDocument(f.json.Raw())
	f.check(err)
	verifier := acdp.Verifier{Resolver: did.Documents{document.ID(): document}}
	signed := must(acdp.Parse(vectors.Read(f.T, "acdp", "examples", "publish", "data-snapshot-publish-request-p256.json")))
	f.check(verifier.Verify(f.Context(), signed).Err())
}

func exampleRequest(f fixture) {
	f.wantOutcome(new(acdp.Verifier).Verify(f.Context(), must(acdp.Parse(f.json.Raw()))), acdp.StageSchema, acdp.Passed)
}

func exampleEnvelope(f fixture) {
	if f.find("_test_keypair_note").Exists() {
		f.check(imitating(f).verifyServed(decode(f.json)).Err())
		return
	}
	exampleBody(f, f.at("body"))
}

// exampleBody wants a well-formed body whose placeholder hash is noticed. Some
// examples have a placeholder for their lineage too, which is put right first.
func exampleBody(f fixture, body canon.Value) {
	changes := object{}
	if intOf(body.Get("version")) == 1 {
		changes["lineage_id"] = acdp.ID(body.Get("ctx_id").Text()).Lineage()
	}
	report := new(acdp.Verifier).Verify(f.Context(), must(acdp.Parse(encode(with(body, changes)))))
	f.wantOutcome(report, acdp.StageSchema, acdp.Passed)
	f.wantCode(report.Err(), acdp.HashMismatch)
}

func exampleRetries(f fixture) {
	w, first := withRegistry(f), f.in("scenario.0.request.body")
	keyID := first.text("signature.key_id")
	w.hostKeys(current(keyID))
	for _, step := range f.at("scenario").Elements() {
		f.json = step
		title := descend(step, "request.body.title")
		if !title.Exists() {
			title = first.at("title")
		}
		answer := w.Do(f.T, http.MethodPost, f.text("request.path"), encode(signed(with(first.json, object{"title": title}), keyID)),
			idempotencyKey, f.text("request.headers."+idempotencyKey))
		f.wantStatus(answer, f.number("response.status"))
		f.equal("code", string(answer.Code()), f.find("response.body.error.code").Text())
	}
}
