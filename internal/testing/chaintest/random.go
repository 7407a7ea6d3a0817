package chaintest

import (
	"fmt"
	"math/rand/v2"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/bundle"
)

// Large returns an honest tree of up to 500 records by two producers, each record
// with a receipt and a proof, to be judged in both passes.
func Large(records int) *Case {
	c := newCase().observe(1, oldKey).clear(oldKey).clear(keyProducer).asOf(audit)
	var names []rune
	for i := range rune(records) {
		var sources []rune
		for source := 5*i + 1; source <= 5*i+5 && int(source) < records; source++ {
			sources = append(sources, 'A'+source)
		}
		c.record('A'+i, []*did.Signer{oldKey, keyProducer}[i%2], 2, string(sources))
		names = append(names, 'A'+i)
	}
	return c.log(string(names), 5).named(fmt.Sprintf("large-%d", records), want{"latest": "ok_with_caveats", "control": ""})
}

// dice makes the choices of one random case.
type dice struct{ *rand.Rand }

func (d dice) oneIn(n int) bool { return d.IntN(n) == 0 }
func (d dice) day() int         { return 1 + d.IntN(12) }

func pick[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

// Random returns a small well-formed case with every kind of evidence, gap and
// forgery mixed in. It has no Want: it is for properties, and for comparing
// implementations.
func Random(seed uint64) *Case {
	const names = "ABCDEFG"
	d, c := dice{rand.New(rand.NewPCG(seed, 0))}, newCase()
	signers := map[rune]*did.Signer{}
	for _, name := range names {
		var sources []rune
		for _, i := range d.Perm(len(names)) {
			if source := rune(names[i]); source > name && d.oneIn(2) || d.oneIn(60) {
				sources = append(sources, source)
			}
		}
		signers[name] = pick(d, keyProducer, oldKey, oldKey, newKey)
		c.record(name, signers[name], d.day()/2, string(sources))
	}
	if !d.oneIn(3) {
		c.log(names, d.day())
	}
	c.addRandomKeyHistory(d)
	for _, name := range names {
		c.addRandomEvents(d, name, signers[name])
		c.damage(d, name)
	}
	c.chooseOptions(d)
	return c.named(fmt.Sprintf("random-%d", seed), nil)
}

func (c *Case) addRandomKeyHistory(d dice) {
	if d.oneIn(6) {
		delete(c.history("did_documents"), registry.DID())
	}
	for i := range rune(2 + d.IntN(8)) {
		switch d.IntN(10) {
		case 0:
			c.observe(d.day(), oldKey)
		case 1, 2:
			c.observe(d.day(), newKey, oldKey)
		case 3:
			c.observe(d.day(), oldKey, newKey)
		case 4:
			c.observe(d.day(), registryNext, pick(d, nil, []*did.Signer{registry}, []*did.Signer{registry})...)
		case 5:
			c.revoke('R'+i, pick(d, registry, oldKey, newKey, newKey), pick(d, keyProducer, oldKey, oldKey), d.day()/2, d.day())
			if d.oneIn(4) {
				delete(c.entry('R'+i), "registry_receipt")
			}
		default:
			outcome := pick(d, bundle.DiscoveryUnknown, bundle.DiscoveryRevoked, bundle.DiscoveryNotRevoked, bundle.DiscoveryNotRevoked, bundle.DiscoveryNotRevoked)
			c.search(pick(d, keyProducer, oldKey), pick(d, authority, "other.example"), outcome, d.day())
		}
	}
}

func (c *Case) addRandomEvents(d dice, name rune, producer *did.Signer) {
	hasReceipts := !d.oneIn(4)
	for i := range pick(d, 0, 0, 1, 2, 3) {
		c.event(name, pick(d, producer, producer, producer, newKey, registry, nil), pick(d, acdp.Retraction, acdp.Retraction, acdp.Republication, "noted"), d.day())
		if hasReceipts {
			c.accept(name, d.day()/2+3*i, pick(d, nil, nil, nil, nil, object{"index": 9}))
		}
	}
}

func (c *Case) damage(d dice, name rune) {
	switch d.IntN(36) {
	case 0:
		c.body(name)["title"] = "Altered"
	case 1:
		c.body(name)["content_hash"] = hash("something else")
	case 2:
		c.body(name)[pick(d, "created_at", "expires_at")] = stamp(28)
	case 3:
		c.body(name)["signature"].(object)["value"] = c.receipt(name)["signature"].(object)["value"]
	case 4:
		c.body(name)["signature"].(object)["key_id"] = pick(d, oldKey.DID()+"#", oldKey.DID()+"#none", newKey.KeyID(), witness.KeyID())
	case 5:
		c.entry(name)["registry_receipt"] = signed(pick(d, oldKey, registryNext), c.receipt(name))
	case 6, 7:
		delete(c.entry(name), "registry_receipt")
	case 8:
		c.body(name)["origin_registry"] = "other.example"
	case 9:
		if proof, ok := c.entry(name)["log_inclusion"].(object); ok {
			proof["leaf_index"] = d.IntN(7)
		}
	case 10:
		delete(c.contexts(), string(ID(name)))
		if d.oneIn(2) {
			c.omit(name, pick(d, acdp.Withheld, acdp.NotRetrievable, acdp.OverLimit))
		}
	}
}

func (c *Case) chooseOptions(d dice) {
	if d.oneIn(3) {
		c.Roots = append(c.Roots, ID(pick(d, 'A', 'B', 'D', 'Z')))
	}
	if !d.oneIn(4) {
		c.asOf(d.day())
	}
	if d.oneIn(3) {
		c.limit(d.IntN(4), 1+d.IntN(7), d.IntN(4))
	}
	c.Options.BelieveEventTimes = d.oneIn(3)
	c.Options.Pinned = pick[any](d, nil, nil,
		object{"vantages": []string{authority}, "witnesses": []string{witness.DID()}},
		object{"registries": []string{registry.DID()}, "snapshots": []object{{"did": oldKey.DID(), "document": document(oldKey, newKey), "instant": stamp(d.day())}}})
}
