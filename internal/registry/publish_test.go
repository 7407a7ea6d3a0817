package registry_test

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/testing/testregistry"
)

func TestPublishedRecordVerifiesAtEveryStage(t *testing.T) {
	onBoth(t, options{}, func(t *testing.T, n node) {
		for _, algorithm := range []did.Algorithm{did.Ed25519, did.P256} {
			signer := must(did.NewSigner(must(did.GenerateKey(algorithm))))
			id := n.Publish(t, signer, public("Nul \x00, R&D <q3> \u2028 🌍"))
			record, err := n.client().Get(t.Context(), id)
			if err != nil {
				t.Fatal(err)
			}
			if record.Receipt() == nil || record.Inclusion() == nil || record.Status() != acdp.Active {
				t.Errorf("%s: %s", algorithm, record.JSON())
			}
		}
	})
}

func TestRefusedPublishStoresNothing(t *testing.T) {
	n, signer := start(t, options{}), testregistry.NewSigner(t)
	good := signed(signer, public("good"))
	for name, test := range map[string]struct {
		request []byte
		status  int
		code    acdp.Code
	}{
		"not JSON":         {[]byte("{"), 400, acdp.SchemaViolation},
		"byte-order mark":  {append([]byte("\ufeff"), good...), 400, acdp.SchemaViolation},
		"deep":             {bytes.Repeat([]byte("["), 20_000), 400, acdp.SchemaViolation},
		"own ctx_id":       {altered(good, object{"ctx_id": string(missingID)}), 400, acdp.SchemaViolation},
		"changed title":    {altered(good, object{"title": "bad"}), 400, acdp.HashMismatch},
		"forged":           {forged(signer, good), 400, acdp.InvalidSignature},
		"unknown did:web":  {signed(must(signer.As("did:web:agent.example", "")), public("x")), 502, acdp.KeyResolutionUnreachable},
		"not the registry": {signed(must(signer.As(n.DID(), "")), public("x")), 400, acdp.KeyResolutionFailed},
		"endless type":     {signed(signer, acdp.Draft{Title: "x", Type: "a:" + strings.Repeat("b", 255)}), 400, acdp.SchemaViolation},
	} {
		t.Run(name, func(t *testing.T) { expect(t, n.post(test.request, "Idempotency-Key", "k"), test.status, test.code) })
	}
	if n.size() != 0 {
		t.Errorf("%d records were stored", n.size())
	}
	expect(t, n.post(good, "Idempotency-Key", "k"), 201, "")
}

// countingResolver counts the look-ups of its documents.
type countingResolver struct {
	did.Documents
	calls atomic.Int32
}

func (r *countingResolver) Resolve(ctx context.Context, id string) (*did.Document, error) {
	r.calls.Add(1)
	return r.Documents.Resolve(ctx, id)
}

func webSigner(t *testing.T) (*did.Signer, *countingResolver) {
	signer := must(testregistry.NewSigner(t).As("did:web:agent.example", ""))
	return signer, &countingResolver{Documents: did.Documents{signer.DID(): must(did.NewDocument(signer.DID(), signer.Method()))}}
}

func TestOnlyAllowedProducersPublish(t *testing.T) {
	allowed := testregistry.NewSigner(t)
	stranger, resolver := webSigner(t)
	n := start(t, options{Producers: []string{allowed.DID()}, Resolver: resolver})
	expect(t, n.post(signed(allowed, public("x"))), 201, "")
	expect(t, n.post(signed(n.Operator, public("x"))), 201, "")
	expect(t, n.post(signed(stranger, public("x"))), 403, acdp.NotAuthorized)
	if resolver.calls.Load() != 0 {
		t.Error("a stranger made the registry look up a DID")
	}
}

func TestIdempotencyKey(t *testing.T) {
	clock := testregistry.NewClock(time.Now())
	signer, resolver := webSigner(t)
	onBoth(t, options{Now: clock.Now, Resolver: resolver}, func(t *testing.T, n node) {
		request := signed(signer, acdp.Draft{Title: "private"})
		first := n.post(request, "Idempotency-Key", "key")
		expect(t, first, 201, "")

		clock.Advance(7*24*time.Hour - time.Second)
		resolver.calls.Store(0)
		again := n.post(request, "Idempotency-Key", "key")
		if again.Status != 200 || !bytes.Equal(again.Body, first.Body) || resolver.calls.Load() != 0 {
			t.Errorf("the retry got %d %s after %d look-ups", again.Status, again.Body, resolver.calls.Load())
		}
		other := signed(signer, public("other content"))
		expect(t, n.post(other, "Idempotency-Key", "key"), 409, acdp.DuplicatePublish)

		// Guessing the content and the key does not show that the record exists.
		expect(t, n.post(forged(signer, request), "Idempotency-Key", "key"), 400, acdp.InvalidSignature)
		expect(t, n.post(forged(signer, other), "Idempotency-Key", "key"), 400, acdp.InvalidSignature)

		expect(t, n.post(signed(testregistry.NewSigner(t), public("x")), "Idempotency-Key", "key"), 201, "")
		for range 2 {
			expect(t, n.post(request), 201, "")
			expect(t, n.post(request, "Idempotency-Key", strings.Repeat("k", 257)), 201, "")
		}
		clock.Advance(2 * time.Second)
		expect(t, n.post(other, "Idempotency-Key", "key"), 201, "")
		expect(t, n.post(other, "Idempotency-Key", "key"), 200, "")
	})
}

