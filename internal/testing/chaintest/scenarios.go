package chaintest

import (
	"slices"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/bundle"
)

// Most scenarios are judged as of this day, after a search on the day before.
const audit = 20

type want = map[string]string

func (c *Case) named(name string, expected want) *Case {
	c.Name, c.Want = name, expected
	return c
}

// Scenarios returns a case for each scenario of the specification's chain fixtures
// that ends in a verdict, named after it, and for the rules that none of them reach.
func Scenarios() []*Case {
	return slices.Concat(walks(), revocations(), retractions(), snapshots(), forgeries(), logs())
}

// graph has a record for each "NAME:SOURCES", all by one did:key that is not revoked.
func graph(records ...string) *Case {
	c := newCase().clear(keyProducer)
	for _, record := range records {
		c.record(rune(record[0]), keyProducer, 2, record[2:])
	}
	return c
}

func walks() []*Case {
	join := func() *Case { return graph("A:BC", "B:C", "C:").asOf(audit) }
	return []*Case{
		join().named("chain-001-A", want{
			"as_of": "ok_with_caveats", "latest": "ok_with_caveats", "control": "", "drift": "", "tainted.latest": "", "depths": "A0 B1 C1",
			"C.as_of.caveats": "observed_basis", "C.as_of.presence": "present registry 2", "C.as_of.identity": "ok registry",
			"C.latest.content_hash": "ok self", "C.latest.signature": "ok self", "C.latest.registry_receipt": "ok registry 2",
			"C.latest.key": "current self", "C.latest.retraction": "not_retracted", "C.latest.key_revocation": "not-revoked observed 19",
		}),
		join().pin(object{"vantages": []string{authority}}).named("chain-001-B", want{
			"as_of": "ok", "latest": "ok", "A.latest.key_revocation": "not-revoked pinned 19",
		}),
		graph("A:BC", "B:C", "C:").named("chain-001-C", want{"as_of": "", "latest": "ok_with_caveats", "A.as_of.presence": "", "drift": ""}),
		graph("A:BC", "B:D", "C:D", "D:").named("chain-005-A", want{"latest": "ok_with_caveats", "depths": "A0 B1 C1 D2"}),
		graph("A:B", "B:C", "C:B").named("chain-005-B", want{
			"latest": "refused", "A.latest": "ok_with_caveats", "B.latest.presence": "cycle", "C.latest.presence": "cycle", "tainted.latest": "AB ABC",
		}),
		graph("A:BCDE", "B:", "C:", "D:", "E:").limit(10, 500, 2).named("chain-006-A", want{
			"latest": "unknown", "control": "max_fanout", "frontier": "DE", "depths": "A0 B1 C1",
		}),
		graph("A:B", "B:C", "C:D", "D:").limit(2, 500, 100).named("chain-006-B", want{
			"latest": "unknown", "control": "max_depth", "frontier": "D", "C.latest": "ok_with_caveats",
		}),
		graph("A:BCD", "B:", "C:", "D:").limit(10, 3, 100).named("chain-006-C", want{"control": "max_nodes", "frontier": "D"}),
		graph("A:BC", "B:C", "C:").limit(10, 500, 1).named("cut-on-one-path-only", want{"control": "", "depths": "A0 B1 C2"}),
		graph("A:CB", "B:E", "C:D", "D:F", "E:F", "F:F").named("first-of-equal-paths", want{"tainted.latest": "ABEF"}),
		graph("A:B").record('B', keyProducer, 25, "").asOf(audit).named("published-later", want{
			"as_of": "refused", "B.as_of.presence": "not_yet_published registry 25", "drift": "B:published_after_as_of", "horizon": "25",
		}),
	}
}

