package keylesstest

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/anchor"
	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/registry"
	"github.com/kedge-acdp/kedge/internal/testing/storetest"
	"github.com/kedge-acdp/kedge/internal/testing/testregistry"
	"github.com/kedge-acdp/kedge/trust"
)

const otherAttester = "did:web:" + otherAuthority

func TestAGateNamesItsAttesters(t *testing.T) {
	w := newWorld(t, testregistry.Options{})
	digest := anchor.Digest{Scheme: "kedge.file", Hash: w.owner.PublicKey().Fingerprint()}
	about := func(kind string) acdp.Draft {
		return acdp.Draft{Title: "Built", Type: kind, Visibility: acdp.Public, Anchors: []acdp.Anchor{{Scheme: digest.Scheme, Hash: digest.Hash}}}
	}
	id := w.Publish(t, w.keyless(build), about("acme:build"))
	w.expectVerdict("by default", id, trust.No)
	w.expectVerdict("another attester", id, trust.No, otherAttester)
	w.expectVerdict("accepted", id, trust.Yes, Attester)

	gate := func(c *client.Client, text string) trust.Verdict {
		policy := must(trust.ParsePolicy([]byte(`{"names": {"ci": "`+Controller+`"}, `+text+`}`), trust.PolicyHost{}))
		policy.Artifacts = []anchor.Digest{digest}
		return c.Gate(t.Context(), policy).Verdict()
	}
	const built, accepted = `"require": [{"type": "acme:build", "signers": ["ci"]}]`, `, "key_attesters": ["` + Attester + `"]`
	equal(t, "none named", gate(w.client(), built), trust.No)
	equal(t, "named by the caller", gate(w.client(Attester), built), trust.Yes)
	equal(t, "named by the policy", gate(w.client(), built+accepted), trust.Yes)
	equal(t, "the policy outranks the caller", gate(w.client(Attester), built+`, "key_attesters": ["`+otherAttester+`"]`), trust.No)

	w.Publish(t, w.owner, about("acme:approval"))
	w.Publish(t, w.keyless(build), about("acme:stop"))
	const vetoed = `"require": [{"type": "acme:approval", "signers": ["ci"]}], "veto": [{"type": "acme:stop", "signers": ["ci"], "public": true}]`
	equal(t, "a veto that cannot be checked", gate(w.client(), vetoed), trust.Undecided)
	equal(t, "a veto", gate(w.client(), vetoed+accepted), trust.No)
}

func TestWhatIsOutOfReachIsUndecided(t *testing.T) {
	w := newWorld(t, testregistry.Options{})
	id, signer := w.publish(build)
	w.failing.Store(string(attestationOf(signer)))
	w.expectVerdict("the attestation is not served", id, trust.Undecided, Attester)
	w.failing.Store("")
	document := w.document.Swap(nil)
	w.expectVerdict("the controller is down", id, trust.Undecided, Attester)

	// Case 20 of kl-001's vector 4.
	w.Publish(t, w.Operator, acdp.RevocationDraft(signer.PublicKey().Fingerprint(), w.clock.Now().Add(time.Second), Controller, ""))
	equal(t, "pre-compromise", w.client(Attester).Verify(t.Context(), id).Err(), nil)
	w.document.Store(document)
}

// The letters are the scenarios of kl-009.
func TestALeakedWorkload(t *testing.T) {
	w := newWorld(t, testregistry.Options{})
	early, signer := w.publish(build)
	w.clock.Advance(time.Minute)
	late := w.Publish(t, signer, public("By the thief"))
	w.document.Store(must(w.document.Load().Disallow(w.workload(build))))
	w.expect("A", w.ask(w.request(build, nil)), 403, acdp.ReasonIdentityNotAuthorized)
	w.expect("B", w.send(signer, public("More")), 403, acdp.ReasonIdentityNotAuthorized)
	w.expectVerdict("A", late, trust.Yes, Attester)

	w.Publish(t, w.owner, acdp.RevocationDraft(signer.PublicKey().Fingerprint(), w.clock.Now(), "", ""))
	w.expectVerdict("D, before", early, trust.Yes, Attester)
	w.expectVerdict("D, and kl-005 H", late, trust.No, Attester)

	file := w.backup()
	w.memory = client.MemoryIn(t.TempDir())
	w.act(w.Operator, attestationOf(signer), acdp.Retraction)
	w.expectVerdict("E", early, trust.No, Attester)
	w.restore(file)
	w.expectVerdict("the retraction is remembered", early, trust.No, Attester)
	w.memory = nil
	w.expectVerdict("on another machine", early, trust.Yes, Attester)
	w.expectSound(0)
}

