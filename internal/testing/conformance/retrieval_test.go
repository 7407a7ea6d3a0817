package conformance

import (
	"fmt"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/testing/testregistry"
)

var retrievalFixtures = family{
	"ret-001": {run: missingRecord},
	"ret-002": {run: readScenarios, note: "The lineage without a head is made by marking its last version superseded in the store."},
	"ret-003": {run: lineageBinding},
}

func missingRecord(f fixture) {
	w, id := withRegistry(f), acdp.ID(f.text("input.ctx_id"))
	f.wantAnswer(w.get(testregistry.Path(id)))
	f.wantVerdict(w.verify(id).Err())
}

func lineageBinding(f fixture) {
	first := f.goldenEnvelope("sig-001")
	second := stored(request(key1, object{"version": 2, "supersedes": idOf(first)}), newID(home))
	second = with(second, object{"body.lineage_id": lineageOf(first)})
	wantUnbound := func(envelope object) func(fixture) {
		return func(f fixture) {
			report := imitating(f).verifyServed(envelope)
			f.equal("authentic", report.Authentic() != nil, f.expectsSuccess())
			f.contains("the verdicts", fmt.Sprint(report.Checks()), f.text("expected.lineage_binding"))
		}
	}
	f.byName("scenarios", cases{
		"A": func(f fixture) { f.wantVerdict(imitating(f).verifyServed(first).Err()) },
		"B": func(f fixture) {
			f.wantVerdict(imitating(f).verifyServed(with(first, object{"body.lineage_id": newID(home).Lineage()})).Err())
		},
		"C": wantUnbound(second),
		"D": wantUnbound(with(receipted(second), object{"registry_receipt.key_fingerprint": hashOf(nil)})),
	})
}