func revocations() []*Case {
	stolen := func(since int) *Case {
		return newCase().record('A', oldKey, 8, "B").record('B', oldKey, 6, "").observe(10, oldKey).
			observe(24, newKey, oldKey).revoke('E', newKey, oldKey, since, 25).asOf(audit)
	}
	searched := func() *Case {
		return graph("A:").search(keyProducer, "late.example", bundle.DiscoveryUnknown, 23).
			search(keyProducer, "early.example", bundle.DiscoveryNotRevoked, 5)
	}
	return []*Case{
		stolen(3).clear(oldKey).named("chain-002-A", want{
			"as_of": "ok_with_caveats", "latest": "refused", "A.as_of.key_revocation": "not-revoked observed 19", "A.latest.key": "revoked registry 25",
			"tainted.latest": "A AB", "tainted.as_of": "", "drift": "A:revoked_after_as_of B:revoked_after_as_of",
		}),
		stolen(3).named("chain-002-B", want{"as_of": "unknown", "latest": "refused", "A.as_of.key_revocation": "unknown"}),
		stolen(9).clear(oldKey).named("chain-002-C", want{
			"as_of": "ok_with_caveats", "latest": "ok_with_caveats", "A.latest.key_revocation": "pre-compromise registry 25", "drift": "",
		}),
		stolen(9).revoke('F', newKey, oldKey, 7, 26).named("earliest-boundary", want{
			"A.latest.key_revocation": "revoked registry 26", "B.latest.key_revocation": "pre-compromise registry 26",
		}),
		stolen(9).observe(27, registryNext, registry).named("receipt-key-retired", want{"A.latest.key_revocation": "unplaceable registry 25"}),
		stolen(3).with(func(c *Case) { c.body('A')["signature"].(object)["key_id"] = oldKey.DID() + "#" }).named("chain-011-empty-fragment", want{
			"A.as_of.key": "unresolvable", "A.as_of.signature": "unresolvable", "A.latest.key": "revoked registry 25",
		}),
		graph("A:").revoke('E', registry, keyProducer, 1, 3).named("registry-attested", want{"A.latest.key_revocation": "revoked registry 3"}),
		graph("A:").observe(1, newKey).revoke('E', newKey, keyProducer, 1, 3).named("revoked-by-a-third-party", want{"latest": "ok_with_caveats"}),
		searched().named("chain-011-decider-unpinned", want{"A.latest.key_revocation": "not-revoked observed 19", "horizon": "23"}),
		searched().pin(object{"vantages": []string{"early.example"}}).named("chain-011-decider-pinned", want{"A.latest.key_revocation": "not-revoked pinned 5"}),
		searched().search(keyProducer, "other.example", bundle.DiscoveryRevoked, 22).asOf(audit).named("chain-011-revoked-record", want{
			"as_of": "ok_with_caveats", "latest": "unknown", "drift": "A:verdict_changed",
		}),
	}
}

func retractions() []*Case {
	retracted := func(day int) *Case {
		return graph("A:B", "B:").event('B', keyProducer, acdp.Retraction, day).asOf(audit)
	}
	restored := func() *Case { return retracted(5).event('B', keyProducer, acdp.Republication, 6) }
	backdated := want{"B.as_of.retraction": "not_retracted", "drift": "B:backdated_event B:retracted_after_as_of"}
	firstIsUndated := want{"B.as_of.retraction": "unknown", "as_of": "unknown", "B.latest.retraction": "not_retracted observed 7"}
	believing := func(c *Case) { c.Options.BelieveEventTimes = true }
	byRetiredKey := func() *Case {
		return newCase().record('A', oldKey, 2, "").observe(10, newKey, oldKey).event('A', oldKey, acdp.Retraction, 5).asOf(audit)
	}
	return []*Case{
		retracted(22).accept('B', 23).named("chain-003-A", want{
			"latest": "ok_with_caveats", "B.as_of.retraction": "not_retracted", "B.latest.retraction": "retracted registry 23", "horizon": "23",
			"B.latest.caveats": "observed_basis retracted", "tainted.latest": "AB", "tainted.as_of": "", "drift": "B:retracted_after_as_of",
		}),
		retracted(5).named("chain-003-B", want{"B.as_of.retraction": "not_retracted", "B.latest.retraction": "retracted observed"}),
		restored().accept('B', 5, object{"ctx_id": ID('A')}).accept('B', 7).named("chain-003-C", firstIsUndated),
		retracted(5).accept('B', 23).named("chain-004-A", backdated),
		retracted(5).accept('B', 23).with(believing).named("chain-004-B", backdated),
		retracted(5).with(believing).named("event-times-believed", want{"B.as_of.retraction": "retracted observed"}),
		restored().accept('B', 5).accept('B', 23).named("republished-later", want{"drift": "B:backdated_event B:republished_after_as_of"}),
		restored().accept('B', 5, object{"index": 1}).accept('B', 7).named("chain-009-C", firstIsUndated),
		restored().with(func(c *Case) { c.accept('B', 5, object{"event_hash": hash(unsigned(c.events('B')[0]))}) }).accept('B', 7).named("chain-009-D", firstIsUndated),
		restored().accept('B', 8).accept('B', 7).named("chain-009-E", want{"B.as_of.retraction": "invalid", "B.latest.retraction": "invalid", "latest": "unknown"}),
		restored().accept('B', 5, object{"registry_did": "did:web:other.example"}).accept('B', 7).named("chain-009-F", firstIsUndated),
		restored().accept('B', 1).accept('B', 7).named("chain-009-G", firstIsUndated),
		byRetiredKey().named("chain-011-retired-event-key", want{"A.latest.retraction": "not_retracted"}),
		byRetiredKey().accept('A', 6).named("chain-011-retired-event-key-with-receipt", want{
			"A.as_of.retraction": "not_retracted", "A.latest.retraction": "retracted registry 6",
		}),
		graph("A:").event('A', nil, acdp.Retraction, 5).named("chain-011-unsigned-event", want{"A.latest.retraction": "not_retracted"}),
		graph("A:").event('A', nil, acdp.Retraction, 5).accept('A', 6).asOf(audit).named("chain-011-unsigned-event-with-receipt", want{
			"A.as_of.retraction": "retracted registry 6", "A.latest.retraction": "retracted registry 6",
		}),
	}
}

