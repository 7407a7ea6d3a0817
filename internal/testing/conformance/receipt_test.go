package conformance

import (
	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/testing/testregistry"
)

var receiptFixtures = family{
	"rcpt-001": {run: goldenReceipt},
	"rcpt-002": {run: backdatedReceipt},
	"rcpt-003": {run: receiptForOtherKey},
	"rcpt-004": {run: foreignReceipt},
	"rcpt-005": {run: receiptKeyStatus},
	"rcpt-006": {run: separateVerdicts, note: "`Report.Authentic` is the body's verdict. `Report.Record` and `kedge verify` also refuse a record whose receipt is wrong."},
}

func withReceipt(f fixture, envelope object, receipt any) *acdp.Report {
	w := imitating(f, acdp.ProfileReceipts)
	w.imitate(idOf(envelope).Authority(), acdp.ProfileReceipts)
	return w.verifyServed(with(envelope, object{"registry_receipt": receipt}))
}

func goldenReceipt(f fixture) {
	f.each("vectors", func(f fixture) {
		want := f.at("expected.registry_receipt")
		f.wantSigned(f.testSigner(homeKey), f.at("receipt_unsigned"), "canonical_form", "receipt_hash", "signature_value_base64")
		record, err := withReceipt(f, f.golden(), want).Record()
		f.check(err)
		f.sameJSON("the verified receipt", parse(record.Receipt().JSON()), want)

		// The registry's own differs only in the names that it picks, and is signed alike.
		w := withRegistry(f)
		w.clock.Advance(f.time("receipt_unsigned.created_at").Sub(today))
		id := w.publishGolden()
		issued := statement(with(want, object{"ctx_id": id, "lineage_id": id.Lineage()}), homeKey)
		f.sameJSON("the registry's receipt", w.get(testregistry.Path(id)).JSON.Get("registry_receipt"), with(issued, object{"signature.key_id": w.Operator.KeyID()}))
	})
}

func backdatedReceipt(f fixture) {
	receipt := f.at("input.registry_receipt")
	f.equal("the hash", hashOf(encode(with(receipt, object{"signature": absent}))), f.text("expected.tampered_preimage_hash"))
	f.wantOnlyFailure(withReceipt(f, f.golden(), receipt), acdp.StageReceipt)
	// With the body backdated too, only the signature can tell.
	f.wantOnlyFailure(withReceipt(f, with(f.golden(), object{"body.created_at": receipt.Get("created_at")}), receipt), acdp.StageReceipt)
}

func receiptForOtherKey(f fixture) {
	receipt := statement(with(f.golden()["registry_receipt"], object{"key_fingerprint": f.at("input.receipt_key_fingerprint")}), homeKey)
	f.wantOnlyFailure(withReceipt(f, f.golden(), receipt), acdp.StageReceipt)
}

func foreignReceipt(f fixture) {
	hostile := f.text("input.serving_authority")
	envelope := receipted(stored(f.golden()["body"], newID(hostile)))
	own, ownKey := envelope["registry_receipt"], acdp.RegistryDID(hostile)+receiptKey
	f.check(withReceipt(f, envelope, own).Err())

	refused := func(receipt any) func(fixture) {
		return func(f fixture) { f.root().wantOnlyFailure(withReceipt(f, envelope, receipt), acdp.StageReceipt) }
	}
	foreign := with(own, f.object("input.receipt_excerpt"))
	refused(statement(foreign, homeKey))(f)
	refused(statement(with(own, object{"registry_did": foreign["registry_did"]}), homeKey))(f)
	refused(statement(with(foreign, object{"registry_did": didOf(ownKey)}), ownKey))(f)
	f.byName("expected.additional_failure_cases", cases{
		"registry_did uses": refused(statement(with(own, object{"registry_did": didOf(keyOfKeyDID)}), keyOfKeyDID)),
		"signature.key_id":  refused(statement(own, homeKey)),
	})
}

func receiptKeyStatus(f fixture) {
	next := current(didOf(homeKey) + "#receipt-key-2")
	under := func(f fixture, methods ...did.Method) *world {
		w := imitating(f, acdp.ProfileReceipts)
		w.hostKeys(methods...)
		return w
	}
	wantKey := func(methods ...did.Method) func(fixture) {
		return func(f fixture) {
			record, err := under(f, methods...).verifyServed(f.golden()).Record()
			if f.wantVerdict(err); err == nil {
				f.equal("the key is current", record.Receipt().Key().Current, f.text("expected.receipt_key_status") == "current")
			}
		}
	}
	f.byName("scenarios", cases{
		"A": wantKey(current(homeKey)),
		"B": wantKey(retired(homeKey), next),
		"C": wantKey(next),
		"D": func(f fixture) {
			w := under(f, retired(homeKey), next)
			w.hostKeys(retired(key1), current(key2))
			f.check(w.verifyServed(f.golden()).Err())
			w.hold(f.goldenEnvelope("rev-001"))
			f.wantExpectedStanding(w.verifyServed(f.golden()))
			w.hostKeys(current(homeKey))
			f.wantStanding(w.verifyServed(f.golden()), acdp.KeyPreCompromise)
		},
	})
}

func separateVerdicts(f fixture) {
	under := func(methods ...did.Method) func(fixture) {
		return func(f fixture) {
			w := imitating(f, acdp.ProfileReceipts)
			w.hostKeys(methods...)
			report := w.verifyServed(with(f.golden(), object{"registry_receipt.ctx_id": newID(home)}))
			f.wantOutcome(report, acdp.StageContentHash, acdp.Passed)
			f.wantCode(report.Check(acdp.StageReceipt).Err, f.expectedCode())
			f.equal("authentic", report.Authentic() != nil, f.expectsSuccess())
			f.equal("attested", report.Authentic() != nil && report.Authentic().Receipt() != nil, false)
		}
	}
	f.byName("scenarios", cases{"A": under(current(key1)), "B": under(retired(key1), current(key2))})
}