func TestRetryWithANewSignatureIsAReplay(t *testing.T) {
	n, signer := start(t, options{}), must(did.NewSigner(must(did.GenerateKey(did.P256))))
	draft := successor("second", n.Publish(t, signer, public("first")), 2)
	expect(t, n.post(signed(signer, draft), "Idempotency-Key", "key"), 201, "")
	expect(t, n.post(signed(signer, draft), "Idempotency-Key", "key"), 200, "")
}

func TestSupersessionRules(t *testing.T) {
	n, signer, other := start(t, options{}), testregistry.NewSigner(t), testregistry.NewSigner(t)
	first := n.Publish(t, signer, public("first"))
	hidden := n.Publish(t, other, acdp.Draft{Title: "private"})
	wrongLineage := altered(signed(signer, successor("x", first, 2)), object{"lineage_id": string(hidden.Lineage())})
	refused := func(request []byte, status int, reason string) {
		t.Helper()
		got := n.post(request)
		if expect(t, got, status, acdp.SupersededTarget); must(acdp.ParseError(got.Body)).Reason != reason {
			t.Errorf("got %s, want the reason %s", got.Body, reason)
		}
	}
	refused(signed(signer, successor("x", missingID, 2)), 400, acdp.ReasonNotFound)
	refused(signed(signer, successor("x", hidden, 2)), 400, acdp.ReasonNotFound)
	refused(signed(signer, successor("x", acdp.ID(strings.Replace(string(first), "localhost", "far.example", 1)), 2)), 400, acdp.ReasonCrossRegistry)
	refused(signed(signer, successor("x", first, 3)), 409, acdp.ReasonVersionMismatch)
	refused(wrongLineage, 400, acdp.ReasonLineageMismatch)
	expect(t, n.post(signed(other, successor("x", first, 2))), 403, acdp.NotAuthorized)

	second := n.post(altered(signed(signer, successor("second", first, 2)), object{"lineage_id": string(first.Lineage())}))
	if second.JSON.Get("lineage_id").Text() != string(first.Lineage()) {
		t.Errorf("the successor got %s", second.Body)
	}
	refused(signed(signer, successor("x", first, 2)), 409, acdp.ReasonAlreadySuperseded)
}

func TestRacesAcrossNodesHaveOneWinner(t *testing.T) {
	onBoth(t, options{}, func(t *testing.T, n node) {
		const racers = 30
		nodes, signer := []node{n, start(t, n.Options), start(t, n.Options)}, testregistry.NewSigner(t)
		first := n.Publish(t, signer, public("first"))
		_, statuses := race(racers, func(i int) response {
			return nodes[i%3].post(signed(signer, successor(fmt.Sprint(i), first, 2)))
		})
		if statuses[201] != 1 || statuses[409] != racers-1 {
			t.Errorf("supersession: %v", statuses)
		}

		request := signed(signer, public("once"))
		responses, statuses := race(racers, func(i int) response { return nodes[i%3].post(request, "Idempotency-Key", "key") })
		for _, r := range responses {
			if !bytes.Equal(r.Body, responses[0].Body) {
				t.Fatalf("two answers: %s and %s", r.Body, responses[0].Body)
			}
		}
		if statuses[201] != 1 || statuses[200] != racers-1 {
			t.Errorf("idempotency: %v", statuses)
		}

		_, statuses = race(racers, func(i int) response { return nodes[i%3].act(signer, first, acdp.Retraction) })
		if statuses[200] != 1 || statuses[409] != racers-1 || n.size() != 3 {
			t.Errorf("retraction: %v, with %d records", statuses, n.size())
		}
	})
}

func TestRevocationRules(t *testing.T) {
	producer, resolver := webSigner(t)
	n, stolen := start(t, options{Resolver: resolver}), testregistry.NewSigner(t)
	revocation := func(key *did.Signer, controller string) acdp.Draft {
		return acdp.RevocationDraft(key.PublicKey().Fingerprint(), time.Now().Add(-time.Hour), controller, "")
	}
	expect(t, n.post(signed(producer, revocation(producer, ""))), 403, acdp.KeyNotAuthorized)
	expect(t, n.post(signed(producer, revocation(stolen, stolen.DID()))), 400, acdp.SchemaViolation)
	expect(t, n.post(signed(n.Operator, revocation(stolen, ""))), 400, acdp.SchemaViolation)

	own := n.Publish(t, producer, revocation(stolen, ""))
	got := n.post(signed(producer, successor("never mind", own, 2)))
	if must(acdp.ParseError(got.Body)).Reason != acdp.ReasonRevocationTypeMismatch {
		t.Errorf("an ordinary successor got %s", got.Body)
	}
	n.Publish(t, producer, withMembers(revocation(stolen, ""), object{"supersedes": string(own), "version": 2}))

	record := n.Publish(t, stolen, public("signed by a thief"))
	if _, err := n.client().Get(t.Context(), record); err != nil {
		t.Fatalf("another producer's revocation had an effect: %v", err)
	}
	n.Publish(t, n.Operator, revocation(stolen, stolen.DID()))
	if err := n.client().Verify(t.Context(), record).Check(acdp.StageRevocation).Err; acdp.OutcomeOf(err) != acdp.Failed {
		t.Errorf("after the registry's revocation: %v", err)
	}
}

func TestEnvelopeIsCanonical(t *testing.T) {
	n, signer := start(t, options{}), testregistry.NewSigner(t)
	id := n.Publish(t, signer, public("x"))
	n.act(signer, id, acdp.Retraction)
	n.act(signer, id, acdp.Republication)
	text := n.Read(t, "", "/lineages/"+string(id.Lineage())+"/current").Body
	if !bytes.Equal(text, must(canon.Canonicalize(text, canon.RFC8785))) || !bytes.Contains(text, []byte("lineage_head_receipt")) {
		t.Errorf("got %s", text)
	}
}
