package conformance

import (
	"fmt"
	"strings"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/testing/testregistry"
)

var bodyFixtures = family{
	"body-001": {run: originIsHostname},
	"body-002": {run: servedOrigin},
	"body-003": {run: servedOrigin},

	"meta-001": {run: metadataLimits},
	"meta-002": {run: oversizedMetadata},
	"meta-003": {run: metadataLimits},

	"status-001": {run: futureStatus, note: "Its status, `retracted`, has had a meaning since 0.3.0 and is given that; a status that is still unknown is treated as the fixture says."},
	"status-002": {run: malformedStatus},
	"status-003": {run: malformedStatus},
	"status-004": {run: malformedStatus},
}

func servedOrigin(f fixture) {
	fields := f.object("input.body_fields_under_test", "input")
	envelope := stored(request(key1, nil), acdp.ID(textAt(fields, "ctx_id")))
	f.wantVerdict(imitating(f).verifyServed(with(envelope, object{"body.origin_registry": fields["origin_registry"]})).Err())
}

func originIsHostname(f fixture) {
	servedOrigin(f)
	w := withRegistry(f)
	served := w.get(testregistry.Path(w.publish(request(key1, nil))))
	f.equal("origin", textAt(served.JSON, "body.origin_registry"), f.text("input.body_fields_under_test.origin_registry"))
}

func metadataLimits(f fixture) {
	bothJudge(f, request(key1, object{"metadata": f.at("input.metadata_under_test")}))
}

func oversizedMetadata(f fixture) {
	metadata := object{}
	for i := range 100 {
		metadata[fmt.Sprint("k", i)] = strings.Repeat("x", 700)
	}
	bothJudge(f, request(key1, object{"metadata": metadata}))
}

func futureStatus(f fixture) {
	w, keyID := imitating(f), f.text("input.response_body.body.signature.key_id")
	w.hostKeys(current(keyID))
	envelope := with(f.at("input.response_body"), object{"body": signed(f.at("input.response_body.body"), keyID)})
	report := w.verifyServed(envelope)
	f.wantOutcome(report, acdp.StageSchema, acdp.Passed)
	f.equal("status", string(report.Authentic().Status()), f.text("input.response_body.registry_state.status"))

	record, err := w.verifyServed(with(envelope, object{"registry_state.status": "under_review"})).Record()
	f.wantVerdict(err)
	f.equal("treated as active", record.IsCurrent(), f.text("expected.treat_as") == "active")
}

func malformedStatus(f fixture) {
	f.wantVerdict(imitating(f).verifyServed(with(f.golden(), f.object("input.response_body_excerpt"))).Err())
}
