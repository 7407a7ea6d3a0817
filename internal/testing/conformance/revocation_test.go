package conformance

import (
	"net/http"
	"strings"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/testing/testregistry"
)

var revocationFixtures = family{
	"rev-001": {run: goldenSignatures},
	"rev-002": {run: compromiseBoundary},
	"rev-003": {run: revocationRequests, note: "The vectors lack scenarios O to R. Their two rules are tested too: only a revocation supersedes one, and the interim type is refused."},
	"rev-004": {run: interimRevocations, note: "The old record is written into the store, since no Kedge registry ever took the interim type."},
	"rev-005": {run: discoveryOutcomes},
	"rev-006": {run: producerScope},
}

// revocation returns a request that revokes the producer's first key from before today.
func revocation(keyID string, changes object) object {
	return signed(with(request(keyID, object{"type": acdp.TypeKeyRevocation, "metadata": object{
		"revoked_key_fingerprint": current(key1).Key.Fingerprint(), "compromised_since": "2026-01-15T00:00:00.000Z",
	}}), changes), keyID)
}

func (f fixture) wantStanding(report *acdp.Report, want acdp.KeyStanding) {
	f.Helper()
	if got, _ := report.Revocation(); got != want {
		f.Errorf("the key is %q, want %q: %v", got, want, report.Checks())
	}
	outcome := map[acdp.KeyStanding]acdp.Outcome{
		acdp.KeyNotRevoked: acdp.Passed, acdp.KeyPreCompromise: acdp.Passed, acdp.KeyUnknown: acdp.Undecided,
		acdp.KeyRevoked: acdp.Failed, acdp.KeyUnplaceable: acdp.Failed,
	}[want]
	f.equal("the outcome", acdp.OutcomeOf(report.Err()), outcome)
}

func (f fixture) wantExpectedStanding(report *acdp.Report) {
	f.Helper()
	f.wantStanding(report, acdp.KeyStanding(strings.TrimSuffix(f.text("expected.key_revocation", "expected.outcome"), " (complete)")))
}

// revocationLineage builds one of the lineages that rev-002 describes.
func (f fixture) revocationLineage(name string) (versions []object) {
	var previous any
	for _, member := range f.root().at("input.revocation_lineage." + name + ".members").Elements() {
		version := stored(revocation(key2, object{
			"version": member.Get("version"), "supersedes": previous, "type": member.Get("type"),
			"metadata.compromised_since": member.Get("compromised_since"),
		}), newID(home))
		versions = append(versions, version)
		versions[len(versions)-1] = with(version, object{
			"body.lineage_id": lineageOf(versions[0]), "registry_state.status": member.Get("registry_state_status"),
		})
		previous = idOf(version)
	}
	return versions
}