func TestAKeylessRevocationOutlivesItsAttestation(t *testing.T) {
	for name, lose := range map[string]func(w *world, revoker *did.Signer, before []byte){
		"restored from before": func(w *world, _ *did.Signer, before []byte) { w.restore(before) },
		"withheld": func(w *world, revoker *did.Signer, _ []byte) {
			w.memory = nil
			must(w.client().Withhold(w.Context(), w.Operator, attestationOf(revoker), "why"))
			w.expectSound(1)
		},
		"the registry's key is dropped": func(w *world, revoker *did.Signer, _ []byte) {
			built := w.Publish(w.T, revoker, public("Built"))
			stolen := w.Operator.PublicKey().Fingerprint()
			w.restart(func(o *testregistry.Options) { o.Key, o.RotateKey = testregistry.NewKey(w.T), true })
			w.memory = nil
			w.expectVerdict("rotated", built, trust.Yes, Attester)
			for range 2 {
				recovery := must(w.DropKey(w.Context(), registry.Theft{Fingerprint: stolen, Since: w.clock.Now().Add(time.Second)}))
				equal(w.T, "listed as void", slices.Contains(recovery.Void, built), true)
			}
			w.expectVerdict("dropped", built, trust.No, Attester)
			w.expect("its key", w.send(revoker, public("More")), 400, acdp.ReasonAttestationMismatch)
			w.expectSound(0)
		},
	} {
		t.Run(name, func(t *testing.T) {
			w, spare := newWorld(t, testregistry.Options{}), must(newSigner().As(Controller, ""))
			w.document.Store(must(w.document.Load().Rotate(w.owner.Method(), spare.Method())))
			hit, other := w.Publish(t, w.owner, public("Hit")), w.Publish(t, spare, public("Other"))
			before, revoker := w.backup(), w.keyless(admin)
			w.revoke(revoker, w.owner)
			w.expectVerdict("its attester is not accepted", hit, trust.Undecided)
			equal(t, "another key", w.client().Verify(t.Context(), other).Err(), nil)
			w.memory = client.MemoryIn(t.TempDir())
			w.expectVerdict("revoked", hit, trust.No, Attester)
			lose(w, revoker, before)
			equal(t, "still revoked", errors.Is(w.client(Attester).Verify(t.Context(), hit).Err(), acdp.ErrRevoked), true)
		})
	}
}

func TestFsckFindsAChangedKeylessSignature(t *testing.T) {
	w := newWorld(t, testregistry.Options{})
	id, signer := w.publish(build)
	body := w.Read(t, "", testregistry.Path(id)).JSON.Get("body")
	w.expectSound(0)
	other := must(public("Other").Sign(signer)).Body().Get("signature")
	changed := bytes.Replace(body.Raw(), body.Get("signature").Raw(), other.Raw(), 1)
	must(storetest.SQL(t, w.Options.At).ExecContext(t.Context(), "UPDATE bodies SET body = $1 WHERE seq = 1", changed))
	equal(t, "problems", must(registry.Check(t.Context(), w.Store, registry.CheckOptions{Resolver: w})).ProblemCount, 1)
}

func TestAWorkloadPublishesWhereItCannotRead(t *testing.T) {
	w := newWorld(t, testregistry.Options{RequireLogin: true, Producers: []string{Controller}})
	c := w.client()
	signer := must(c.Keyless(t.Context(), Controller, w.tokens(service)))
	equal(t, "receipt", must(c.Publish(t.Context(), must(acdp.Draft{Title: "Private"}.Sign(signer)))).Receipt != nil, true)
	w.expect("the list", w.Read(t, "", "/key-attestations?controller="+Controller), 403, string(acdp.NotAuthorized))

	_, err := c.Keyless(t.Context(), Controller, func(context.Context, string) (string, error) { return w.issuer.Token(build, otherAttester, nil), nil })
	equal(t, "another's token is not sent", errors.Is(err, client.ErrBadToken), true)
}

