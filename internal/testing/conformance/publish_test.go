package conformance

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/testing/testregistry"
)

const signedAgain = "Its placeholder hash and signature are replaced by true ones."

var publishFixtures = family{
	"pub-001": {run: asWritten},
	"pub-002": {run: asWritten},
	"pub-003": {run: lineageMismatch, note: signedAgain},
	"pub-004": {run: withTrueSignature, note: signedAgain},
	"pub-005": {run: withTrueSignature, note: signedAgain},
	"pub-006": {run: withTrueSignature, note: signedAgain},
	"pub-007": {run: publishResponse},
	"pub-008": {run: withTrueSignature, note: "Kedge takes a `did:key` only in a record that declares 0.2.0 or later, which this one does not."},
	"pub-009": {run: withTrueSignature, note: signedAgain},
	"pub-010": {run: contributors},
	"pub-011": {run: nothingPersists},
	"pub-012": {run: withTrueSignature, note: signedAgain},
	"pub-013": {run: withTrueSignature, note: signedAgain},
	"pub-014": {run: withTrueSignature, note: signedAgain},
}

// wantJudged posts a request. The registry stores it only if it accepts it.
func (w *world) wantJudged(request any) {
	w.Helper()
	answer := w.post(request)
	w.wantAnswer(answer)
	if answer.Status != http.StatusCreated {
		w.wantStored(0)
	}
}

// bothJudge wants the fixture's verdict from the registry on a request, and from a
// consumer who is served it all the same.
func bothJudge(f fixture, request object) {
	f.Helper()
	withRegistry(f).wantJudged(request)
	f.wantVerdict(imitating(f).verifyServed(stored(request, newID(home))).Err())
}

func asWritten(f fixture) { bothJudge(f, f.object("input.body")) }

// withTrueSignature leaves the request only the fault that the fixture is about.
func withTrueSignature(f fixture) {
	body := f.at("input.body", "request.body")
	withRegistry(f).wantJudged(signed(body, textAt(body, "signature.key_id")))
}

func lineageMismatch(f fixture) {
	w := withRegistry(f)
	first := w.publish(request(key1, nil))
	second := signed(with(f.at("input.body"), object{"supersedes": first}), key1)
	f.wantAnswer(w.post(second))
	w.publish(with(second, object{"lineage_id": first.Lineage()}))
}

func publishResponse(f fixture) {
	w := withRegistry(f)
	sent := must(acdp.ParseRequest(encode(request(key1, nil))))
	answer := w.post(sent.Body())
	f.wantAnswer(answer)
	id := must(acdp.ParseID(answer.JSON.Get("ctx_id").Text()))
	want := object{"lineage_id": id.Lineage(), "version": 1, "created_at": acdp.FormatTime(today), "status": "active", "ctx_id": id}
	f.sameJSON("the answer", with(answer.JSON, object{"registry_receipt": absent}), want)
	f.equal("members", len(want), f.at("expected.response_body_shape.required_fields").Len())
	f.equal("Location", answer.Header.Get("Location"), "/contexts/acdp%3A%2F%2F"+home+"%2F"+strings.TrimPrefix(string(id), "acdp://"+home+"/"))
	f.wantOutcome(w.client().VerifyDocument(f.Context(), must(sent.Accepted(answer.Body))), acdp.StageReceipt, acdp.Passed)

	f.byName("scenarios", cases{"Location header": func(f fixture) {
		body := f.at("input.publish_response.body")
		f.wantVerdict(publishAnswered(f, body, f.text("input.publish_response.headers.Location")))
		for name, location := range f.at("negative_examples").Members() {
			if name != "note" && publishAnswered(f, body, location.Text()) == nil {
				f.Errorf("the client accepts %s", name)
			}
		}
	}})
}

// publishAnswered has the client publish to a registry that gives this answer.
func publishAnswered(f fixture, body any, location string) error {
	w := imitating(f)
	w.serve(home+"/contexts", func(rw http.ResponseWriter, r *http.Request) {
		rw.Header().Set("Location", location)
		reply(http.StatusCreated, body)(rw, r)
	})
	_, err := w.client().Publish(f.Context(), must(acdp.ParseRequest(encode(request(key1, nil)))))
	return err
}

func contributors(f fixture) {
	w, excerpt := withRegistry(f), f.in("request.body_excerpt")
	keyID := excerpt.text("signature.key_id")
	w.hostKeys(current(keyID))
	answer := w.post(request(keyID, decode(excerpt.json)))
	f.wantAnswer(answer)
	record, err := w.verify(acdp.ID(answer.JSON.Get("ctx_id").Text())).Record()
	f.check(err)
	f.equal("contributors", record.Contributors(), textsOf(excerpt.at("contributors"), ""))
	f.equal("fetches of other producers' documents", w.count("agents.example.com"), w.count(documentAddress(didOf(keyID))))
}

func nothingPersists(f fixture) {
	w, genuine := withRegistry(f), signed(f.at("input.body"), key1)
	f.wantAnswer(w.post(with(genuine, object{"signature": f.at("input.body.signature")}), idempotencyKey, "one"))
	w.wantStored(0)
	found := w.Read(f.T, w.LogIn(f.T, signerOf(key1)), searchPath+"?q="+url.QueryEscape(f.text("input.body.title")))
	f.sameJSON("matches", found.JSON.Get("matches"), []any{})
	f.wantStatus(w.post(genuine, idempotencyKey, "one"), http.StatusCreated)
}

func locationOf(answer testregistry.Response) string {
	return testregistry.Path(acdp.ID(answer.JSON.Get("ctx_id").Text()))
}