func compromiseBoundary(f fixture) {
	golden := f.goldenEnvelope("rev-001")
	acceptedAsIn := func(scenario string) object {
		return receipted(with(f.golden(), object{"body.created_at": f.at("input.registry_receipt.created_at_by_scenario." + scenario)}))
	}
	revokedBy := func(f fixture, versions ...object) *world {
		w := rotated(f)
		w.hold(versions...)
		return w
	}
	want := func(standing acdp.KeyStanding, subject object, versions ...object) func(fixture) {
		return func(f fixture) {
			report := revokedBy(f, versions...).verifyServed(subject)
			f.wantStanding(report, standing)
			f.equal("success", report.Err() == nil, f.expectsSuccess())
		}
	}
	retracted := f.revocationLineage("L1")
	retracted[0] = with(retracted[0], object{"registry_state.status": f.at("input.revocation_lineage.L1.retraction_for_scenario_F.registry_state_status_after")})
	unplaceable := want(acdp.KeyUnplaceable, f.goldenEnvelope("sig-001"), golden)

	f.byName("scenarios", cases{
		"A": want(acdp.KeyPreCompromise, acceptedAsIn("A"), golden),
		"B": want(acdp.KeyRevoked, acceptedAsIn("B"), golden),
		"C": unplaceable,
		"D": func(f fixture) {
			attested := stored(revocation(homeKey, object{"metadata.revoked_key_controller": producer}), newID(home))
			for class, envelope := range map[acdp.RevocationClass]object{acdp.RegistryAttested: attested, acdp.ProducerSigned: golden} {
				_, found := revokedBy(f, envelope).verifyServed(acceptedAsIn("B")).Revocation()
				f.equal("class", found.Class(), class)
			}
			selfSigned := receipted(stored(revocation(key1, nil), newID(home)))
			f.wantStanding(revokedBy(f, selfSigned).verifyServed(acceptedAsIn("B")), acdp.KeyNotRevoked)
		},
		"E": want(acdp.KeyRevoked, acceptedAsIn("E"), f.revocationLineage("L1")...),
		"F": want(acdp.KeyRevoked, acceptedAsIn("F"), retracted...),
		"G": want(acdp.KeyRevoked, acceptedAsIn("G"), f.revocationLineage("L2")...),
		"H": want(acdp.KeyRevoked, acceptedAsIn("H"), f.revocationLineage("L3")...),
		"I": func(f fixture) {
			report := revokedBy(f, golden).verifyServed(acceptedAsIn("B"))
			f.wantExpectedStanding(report)
			for _, fact := range []string{string(idOf(golden)), producer, "producer-signed", f.root().text("input.revocation.compromised_since")} {
				f.contains("the attribution", report.Check(acdp.StageRevocation).Detail, fact)
			}
		},
		"J": unplaceable,
		"K": func(f fixture) {
			// The producer's own revocations can be searched, and the registry's cannot.
			w := revokedBy(f, golden)
			search := w.handlerFor(home + searchPath)
			w.serve(home+searchPath, func(rw http.ResponseWriter, r *http.Request) {
				if r.FormValue("agent_id") == producer {
					search.ServeHTTP(rw, r)
				} else {
					refusal(acdp.NotImplemented)(rw, r)
				}
			})
			f.wantStanding(w.verifyServed(acceptedAsIn("B")), acdp.KeyRevoked)
			f.wantStanding(w.verifyServed(acceptedAsIn("A")), acdp.KeyUnknown)
		},
	})
}

func revocationRequests(f fixture) {
	w := withRegistry(f)
	w.hostKeys(current(key1), current(key2))
	reasons := map[string]int{"<a string of 1025 characters>": 1025, "<a string of EXACTLY 1024 characters>": 1024}
	f.each("scenarios", func(f fixture) {
		body, keyID := f.object("request.body"), f.text("request.body.signature.key_id")
		if length, ok := reasons[textAt(body, "metadata.reason")]; ok {
			body = with(body, object{"metadata.reason": strings.Repeat("é", length)})
		}
		if body = signed(body, keyID); keyID == homeKey {
			body = with(body, object{"signature.key_id": w.Operator.KeyID()})
		}
		f.wantAnswer(w.post(body))
	})

	successor := object{"version": 2, "supersedes": w.publish(revocation(key2, nil))}
	answer := w.post(request(key2, successor))
	f.wantStatus(answer, http.StatusBadRequest)
	f.equal("reason", textAt(answer.JSON, "error.details.reason"), "revocation_type_mismatch")
	w.publish(revocation(key2, successor))
	f.equal("the interim type", w.post(revocation(key2, object{"type": acdp.TypeInterimKeyRevocation})).Code(), acdp.SchemaViolation)
}

func producerScope(f fixture) {
	victim := f.text("input.producer_B")
	heldFrom := func(f fixture, owner string) *acdp.Report {
		verifier := &acdp.Verifier{Now: testregistry.NewClock(today).Now, Resolver: did.Documents{
			didOf(homeKey): must(did.NewDocument(didOf(homeKey), current(homeKey))),
			owner:          must(did.NewDocument(owner, current(owner+"#key-2"))),
			victim:         must(did.NewDocument(victim, current(victim+"#key-1"), current(victim+"#key-2"))),
		}}
		held := must(acdp.Parse(encode(stored(revocation(owner+"#key-2", nil), newID(home)))))
		verifier.Revocations = []*acdp.Revocation{must(verifier.VerifyRevocation(f.Context(), held))}
		return verifier.Verify(f.Context(), must(acdp.Parse(encode(receipted(stored(request(victim+"#key-1", nil), newID(home)))))))
	}
	f.byName("scenarios", cases{
		"A": func(f fixture) { f.wantVerdict(heldFrom(f, f.root().text("input.attacker_A")).Err()) },
		"B": func(f fixture) { f.wantExpectedStanding(heldFrom(f, victim)) },
	})
}
