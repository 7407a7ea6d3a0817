package conformance

import (
	"errors"
	"net/http"
	"strings"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/internal/testing/testregistry"
)

var federationFixtures = family{
	"fed-001": {run: httpsOnly, scope: federating, note: "A route to another host that is not HTTPS is refused when the client is made."},
	"fed-002": {run: registryAddresses, scope: federating},
	"fed-003": {run: registryAddresses, scope: federating},
	"fed-004": {run: registryAddresses, scope: federating},
	"fed-005": {run: registryRedirects, scope: federating},
	"fed-006": {run: registryIdentity, scope: federating},
	"fed-007": {run: registryAddresses, scope: federating},
	"fed-008": {run: registryRedirects, scope: federating},
	"fed-009": {run: upstreamReceipts, scope: federating},
	"fed-011": {run: substitutedRecord, scope: federating, note: "The consumer's typed error is `acdp.ErrOtherRecord`."},
}

func httpsOnly(f fixture) {
	authority := acdp.ID(f.text("input.acdp_reference")).Authority()
	routedBy := func(scheme string) error {
		network := new(trap).network(nil)
		network.Routes = map[string]string{authority: scheme + "://" + authority}
		_, err := client.New(client.Config{Network: network})
		return err
	}
	f.check(routedBy("https"))
	for _, scheme := range []string{f.text("input.configured_protocol_for_authority"), "file", "ftp", "ws"} {
		f.equal(scheme+" is refused", routedBy(scheme) != nil, true)
	}
}

func registryAddresses(f fixture) {
	onHost := func(host string) string { return string(newID(host)) }
	forbiddenAddresses(f, f.text("input.acdp_reference"), onHost, func(f fixture, network client.Network, target string) {
		f.wantVerdict(must(client.New(client.Config{Network: network})).Verify(f.Context(), acdp.ID(target)).Err())
	})
}

// elsewhere is a client's own registry where the one under test must be a foreign one.
const elsewhere = "registry-a.example"

func registryRedirects(f fixture) {
	authority := strings.TrimSuffix(f.text("input.initial_request_authority"), ":443")
	redirects(f, authority+capabilitiesPath, reply(http.StatusOK, capabilities(authority)), func(w *world, follows bool) {
		_, err := w.clientOf(elsewhere).Capabilities(w.Context(), authority)
		if follows {
			w.check(err)
		} else {
			w.wantVerdict(err)
		}
	})
}

func registryIdentity(f fixture) {
	f.wantVerdict(readUnder(f, with(capabilities(home), f.object("input.capabilities_document_excerpt"))))
	f.byName("expected.additional_failure_cases", cases{
		"registry_did is well-formed": func(f fixture) {
			f.root().wantVerdict(readUnder(f, with(capabilities(home), object{"registry_did": current(homeKey).Key.DID()})))
		},
		"registry_did is missing": func(f fixture) {
			f.wantCode(readUnder(f, with(capabilities(home), object{"registry_did": absent})), acdp.SchemaViolation)
		},
	})
}

func upstreamReceipts(f fixture) {
	upstream := f.text("input.upstream_authority")
	served := func(f fixture, changes object) (*world, acdp.ID) {
		w := newWorld(f)
		w.start(testregistry.Options{Authority: home})
		id := w.start(testregistry.Options{Authority: upstream}).Publish(f.T, signerOf(key1), acdp.Draft{Title: "A source", Visibility: acdp.Public})
		w.tamper(upstream, "/contexts/"+string(id), changes)
		return w, id
	}
	w, id := served(f, nil)
	record, err := w.verify(id).Record()
	f.wantVerdict(err)
	f.equal("the receipt's registry", record.Receipt().Registry(), f.text("input.receipt_registry_did"))
	f.contains("the envelope", string(record.JSON()), string(record.Receipt().JSON()))

	wantInvalid := func(f fixture, changes object) {
		w, id := served(f, changes)
		report := w.verify(id)
		f.wantCode(report.Err(), acdp.InvalidReceipt)
		f.equal("a verified receipt", report.Authentic().Receipt() != nil, false)
	}
	f.byName("expected.failure_cases", cases{
		"Receipt fails": func(f fixture) {
			for member, value := range (object{
				"signature.value": signatureOver("", key1)["value"], "registry_did": acdp.RegistryDID(elsewhere),
				"content_hash": hashOf(nil), "key_fingerprint": hashOf(nil), "created_at": "2026-07-04T12:00:00Z",
			}) {
				wantInvalid(f, object{"registry_receipt." + member: value})
			}
		},
		"Upstream advertises": func(f fixture) { wantInvalid(f, object{"registry_receipt": absent}) },
		"Upstream does NOT": func(f fixture) {
			w := newWorld(f)
			w.imitate(home)
			w.imitate(upstream)
			report := w.verifyServed(stored(request(key1, nil), newID(upstream)))
			f.check(report.Err())
			f.wantOutcome(report, acdp.StageReceipt, acdp.Unchecked)
		},
	})
}

func substitutedRecord(f fixture) {
	asked, keyID := acdp.ID(f.text("input.requested_ctx_id")), f.text("input.shared_agent_id")+"#key-1"
	other := stored(request(keyID, nil), acdp.ID(f.text("input.returned_body_ctx_id")))
	substitute := func(f fixture, envelope object) *acdp.Report {
		w := imitating(f)
		w.hostKeys(current(keyID))
		f.check(w.verifyServed(envelope).Err())
		w.serve(home+"/contexts/"+string(asked), reply(http.StatusOK, envelope))
		report := w.verify(asked)
		f.equal("the typed error", errors.Is(report.Err(), acdp.ErrOtherRecord), true)
		f.equal("a record is surfaced", report.Authentic() != nil, false)
		return report
	}
	bare := func(f fixture) { substitute(f, other) }
	withReceipt := func(f fixture) {
		f.wantCode(substitute(f, receipted(other)).Check(acdp.StageReceipt).Err, acdp.InvalidReceipt)
	}
	spellings := func(f fixture) {
		w := withRegistry(f)
		id := w.publish(request(key1, nil))
		for _, path := range []string{testregistry.Path(id), strings.ToLower(testregistry.Path(id)), "/contexts/" + string(id)} {
			f.equal(path, textAt(w.get(path).JSON, "body.ctx_id"), string(id))
		}
		f.check(w.verify(id).Err())
	}
	f.byName("input.additional_test_cases", cases{"no_receipt": bare, "receipt_served": withReceipt, "uri_encoding": spellings})
	f.byName("expected.additional_failure_cases", cases{"no receipt": bare, "a receipt IS": withReceipt, "percent-encoding": spellings})
}
