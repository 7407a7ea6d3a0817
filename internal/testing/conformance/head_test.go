package conformance

import (
	"errors"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/issuer"
)

var headFixtures = family{
	"lhr-001": {run: goldenHeadReceipt},
	"lhr-002": {run: staleHead},
	"lhr-003": {run: foreignHeadReceipt},
	"lhr-004": {run: futureHeadReceipt},
}

func (f fixture) time(path string) time.Time { return must(time.Parse(time.RFC3339, f.text(path))) }

func (f fixture) goldenHeadReceipt() object {
	return loadFixture(f.T, "lhr-001").object("vectors.0.expected.lineage_head_receipt")
}

// headAt has a client ask for the current version when the golden receipt was new.
func headAt(f fixture, envelope object, receipt any) *acdp.Report {
	w, authority := imitating(f), idOf(envelope).Authority()
	w.imitate(authority, acdp.ProfileHeadReceipts)
	w.clock.Advance(loadFixture(f.T, "lhr-004").time("input.consumer_clock").Sub(today))
	w.hold(with(envelope, object{"lineage_head_receipt": receipt}))
	return w.client().Current(f.Context(), authority, lineageOf(envelope))
}

func goldenHeadReceipt(f fixture) {
	f.each("vectors", func(f fixture) {
		signer, head, want := f.testSigner(homeKey), f.in("receipt_unsigned"), f.at("expected.lineage_head_receipt")
		f.wantSigned(signer, head.json, "canonical_form", "receipt_hash", "signature_value_base64")
		issued := must(must(issuer.New(home, signer)).HeadReceipt(acdp.LineageID(head.text("lineage_id")),
			acdp.ID(head.text("head_ctx_id")), int64(head.number("head_version")), acdp.Status(head.text("head_status")), head.time("as_of")))
		f.sameJSON("the receipt", parse(issued), want)
		report := headAt(f, f.golden(), want)
		f.check(report.Err())
		f.wantOutcome(report, acdp.StageHead, acdp.Passed)
	})
}

func staleHead(f fixture) {
	served := f.in("input.served_response")
	second := stored(request(key1, object{"version": served.at("body_excerpt.version"), "supersedes": idOf(f.golden())}), acdp.ID(served.text("body_excerpt.ctx_id")))
	second = with(second, object{"body.lineage_id": served.at("body_excerpt.lineage_id"), "registry_state": served.at("registry_state")})
	f.wantOnlyFailure(headAt(f, receipted(second), served.at("lineage_head_receipt")), acdp.StageHead)
}

func foreignHeadReceipt(f fixture) {
	hostile, genuine := f.text("input.serving_authority"), f.goldenHeadReceipt()
	// A later version, so that the lineage can be the receipt's own.
	envelope := with(stored(request(key1, object{"version": 2, "supersedes": newID(hostile)}), newID(hostile)), object{"body.lineage_id": genuine["lineage_id"]})
	own := with(genuine, object{"registry_did": f.at("input.capabilities_registry_did"), "head_ctx_id": idOf(envelope), "head_version": 2})
	ownKey := acdp.RegistryDID(hostile) + receiptKey
	f.check(headAt(f, envelope, statement(own, ownKey)).Err())

	refused := func(receipt object) func(fixture) {
		return func(f fixture) { f.root().wantOnlyFailure(headAt(f, envelope, receipt), acdp.StageHead) }
	}
	refused(genuine)(f)
	refused(statement(with(own, object{"registry_did": genuine["registry_did"]}), homeKey))(f)
	f.byName("expected.additional_failure_cases", cases{
		"registry_did uses": refused(statement(with(own, object{"registry_did": didOf(keyOfKeyDID)}), keyOfKeyDID)),
		"signature.key_id":  refused(statement(own, homeKey)),
		"head_ctx_id":       refused(statement(with(own, object{"head_ctx_id": genuine["head_ctx_id"]}), ownKey)),
	})
}

func futureHeadReceipt(f fixture) {
	receipt := f.at("input.lineage_head_receipt")
	// It is refused with the fixture's code, but accuses nobody: either clock may be wrong.
	report := headAt(f, f.golden(), receipt)
	f.wantCode(report.Err(), f.expectedCode())
	f.equal("a hint at the clock", errors.Is(report.Err(), acdp.ErrClock), true)

	allowance := time.Duration(f.number("input.skew_allowance_seconds")) * time.Second
	for ahead, outcome := range map[time.Duration]acdp.Outcome{
		allowance: acdp.Passed, allowance + time.Millisecond: acdp.Undecided, -time.Hour: acdp.Undecided,
	} {
		dated := statement(with(receipt, object{"as_of": acdp.FormatTime(f.time("input.consumer_clock").Add(ahead))}), homeKey)
		f.wantOutcome(headAt(f, f.golden(), dated), acdp.StageHead, outcome)
	}
}
