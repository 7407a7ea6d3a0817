package conformance

import (
	"encoding/base64"
	"io"
	"net/http"
	"strings"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/client"
)

var dataRefFixtures = family{
	"data-ref-001": {run: dataRef},
	"data-ref-002": {run: dataRef},
	"data-ref-003": {run: dataRef},
	"data-ref-004": {run: dataRef},
	"data-ref-005": {run: oversizedData},
	"data-ref-006": {run: dataRef},
	"data-ref-007": {run: embeddedHash},
	"data-ref-008": {run: changedData},
}

func referring(ref any) object { return request(key1, object{"data_refs": []any{ref}}) }

func dataRef(f fixture) { bothJudge(f, referring(f.at("input.data_ref_under_test"))) }

func oversizedData(f fixture) {
	w := withRegistry(f)
	for encoding := range f.at("expected.decoding_rules_under_test").Members() {
		ofSize := func(size int) object {
			content := map[string]any{
				"base64": base64.StdEncoding.EncodeToString(make([]byte, size)),
				"utf8":   "é" + strings.Repeat("x", size-len("é")),
				"json":   []string{strings.Repeat("x", size-len(`[""]`))},
			}[encoding]
			return referring(with(f.at("input.data_ref_under_test"), object{"embedded": object{"encoding": encoding, "content": content}}))
		}
		bothJudge(f, ofSize(65537))
		w.publish(ofSize(65536))
	}
}

func embeddedHash(f fixture) {
	dataRef(f)
	ref := f.in("input.data_ref_under_test")
	withRegistry(f).publish(referring(with(ref.json, object{"embedded.content_hash": ref.at("_correct_hash_for_content")})))
}

// helloWorld is the data whose hash the fixtures declare.
const helloWorld = "hello world"

func serveText(text string) http.HandlerFunc {
	return func(rw http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(rw, text) }
}

// checkData publishes a reference, and has a client fetch its data.
func (w *world) checkData(fetcher *client.Client, ref any) *acdp.Report {
	report := w.verify(w.publish(referring(ref)))
	fetcher.CheckData(w.Context(), report)
	return report
}

func changedData(f fixture) {
	w, ref := withRegistry(f), f.at("input.data_ref_under_test")
	address := strings.TrimPrefix(ref.Get("location").Text(), "https://")
	w.serve(address, serveText(helloWorld))
	f.wantOutcome(w.checkData(w.client(), ref), client.StageData, acdp.Passed)
	w.serve(address, serveText("something else"))
	f.wantOnlyFailure(w.checkData(w.client(), ref), client.StageData)
}
