package chaintest

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/trust"
)

// Now is the time of a TrustCase's latest pass.
var Now = date(25)

var issuer, otherIssuer = keySigner(7), keySigner(8)

// A TrustCase is a bundle that carries trust lists, with the pins to apply.
type TrustCase struct {
	*Case
	Pins []trust.ListPin
	// Outcome is what each report says of the record A: see Outcomes.
	Outcome string
}

// Decide applies the pins on a machine that is offline and remembers nothing.
func (c TrustCase) Decide(ctx context.Context) (*trust.Chain, [][]byte) {
	decider, evidence := trust.New(trust.Config{Now: Now.UTC}), must(acdp.ParseEvidence(c.Evidence()))
	chain := must(decider.VerifyChain(ctx, c.Roots, evidence, c.Options, nil))
	return chain, must(decider.TrustLists(c.Pins...)).CheckChain(ctx, chain, evidence, c.Options)
}

// Outcomes returns the outcome, reason, list and entry of each report's first record.
func Outcomes(reports [][]byte) string {
	var outcomes []string
	for _, report := range reports {
		node := must(canon.Parse(report)).Get("nodes").Index(0)
		words := []string{node.Get("outcome").Text(), node.Get("reason").Text(), node.Get("list_id").Text(), string(node.Get("entry_index").Raw())}
		outcomes = append(outcomes, strings.Join(strings.Fields(strings.Join(words, " ")), " "))
	}
	return strings.Join(outcomes, "; ")
}

func merged(base object, overrides ...object) object {
	for _, override := range overrides {
		maps.Copy(base, override)
	}
	return base
}

func listing(overrides ...object) object {
	return merged(object{"origin": authority, "registry_did": registry.DID()}, overrides...)
}

func entries(each ...object) object { return object{"entries": append([]object{}, each...)} }

// list adds a version of the series "main", which trusts the registry, and is issued on
// the day of its serial. The overrides are members of its metadata.
func (c *Case) list(name rune, signer *did.Signer, serial int, overrides ...object) *Case {
	return c.record(name, signer, serial, "", object{"type": acdp.TypeTrustList, "title": "Registries", "metadata": merged(object{
		"trust_list_version": "acdp-trust-list/1", "list_id": "main", "serial": serial,
		"issued_at": stamp(serial), "valid_from": stamp(1), "valid_until": stamp(30), "entries": []object{listing()},
	}, overrides...)})
}

func (c *Case) retract(name rune, signer *did.Signer, day int) *Case {
	return c.event(name, signer, acdp.Retraction, day).accept(name, day)
}

func mainPin(signer *did.Signer) trust.ListPin {
	return trust.ListPin{Issuer: signer.DID(), ListID: "main"}
}

func (c *Case) gives(name, outcome string, pins ...trust.ListPin) TrustCase {
	if c.Name = name; pins == nil {
		pins = []trust.ListPin{mainPin(issuer)}
	}
	return TrustCase{c, pins, outcome}
}

const (
	isTrusted  = "trusted main 0"
	noVersion  = "list_invalid no_valid_version"
	isUnlisted = "untrusted_registry no_entry"
)

func lone() *Case { return graph("A:") }

// TrustScenarios returns a case for each scenario of the specification's trust fixtures
// that one bundle can show, named after it.
func TrustScenarios() []TrustCase {
	return slices.Concat(evaluations(), validations(), series(), pastVersions(), unions())
}

func evaluations() []TrustCase {
	under := func(each ...object) *Case { return lone().list('L', issuer, 7, entries(each...)) }
	scoped := func(scope object) object { return listing(object{"scope": scope}) }
	pinned := func(key *did.Signer) object {
		return listing(object{"receipt_key_fingerprints": []string{key.PublicKey().Fingerprint()}})
	}
	alerts := scoped(object{"types": []string{"alert"}})
	return []TrustCase{
		under(pinned(registry)).gives("trust-001 pinned receipt", isTrusted),
		under(pinned(registryNext)).gives("trust-001 unpinned receipt key", "untrusted_registry receipt_key_unpinned main 0"),
		under(listing(object{"required_profiles": []string{acdp.ProfileReceipts}})).with(func(c *Case) { delete(c.entry('A'), "registry_receipt") }).
			gives("trust-001 no receipt", "untrusted_registry receipt_required main 0"),
		under(pinned(registry)).with(func(c *Case) { c.receipt('A')["registry_did"] = "did:web:other.example" }).
			gives("trust-001 another registry's receipt, trust-007-C", "untrusted_registry receipt_required main 0"),
		under(listing()).with(func(c *Case) { c.body('A')["origin_registry"] = "other.example" }).gives("trust-001 two origins", "untrusted_registry origin_mismatch"),
		under(scoped(object{"agent_ids": []string{issuer.DID()}, "agent_id_prefixes": []string{"did:key:z6"}, "types": []string{"analysis"}})).gives("trust-001 in scope", isTrusted),
		under(scoped(object{"agent_id_prefixes": []string{"did:web:"}}), alerts).gives("trust-001 another signer", "out_of_scope scope_agent main 0"),
		under(scoped(object{"did_methods": []string{"did:web"}})).gives("trust-001 another method", "out_of_scope scope_did_method main 0"),
		under(alerts).gives("trust-001 another type", "out_of_scope scope_type main 0"),
		under(alerts, scoped(object{"agent_ids": []string{keyProducer.DID()}})).gives("trust-001 a later entry", "trusted main 1"),
		under(alerts, listing(object{"valid_until": stamp(25)})).gives("trust-001 an entry's end", "expired entry_window main 1"),
		under(listing(object{"valid_from": stamp(26)})).gives("trust-001 before an entry's start", "expired entry_window main 0"),
		under(listing(object{"valid_from": stamp(25)})).gives("trust-001 an entry's start", isTrusted),
		under().gives("trust-001 no entry", isUnlisted),
		lone().list('L', issuer, 7, object{"valid_until": stamp(25)}).gives("trust-001 the list's end", "expired list_window"),
		lone().list('L', issuer, 7, object{"valid_from": stamp(26)}).gives("trust-001 before the list's start", "expired list_window"),
	}
}

