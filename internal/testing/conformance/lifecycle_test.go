package conformance

import (
	"net/http"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/testing/testregistry"
)

var lifecycleFixtures = family{
	"lc-001": {run: retractionFlow},
	"lc-002": {run: refusedEvents},
	"lc-003": {run: retractedHead},
}

func (w *world) sendEvent(id acdp.ID, kind acdp.EventType) testregistry.Response {
	endpoint := map[acdp.EventType]string{acdp.Retraction: "/retract", acdp.Republication: "/republish"}[kind]
	return w.Do(w.T, http.MethodPost, testregistry.Path(id)+endpoint, must(acdp.SignEvent(signerOf(key1), id, kind, "", w.clock.Now())))
}

// retractionOf fits a fixture's request to a record, and signs it if it is signed.
func retractionOf(id acdp.ID, written object) object {
	event := with(written["event"], object{"ctx_id": id})
	if keyID := textAt(event, "signature.key_id"); keyID != "" {
		event = statement(event, keyID)
	}
	return with(written, object{"event": event})
}

func (w *world) publishGolden() acdp.ID {
	return w.publish(loadFixture(w.T, "sig-001").at("vectors.0.expected.publish_request_body"))
}

func (w *world) found(query string) []string {
	return textsOf(w.get(searchPath+"?"+query).JSON.Get("matches"), "ctx_id")
}

// story runs scenarios that follow from each other. Each runs after all earlier
// ones, so that any of them can be run alone.
func story(f fixture, begin func(fixture) cases) {
	names := textsOf(f.at("scenarios"), "name")
	f.each("scenarios", func(last fixture) {
		steps := begin(last.root())
		f.equal("scenarios", len(names), len(steps))
		for i, scenario := range f.at("scenarios").Elements() {
			step := last
			step.json = scenario
			if steps[names[i][:1]](step); names[i] == last.name() {
				break
			}
		}
	})
}

func retractionFlow(f fixture) {
	story(f, func(f fixture) cases {
		w := withRegistry(f)
		id := w.publishGolden()
		path, retraction := testregistry.Path(id), retractionOf(id, f.object("input.retract_request.body"))
		body := w.get(path + "/body")
		retracted := object{"status": "retracted", "lifecycle_events": []any{retraction["event"]}}
		wantRetracted := func(answer testregistry.Response) {
			f.sameJSON("the state", with(answer.JSON.Get("registry_state"), object{"event_receipts": absent}), retracted)
			f.equal("the body", answer.JSON.Get("body").Raw(), body.Body)
		}
		return cases{
			"A": func(f fixture) {
				answer := w.Do(f.T, http.MethodPost, path+"/retract", encode(retraction))
				f.wantAnswer(answer)
				wantRetracted(answer)
			},
			"B": func(f fixture) {
				wantRetracted(w.get(path))
				after := w.get(path + "/body")
				f.equal("the bare body", after.Body, body.Body)
				for _, header := range []string{"Cache-Control", "Etag"} {
					f.equal(header, after.Header.Get(header), body.Header.Get(header))
				}
				report := w.verify(id)
				f.wantOutcome(report, acdp.StageEvents, acdp.Passed)
				f.wantOutcome(report, acdp.StageStatus, acdp.Failed)
			},
			"C": func(f fixture) {
				f.wantAnswer(w.sendEvent(id, acdp.Retraction))
				wantRetracted(w.get(path))
			},
			"D": func(f fixture) {
				for _, query := range []string{"q=golden", "q=golden&status=superseded", "q=golden&status=expired"} {
					f.sameJSON(query, w.get(searchPath+"?"+query).JSON, object{"matches": []any{}, "total_estimate": 0})
				}
			},
			"E": func(f fixture) { f.equal("matches", w.found("q=golden&status=retracted"), []string{string(id)}) },
			"F": func(f fixture) {
				answer := w.sendEvent(id, acdp.Republication)
				f.wantAnswer(answer)
				f.equal("events", textsOf(descend(answer.JSON, "registry_state.lifecycle_events"), "event_type"), []string{"retracted", "republished"})
				f.equal("matches", w.found("q=golden"), []string{string(id)})
				f.equal("status", must(w.verify(id).Record()).Status(), acdp.Active)
			},
		}
	})
}

func refusedEvents(f fixture) {
	f.each("scenarios", func(f fixture) {
		w := withRegistry(f)
		w.hostKeys(current(f.text("request.body.event.actor") + "#key-1"))
		id := w.publishGolden()
		path := testregistry.Path(id)
		before := w.get(path)
		f.wantAnswer(w.Do(f.T, http.MethodPost, path+"/retract", encode(retractionOf(id, f.object("request.body")))))
		f.equal("the record", string(w.get(path).Body), string(before.Body))
	})
}

func retractedHead(f fixture) {
	story(f, func(f fixture) cases {
		w := withRegistry(f)
		first := w.publish(request(key1, nil))
		second := w.publish(request(key1, object{"version": 2, "supersedes": first}))
		f.wantStatus(w.sendEvent(second, acdp.Retraction), http.StatusOK)
		lineage := "/lineages/" + string(first.Lineage())
		var third acdp.ID
		return cases{
			"A": func(f fixture) { f.wantAnswer(w.get(lineage + "/current")) },
			"B": func(f fixture) {
				answer := w.get(lineage)
				f.wantAnswer(answer)
				f.equal("statuses", textsOf(answer.JSON, "registry_state.status"), []string{"superseded", "retracted"})
				f.equal("events", descend(answer.JSON, "1.registry_state.lifecycle_events").Len(), 1)
				f.wantAnswer(w.get(testregistry.Path(second)))
			},
			"C": func(f fixture) {
				third = w.publish(request(key1, object{"version": 3, "supersedes": second}))
				answer := w.get(lineage + "/current")
				f.wantAnswer(answer)
				f.equal("the head", textAt(answer.JSON, "body.ctx_id"), string(third))
				f.equal("statuses", textsOf(w.get(lineage).JSON, "registry_state.status"), []string{"superseded", "retracted", "active"})
			},
			"D": func(f fixture) {
				receipt := w.get(lineage + "/current").JSON.Get("lineage_head_receipt")
				f.sameJSON("the receipt", receipt, with(receipt, object{"head_ctx_id": third, "head_version": 3, "head_status": "active"}))
				f.wantOutcome(w.client().Current(f.Context(), home, first.Lineage()), acdp.StageHead, acdp.Passed)
				w.tamper(home, "/contexts/"+string(second), object{"lineage_head_receipt": receipt})
				f.wantOutcome(w.verify(second), acdp.StageHead, acdp.Passed)
			},
		}
	})
}
