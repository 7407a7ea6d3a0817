package conformance

import (
	"maps"
	"strings"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/internal/testing/testregistry"
)

var canonFixtures = family{
	"can-001": {run: hashVectors},
	"can-002": {run: hashVectors},
	"can-003": {run: hashVectors},
	"can-004": {run: hashVectors},
	"can-005": {run: hashVectors},
	"can-006": {run: draftsCutTimes},
	"can-007": {run: registryCutsTimes},
	"can-008": {run: consumerHashesAsReceived},
	"can-009": {run: consumerHashesAsReceived},
	"can-010": {run: consumerHashesAsReceived},
	"can-011": {run: hashVectors},
	"can-012": {run: draftsCutTimes},
	"can-013": {run: registryHashesAsReceived},
	"lin-001": {run: hashVectors},
}

func hashVectors(f fixture) {
	f.each("vectors", func(f fixture) {
		form := string(must(canon.Canonicalize(f.at("input").Raw(), canon.RFC8785)))
		hash := must(acdp.ContentHash(f.at("stored_body", "input")))
		for name, want := range f.at("expected").Members() {
			switch name {
			case "canonical_form":
				f.equal(name, form, want.Text())
			case "sha256_hex":
				f.equal(name, strings.TrimPrefix(hash, "sha256:"), want.Text())
			case "content_hash_field_value":
				f.equal(name, hash, want.Text())
			case "content_hash_includes":
				f.contains(name, form, want.Text())
			case "lineage_id":
				f.equal(name, string(must(acdp.ParseID(f.text("input.ctx_id"))).Lineage()), want.Text())
			default:
				f.Errorf("the test does not know expected.%s", name)
			}
		}
	})
}

// ownContent returns a vector's input for a producer who can sign.
func (f fixture) ownContent() object { return with(f.at("input"), object{"agent_id": producer}) }

// draftsCutTimes signs the vectors with a time, and wants the conformant one's.
func draftsCutTimes(f fixture) {
	hashVectors(f)
	signedTimes, conformant := map[string]bool{}, map[string]bool{}
	f.each("vectors", func(f fixture) {
		signed := must(acdp.Draft{Base: parse(encode(f.ownContent()))}.Sign(signerOf(key1))).Body()
		f.equal("declares a version", signed.Get("acdp_version").Exists(), true)
		if expires := signed.Get("expires_at"); expires.Exists() {
			signedTimes[expires.Text()] = true
		}
		if f.find("producer_compliance").Text() == "conformant" {
			conformant[f.text("input.expires_at")] = true
		}
	})
	if len(conformant) == 0 || !maps.Equal(signedTimes, conformant) {
		f.Errorf("signed the times %v, want %v", signedTimes, conformant)
	}
}

func registryCutsTimes(f fixture) {
	f.each("vectors", func(f fixture) {
		w, example := withRegistry(f), f.text("example_created_at")
		now := must(time.Parse(time.RFC3339, f.text("registry_clock_at_acceptance", "example_created_at")))
		w.clock.Advance(now.Sub(today))
		answer := w.post(request(key1, nil)).JSON
		created := answer.Get("created_at").Text()
		f.equal("created_at", created, now.Truncate(time.Millisecond).Format("2006-01-02T15:04:05.000Z"))
		f.equal("in the body", textAt(w.get(testregistry.Path(acdp.ID(answer.Get("ctx_id").Text()))).JSON, "body.created_at"), created)
		f.equal("is the example", must(time.Parse(time.RFC3339, created)).Equal(must(time.Parse(time.RFC3339, example))),
			f.text("expected.registry_compliance") == "conformant")
	})
}

func consumerHashesAsReceived(f fixture) {
	hashVectors(f)
	f.each("vectors", func(f fixture) {
		envelope := stored(signed(f.ownContent(), key1), newID(home))
		record, err := imitating(f).verifyServed(envelope).Record()
		f.check(err)
		f.sameJSON("the body", record.Body(), envelope["body"])
	})
}

func registryHashesAsReceived(f fixture) {
	consumerHashesAsReceived(f)
	f.each("vectors", func(f fixture) {
		w := withRegistry(f)
		f.check(w.verify(w.publish(signed(f.ownContent(), key1))).Err())
	})
}