func validations() []TrustCase {
	with := func(override object) *Case { return lone().list('L', issuer, 7, override) }
	otherKey := mainPin(issuer)
	otherKey.Fingerprints = []string{otherIssuer.PublicKey().Fingerprint()}
	return []TrustCase{
		with(nil).with(func(c *Case) { c.body('L')["signature"] = signed(issuer, object{})["signature"] }).gives("trust-002-A", noVersion),
		with(entries()).with(func(c *Case) { merged(c.body('L')["metadata"].(object), entries(listing())) }).gives("trust-002-B", noVersion),
		lone().list('L', otherIssuer, 7).gives("trust-002-C", noVersion),
		with(object{"list_id": "staging"}).gives("trust-002-D", noVersion),
		with(nil).gives("trust-002-E", noVersion, otherKey),
		with(entries(listing(object{"note": "x"}))).gives("trust-002-F member", noVersion),
		with(entries(listing(), listing(object{"origin": "a.example:8443", "registry_did": "did:web:a.example%3A8443"}))).gives("trust-002-F port", noVersion),
		with(entries(listing(), listing(object{"registry_did": "did:web:other.example"}))).gives("trust-002-G", noVersion),
		with(object{"valid_from": stamp(31)}).gives("trust-002-H", noVersion),
		with(nil).revoke('R', registry, issuer, 6, 8).gives("trust-002-I", noVersion),
		with(object{"issuers": []string{otherIssuer.DID()}}).list('M', otherIssuer, 8).gives("trust-002-J", noVersion),
		with(nil).revoke('R', registry, issuer, 8, 9).gives("trust-002-K before the theft", isTrusted),
		with(nil).revoke('R', registry, issuer, 8, 9).with(func(c *Case) { delete(c.entry('L'), "registry_receipt") }).gives("trust-002-K unplaceable", noVersion),
		with(nil).gives("trust-002-K unknown, trust-007-B", isTrusted),
		with(nil).clear(issuer).gives("trust-002-K not revoked", isTrusted),
	}
}

func series() []TrustCase {
	floor := mainPin(issuer)
	floor.MinSerial = 7
	two := func() *Case { return lone().list('K', issuer, 6).list('L', issuer, 7) }
	return []TrustCase{
		lone().list('L', issuer, 5).gives("trust-003-B", "list_invalid rollback", floor),
		two().list('M', issuer, 8, entries()).gives("trust-003-C", isUnlisted, floor),
		two().list('M', issuer, 7, entries()).gives("trust-003-D", "list_invalid equivocation"),
		two().list('M', issuer, 7, entries()).list('N', issuer, 8).gives("trust-003-E", isTrusted),
		two().list('M', issuer, 7).gives("trust-003-F", isTrusted),
		two().retract('L', issuer, 8).gives("trust-004-A", "list_invalid retracted"),
		two().retract('L', issuer, 8).list('M', issuer, 7).gives("trust-004-A with a copy", "list_invalid retracted"),
		two().retract('L', issuer, 8).list('M', issuer, 9).gives("trust-004-B", isTrusted),
		two().retract('L', registry, 8).gives("trust-004-C", isTrusted),
		two().retract('K', issuer, 8).gives("trust-004-D", isTrusted),
	}
}