// The letters are the scenarios of kl-006.
func TestATrustListNamesAttestersWhereItsPinSaysSo(t *testing.T) {
	w, keeper := newWorld(t, testregistry.Options{}), newSigner()
	id, _ := w.publish(build)
	derived := public("Deployed")
	derived.DerivedFrom = []acdp.ID{id}
	child := w.Publish(t, w.owner, derived)
	decide := func(attestsKeys bool, entry object, id acdp.ID, policy trust.Policy) *trust.Decision {
		w.clock.Advance(time.Second)
		draft := must(acdp.TrustListDraft(object{"list_id": "main", "entries": []object{entry}}, w.clock.Now(), time.Hour))
		draft.Visibility = acdp.Public
		w.Publish(t, keeper, draft)
		c := w.client()
		policy.AnySigner, policy.TrustLists = true, must(c.Decider().TrustLists(trust.ListPin{Issuer: keeper.DID(), ListID: "main", AttestsKeys: attestsKeys}))
		return c.Decide(t.Context(), policy, id)
	}
	home := object{"origin": Authority}
	equal(t, "C", decide(true, home, id, trust.Policy{}).Err(), nil)
	equal(t, "C, as a source", decide(true, home, child, trust.Policy{Strict: true}).Err(), nil)
	equal(t, "C, beside a named attester", decide(true, home, id, trust.Policy{KeyAttesters: []string{otherAttester}}).Err(), nil)
	equal(t, "C, by its receipt key", decide(true, object{"origin": Authority, "receipt_key_fingerprints": []string{w.Operator.PublicKey().Fingerprint()}}, id, trust.Policy{}).Err(), nil)
	equal(t, "an ordinary pin, and a source", decide(false, home, child, trust.Policy{Strict: true}).Verdict(), trust.No)
	for name, decision := range map[string]*trust.Decision{
		"an ordinary pin": decide(false, home, id, trust.Policy{}),
		"D, untrusted":    decide(true, object{"origin": otherAuthority}, id, trust.Policy{}),
		"D, another key":  decide(true, object{"origin": Authority, "receipt_key_fingerprints": []string{keeper.PublicKey().Fingerprint()}}, id, trust.Policy{}),
		"D, out of scope": decide(true, object{"origin": Authority, "scope": object{"agent_ids": []string{"did:web:else.test"}}}, id, trust.Policy{}),
		"D, expired":      decide(true, object{"origin": Authority, "valid_until": acdp.FormatTime(w.clock.Now())}, id, trust.Policy{}),
	} {
		equal(t, name, decision.Verdict(), trust.No)
		equal(t, name, acdp.ReasonOf(decision.Err()), acdp.ReasonUntrustedAttester)
	}

	c := w.client()
	unread := must(c.Decider().TrustLists(trust.ListPin{Issuer: keeper.DID(), ListID: "unheard-of", AttestsKeys: true}))
	equal(t, "no list", c.Decide(t.Context(), trust.Policy{AnySigner: true, TrustLists: unread}, id).Verdict(), trust.Undecided)
}

func TestAnExportHoldsWhatVouchesForItsKeys(t *testing.T) {
	w := newWorld(t, testregistry.Options{})
	id, signer := w.publish(build)
	verdict := func(exporter *client.Client, keyAttesters ...string) trust.Verdict {
		var file bytes.Buffer
		equal(t, "export", exporter.Export(t.Context(), &file, client.Query{Agent: Controller}, client.ExportOptions{}), nil)
		opened := must(client.OpenExport(&file))
		defer opened.Close()
		return opened.Decider(trust.Config{KeyAttesters: keyAttesters}).Decide(t.Context(), trust.SignedBy(Controller), id).Verdict()
	}
	equal(t, "accepted by both", verdict(w.client(Attester), Attester), trust.Yes)
	equal(t, "only by its maker", verdict(w.client(Attester)), trust.No)
	equal(t, "only by its reader", verdict(w.client(), Attester), trust.Undecided)
	w.act(w.Operator, attestationOf(signer), acdp.Retraction)
	equal(t, "withdrawn", verdict(w.client(Attester), Attester), trust.No)
}
