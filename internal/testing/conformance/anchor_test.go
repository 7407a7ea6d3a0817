package conformance

import (
	"bytes"
	"net/http"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/anchor"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/internal/testing/testregistry"
)

var anchorFixtures = family{
	"anc-001": {run: anchorsAreKept, note: signedAgain},
	"anc-002": {run: malformedAnchors},
	"anc-003": {run: malformedAnchors},
	"anc-004": {run: hashVectors},
	"anc-005": {run: unknownScheme},
	"anc-006": {run: seamDecisions},
}

func anchorsAreKept(f fixture) {
	w := withRegistry(f)
	answer := w.post(signed(f.at("input.body"), key1))
	f.wantAnswer(answer)
	id := acdp.ID(answer.JSON.Get("ctx_id").Text())
	f.equal("anchors", string(descend(w.get(testregistry.Path(id)).JSON, "body.anchors").Raw()), string(encode(f.at("input.body.anchors"))))
	f.check(w.verify(id).Err())
}

func malformedAnchors(f fixture) {
	var anchors any = f.at("input.anchor_under_test")
	if f.at("input.anchor_under_test").Kind() == canon.Object {
		anchors = []any{anchors}
	}
	bothJudge(f, request(key1, object{"anchors": anchors}))
}

// anchored publishes an anchor, and returns it from the verified record.
func (w *world) anchored(one any) canon.Value {
	record, err := w.verify(w.publish(request(key1, object{"anchors": []any{one}}))).Record()
	w.check(err)
	return record.Body().Get("anchors").Index(0)
}

func unknownScheme(f fixture) {
	w, artifact := withRegistry(f), []byte("an artifact")
	w.serve("artifacts.example.com", reply(http.StatusOK, "an artifact"))
	sent := object{"scheme": "a-scheme.nobody-knows", "content_hash": hashOf(artifact), "uri": "https://artifacts.example.com/1"}
	served := w.anchored(sent)
	f.sameJSON("the anchor", served, sent)
	verdict, _ := anchor.Builtin().Check(served, bytes.NewReader(artifact))
	f.equal("verdict", verdict, anchor.CannotVerify)
	f.equal("resolution attempted", w.count("artifacts.example.com") > 0, f.at("expected.anchor_resolution_attempted").Bool())
}

func seamDecisions(f fixture) {
	w, first := withRegistry(f), f.at("scenarios.0.vector.inputs")
	judge := func(f fixture, record any) {
		verdict, _ := anchor.Builtin().Check(w.anchored(f.at("vector.anchor", "input.anchor")), bytes.NewReader(encode(record)))
		f.equal("verdict", string(verdict), f.text("expected.anchor_verdict"))
	}
	own := func(f fixture) { judge(f, f.at("vector.inputs")) }
	f.byName("scenarios", cases{
		"A": own,
		"B": own,
		"C": func(f fixture) { judge(f, first) },
		"D": func(f fixture) { judge(f, with(first, object{"schema_version": 3})) },
	})
}