func pastVersions() []TrustCase {
	floor := mainPin(issuer)
	floor.MinSerial = 15
	history := func(override object) *Case {
		return lone().list('K', issuer, 4).list('L', issuer, 6, override).list('M', issuer, 15, entries())
	}
	return []TrustCase{
		history(nil).asOf(10).gives("trust-005-A, trust-007-F", isUnlisted+"; "+isTrusted, floor),
		history(nil).asOf(16).gives("trust-005-B", isUnlisted+"; "+isUnlisted),
		history(nil).asOf(3).gives("trust-005-C", isUnlisted+"; "+noVersion),
		history(nil).retract('L', issuer, 11).asOf(10).gives("trust-005-D", isUnlisted+"; "+isTrusted),
		history(nil).retract('L', issuer, 9).asOf(10).gives("trust-005-E", isUnlisted+"; list_invalid retracted"),
		history(object{"valid_until": stamp(8)}).asOf(10).gives("trust-005-F", isUnlisted+"; expired list_window"),
		lone().observe(1, oldKey).observe(12, newKey).list('L', oldKey, 6).asOf(10).gives("trust-005-G", noVersion+"; "+isTrusted, mainPin(oldKey)),
	}
}

func unions() []TrustCase {
	pins := []trust.ListPin{{Issuer: issuer.DID(), ListID: "partners"}, mainPin(issuer)}
	both := func(main, partners object) *Case {
		return lone().list('L', issuer, 7, main).list('M', issuer, 3, object{"list_id": "partners"}, partners)
	}
	alerts := entries(listing(object{"scope": object{"types": []string{"alert"}}}))
	return []TrustCase{
		both(entries(), nil).gives("trust-006-A", "trusted partners 0", pins...),
		both(nil, alerts).gives("trust-006-B", isTrusted, pins...),
		both(alerts, object{"valid_until": stamp(9)}).gives("trust-006-C", "expired list_window", pins...),
		both(nil, nil).gives("trust-006-D", isTrusted, pins...),
		lone().list('L', issuer, 7).gives("trust-006-E", isTrusted, pins...),
		lone().list('L', issuer, 7, entries()).list('M', otherIssuer, 8).gives("trust-006-F", isUnlisted),
	}
}

// StricterTrust returns the cases in which the Rust reference trusts, and Kedge does not.
func StricterTrust() []TrustCase {
	return []TrustCase{
		lone().list('L', issuer, 3).retract('L', issuer, 4).event('L', issuer, acdp.Republication, 6).accept('L', 6).revoke('R', registry, issuer, 5, 7).
			gives("a thief's republication", "list_invalid retracted"),
		lone().observe(12, newKey, oldKey).list('L', oldKey, 3).retract('L', oldKey, 4).
			gives("a retraction by a key that is retired since", "list_invalid retracted", mainPin(oldKey)),
	}
}

// RandomTrust returns a Random case with lists and pins mixed in, and no Outcome.
func RandomTrust(seed uint64) TrustCase {
	d, c := dice{rand.New(rand.NewPCG(seed, 1))}, Random(seed)
	for _, name := range "JKLMN" {
		signer := pick(d, issuer, issuer, issuer, keyProducer, oldKey, newKey)
		var each []object
		for range d.IntN(4) {
			each = append(each, listing(randomTerms(d), randomTerms(d)))
		}
		c.list(name, signer, 1+d.IntN(9), entries(each...), pick(d, nil, nil, nil, nil, object{"valid_until": stamp(2 * d.day())}, object{"issued_at": stamp(d.day())}))
		if signer == issuer && d.oneIn(3) {
			c.addRandomEvents(d, name, signer)
		}
	}
	pins := []trust.ListPin{mainPin(issuer), mainPin(keyProducer), mainPin(oldKey)}[:1+d.IntN(3)]
	pins[0].MinSerial = pick[int64](d, 0, 0, 6)
	if d.oneIn(4) {
		pins[len(pins)-1].Fingerprints = []string{newKey.PublicKey().Fingerprint()}
	}
	return c.gives(fmt.Sprint("random-", seed), "", pins...)
}

func randomTerms(d dice) object {
	return pick(d, nil, nil,
		object{"origin": "other.example", "registry_did": "did:web:other.example"},
		object{"receipt_key_fingerprints": []string{pick(d, registry, registryNext).PublicKey().Fingerprint()}},
		object{"required_profiles": []string{pick(d, acdp.ProfileReceipts, acdp.ProfileLog)}},
		object{pick(d, "valid_from", "valid_until"): stamp(d.day())},
		object{"scope": pick(d, object{"agent_ids": []string{oldKey.DID()}}, object{"agent_id_prefixes": []string{"did:key:"}},
			object{"did_methods": []string{"did:web"}}, object{"types": []string{pick(d, "alert", "analysis")}})},
	)
}

// Carrying returns a case whose only list is a body that something else has signed.
func Carrying(body []byte, pin trust.ListPin) TrustCase {
	c, list := lone(), must(canon.Parse(body))
	c.contexts()[list.Get("ctx_id").Text()] = object{"body": list}
	return c.gives("carried", isTrusted, pin)
}