func snapshots() []*Case {
	rotated := func() *Case {
		return newCase().record('A', oldKey, 5, "").clear(oldKey).observe(25, newKey, oldKey).asOf(audit)
	}
	pinned := func(document any) object {
		return object{"vantages": []string{authority}, "snapshots": []object{{"did": oldKey.DID(), "document": document, "instant": stamp(10)}}}
	}
	impostor := must(keySigner(9).As(oldKey.DID(), oldKey.KeyID()))
	unseenRegistry := func(c *Case) { delete(c.history("did_documents"), registry.DID()) }
	return []*Case{
		rotated().observe(10, oldKey).named("chain-007-A", want{
			"A.as_of.key": "current observed 10", "A.latest.key": "historical_receipt_attested observed 25",
			"A.latest.caveats": "historical_key observed_basis", "drift": "",
		}),
		rotated().named("chain-007-B", want{
			"as_of": "unknown", "A.as_of.key": "unknown no_evidence_at_as_of", "A.as_of.signature": "", "drift": "A:as_of_unprovable",
		}),
		rotated().observe(10, impostor).pin(pinned(document(oldKey))).named("chain-007-C", want{"as_of": "ok", "A.as_of.key": "current pinned 10"}),
		rotated().observe(10, oldKey).pin(pinned(document(impostor))).named("chain-007-D", want{"as_of": "refused", "A.as_of.signature": "invalid pinned"}),
		rotated().with(func(c *Case) { delete(c.entry('A'), "registry_receipt") }).named("retired-key-without-receipt", want{
			"latest": "refused", "A.latest.key": "unresolvable", "A.as_of.caveats": "identity_unbound observed_basis undated",
		}),
		graph("A:").with(unseenRegistry).asOf(audit).named("registry-never-seen", want{"A.as_of.registry_receipt": "invalid", "latest": "unknown"}),
		graph("A:").with(unseenRegistry).observe(25, registry).asOf(audit).named("registry-seen-later", want{
			"A.as_of.registry_receipt": "invalid no_evidence_at_as_of", "drift": "A:as_of_unprovable",
		}),
	}
}

func forgeries() []*Case {
	three := func() *Case { return graph("A:BCD", "B:", "C:", "E:") }
	return []*Case{
		three().with(func(c *Case) { c.body('B')["title"] = "Altered" }).named("chain-008-A", want{
			"latest": "refused", "B.latest.content_hash": "mismatch self", "B.latest.signature": "ok self", "tainted.latest": "AB",
		}),
		three().with(func(c *Case) { c.contexts()[string(ID('C'))] = c.entry('E') }).named("chain-008-B", want{
			"C.latest": "refused", "C.latest.identity": "mismatch", "C.latest.content_hash": "ok self", "C.latest.signature": "ok self",
		}),
		three().named("chain-008-C-absent", want{"latest": "unknown", "D.latest.presence": "absent"}),
		three().omit('D', acdp.Withheld).named("chain-008-C-withheld", want{"latest": "unknown", "D.latest.presence": "withheld"}),
		three().omit('D', acdp.NotRetrievable).named("chain-008-C-unresolved", want{"latest": "unknown", "D.latest.presence": "unresolved"}),
		three().with(func(c *Case) { c.body('B')["created_at"] = stamp(1) }).named("chain-008-D", want{
			"B.latest": "refused", "B.latest.identity": "mismatch", "B.latest.registry_receipt": "invalid",
		}),
		graph("A:").with(func(c *Case) { c.body('A')["signature"].(object)["key_id"] = "did:key:z6Mk#z6Mk" }).asOf(audit).
			named("chain-011-malformed-key", want{"as_of": "refused", "A.as_of.key": "unresolvable", "A.latest.signature": "unresolvable"}),
	}
}

func logs() []*Case {
	logged := func(day int) *Case { return graph("A:BC", "B:", "C:").log("CBA", day).asOf(audit) }
	trusted := object{"witnesses": []string{witness.DID()}, "registries": []string{registry.DID()}}
	return []*Case{
		logged(5).named("included", want{"A.as_of.log": "included registry", "A.latest.witnesses": "0"}),
		logged(25).named("included-later", want{"A.as_of.log": "absent", "A.latest.log": "included registry", "horizon": "25"}),
		logged(audit).pin(trusted).named("witnessed-later", want{"A.as_of.log": "included pinned", "A.as_of.witnesses": "0", "A.latest.witnesses": "1"}),
		logged(5).with(func(c *Case) { c.entry('B')["log_inclusion"] = c.entry('C')["log_inclusion"] }).
			named("wrong-proof", want{"B.latest.log": "invalid", "latest": "unknown"}),
		logged(5).with(func(c *Case) { delete(c.entry('B'), "registry_receipt") }).
			named("proof-without-receipt", want{"B.latest.caveats": "identity_unbound log_cannot_verify observed_basis"}),
	}
}
