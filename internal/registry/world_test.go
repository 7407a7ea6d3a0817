package registry_test

import (
	"crypto/ed25519"
	"crypto/sha256"
	"fmt"
	"net/url"
	"testing"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/registry"
	"github.com/kedge-acdp/kedge/internal/registry/store"
	"github.com/kedge-acdp/kedge/internal/testing/testregistry"
)

// The world is a registry with a record of every kind, at these places in its log.
const (
	seqOldKey      = iota // its receipt is by a key that the registry has retired
	seqFirst              // superseded
	seqSecond             // supersedes it
	seqPrivate            // with an audience
	seqRestricted         // with an expiry, a period, data, metadata and a parent
	seqRetracted          // by the operator
	seqRepublished        // retracted first
	seqWeb                // by a did:web, which retracted it
	seqP256               // expired
	seqRevocation
	worldSize
)

const webProducer = "did:web:agents.example.com"

var (
	worldTime   = time.Date(2026, 11, 10, 9, 0, 0, 123456789, time.UTC)
	worldAnchor = acdp.FormatHash(sha256.Sum256([]byte("artifact")))

	alice, bob = must(did.NewSigner(fixedKey("alice"))), must(did.NewSigner(fixedKey("bob")))
	webAgent   = must(must(did.NewSigner(fixedKey("web"))).As(webProducer, "one"))
)

func fixedKey(name string) ed25519.PrivateKey {
	seed := sha256.Sum256([]byte(name))
	return ed25519.NewKeyFromSeed(seed[:])
}

func documentsFor(signer *did.Signer) did.Documents {
	return did.Documents{signer.DID(): must(did.NewDocument(signer.DID(), signer.Method()))}
}

func worldOptions(at store.Location) options {
	return options{
		At: at, Key: fixedKey("registry"), Resolver: documentsFor(webAgent), TokenHolders: []string{alice.DID()},
		Now: func() time.Time { return worldTime },
	}
}

// idempotentRequest is the one that the world received under the key "once".
func idempotentRequest() []byte { return signed(alice, public("Sample first version")) }

func buildWorld(t *testing.T, at store.Location) node {
	before := worldOptions(at)
	before.Key = fixedKey("retired")
	n := start(t, before)
	n.Publish(t, alice, public("Sample under the old key"))
	n.Close()
	after := worldOptions(at)
	after.RotateKey = true
	n = start(t, after)

	first := acdp.ID(n.post(idempotentRequest(), "Idempotency-Key", "once").JSON.Get("ctx_id").Text())
	n.Publish(t, alice, successor("Sample second version", first, 2))
	n.Publish(t, alice, acdp.Draft{Title: "Sample secret", Audience: []string{bob.DID()}})
	n.Publish(t, alice, withMembers(acdp.Draft{
		Title: "Sample Größe 東京", Summary: "line\nbreak", Domain: "tests", Type: "example:kind", Tags: []string{"red"},
		Visibility: acdp.Restricted, Audience: []string{bob.DID()}, DerivedFrom: []acdp.ID{first}, Metadata: object{"n": 2.5e-7},
		Anchors:   []acdp.Anchor{{Scheme: "kedge.file", Hash: worldAnchor}},
		ExpiresAt: worldTime.AddDate(1, 0, 0), DataPeriod: acdp.Period{Start: worldTime.Add(-time.Hour), End: worldTime},
	}, object{"data_refs": []any{object{"type": "primary_result", "embedded": object{"encoding": "utf8", "content": "42"}}}}))
	expect(t, n.act(n.Operator, n.Publish(t, bob, public("Sample withdrawn")), acdp.Retraction), 200, "")
	back := n.Publish(t, bob, public("Sample brought back"))
	expect(t, n.act(bob, back, acdp.Retraction), 200, "")
	expect(t, n.act(bob, back, acdp.Republication), 200, "")
	expect(t, n.act(webAgent, n.Publish(t, webAgent, public("Sample from the web")), acdp.Retraction), 200, "")
	n.Publish(t, must(did.NewSigner(must(did.GenerateKey(did.P256)))),
		acdp.Draft{Title: "Sample on another curve", Visibility: acdp.Public, ExpiresAt: worldTime.Add(-time.Hour)})
	n.Publish(t, webAgent, acdp.RevocationDraft(must(did.NewSigner(fixedKey("stolen"))).PublicKey().Fingerprint(), worldTime, webProducer, "lost"))
	if n.size() != worldSize {
		t.Fatalf("the world has %d records", n.size())
	}
	return n
}

// observe lists what each reader can learn of the world, without the log's id.
func (n node) observe() (facts []string) {
	note := func(format string, args ...any) { facts = append(facts, fmt.Sprintf(format, args...)) }
	note("root %s", n.Read(n.t, "", "/log/checkpoint").JSON.Get("root_hash").Text())
	for i, key := range must(n.Store.Keys(n.t.Context())) {
		note("key %d %s %t", i+1, key.PublicKey, key.Current)
	}
	for who, token := range []string{"", n.LogIn(n.t, alice), n.LogIn(n.t, bob)} {
		for _, query := range []string{
			"/contexts/search?status=any", "/contexts/search?q=sample", "/contexts/search?status=expired",
			"/contexts/search?tags=red&domain=tests&q=" + url.QueryEscape("GRÖSSE 東京"), "/anchors/" + worldAnchor,
			"/contexts/search?data_period_start_after=2026-01-01T00:00:00Z",
		} {
			for _, match := range n.Read(n.t, token, query).JSON.Get("matches").Elements() {
				note("reader %d %s: %s %s", who, query, match.Get("title").Text(), match.Get("status").Text())
			}
		}
		for _, entry := range n.Read(n.t, token, fmt.Sprint("/log/entries?start=0&end=", worldSize)).JSON.Get("entries").Elements() {
			if leaf := entry.Get("leaf"); leaf.Exists() {
				envelope := n.Read(n.t, token, testregistry.Path(acdp.ID(leaf.Get("ctx_id").Text()))).JSON
				state := envelope.Get("registry_state")
				documents := fmt.Appendf(nil, "%s%s%s%s", envelope.Get("body").Raw(), envelope.Get("registry_receipt").Raw(),
					state.Get("lifecycle_events").Raw(), state.Get("event_receipts").Raw())
				note("reader %d entry %s: %s, %d versions, %.8x", who, entry.Get("leaf_index").Raw(), statusIn(envelope),
					n.Read(n.t, token, "/lineages/"+leaf.Get("lineage_id").Text()).JSON.Len(), sha256.Sum256(documents))
			}
		}
	}
	return facts
}

func (n node) check(resolver did.Resolver) *registry.Findings {
	n.t.Helper()
	findings, err := registry.Check(n.t.Context(), n.Store, registry.CheckOptions{Resolver: resolver})
	if err != nil {
		n.t.Fatal(err)
	}
	return findings
}

func (n node) expectSound() {
	n.t.Helper()
	if findings := n.check(n.Options.Resolver); findings.ProblemCount > 0 || findings.Records != n.size() {
		n.t.Errorf("the store is not sound: %+v", findings)
	}
}
