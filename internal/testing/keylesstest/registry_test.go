package keylesstest

import (
	"bytes"
	"context"
	"crypto/elliptic"
	"encoding/base64"
	"errors"
	"fmt"
	"math/big"
	"net"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/protocol"
	"github.com/kedge-acdp/kedge/internal/registry"
	"github.com/kedge-acdp/kedge/internal/registry/backup"
	"github.com/kedge-acdp/kedge/internal/registry/store"
	"github.com/kedge-acdp/kedge/internal/safehttp"
	"github.com/kedge-acdp/kedge/internal/testing/oidctest"
	"github.com/kedge-acdp/kedge/internal/testing/storetest"
	"github.com/kedge-acdp/kedge/internal/testing/testregistry"
)

// The letters are the scenarios of kl-002.
func TestOnlyASoundTokenGetsAKey(t *testing.T) {
	w, key := newWorld(t, testregistry.Options{}), newSigner()
	in := func(d time.Duration) int64 { return w.clock.Now().Add(d).Unix() }
	changed := func(change func(*acdp.KeyRequest)) testregistry.Response {
		request := w.request(build, nil)
		change(&request)
		return w.ask(request)
	}
	edited := func(members object) testregistry.Response {
		return w.post("/key-attestations", with(must(canon.Parse(must(w.request(build, nil).Sign(key, Authority)))), members).Raw())
	}
	stranger := oidctest.Start(t.Cleanup, w.clock.Now)
	w.expect("B", w.ask(w.request(build, object{"aud": "did:web:other.test"})), 403, acdp.ReasonAudienceMismatch)
	w.expect("C", w.ask(w.request(build, object{"aud": Authority})), 403, acdp.ReasonAudienceMismatch)
	w.expect("D", changed(func(r *acdp.KeyRequest) {
		r.Workload.Issuer, r.Token = stranger.URL, stranger.Token(build, Attester, nil)
	}), 403, acdp.ReasonIssuerNotAccepted)
	equal(t, "D, requests to that issuer", stranger.Change(nil).Requests, 0)
	w.expect("another trust domain", w.ask(w.request("spiffe://dev.test/publisher", nil)), 403, acdp.ReasonIssuerNotAccepted)
	w.expect("E", w.ask(w.request("repo:acme/fork:ref:main", nil)), 403, acdp.ReasonIdentityNotAuthorized)
	w.expect("F", w.ask(w.request(build, object{"cnf": object{"jkt": "other"}})), 403, acdp.ReasonConfirmationMismatch)
	w.expect("I", edited(object{"public_key_jwk": newSigner().PublicKey().JWK()}), 400, acdp.ReasonProofInvalid)
	w.expect("another algorithm", edited(object{"algorithm": "ecdsa-p256"}), 400, string(acdp.UnsupportedAlgorithm))
	for name, claims := range map[string]object{
		"expired": {"exp": in(0)}, "no expiry": {"exp": nil}, "lasts for a week": {"exp": in(7 * 24 * time.Hour)},
		"issued later": {"iat": in(61 * time.Second)}, "valid later": {"nbf": in(61 * time.Second)},
		"another issuer": {"iss": stranger.URL}, "another subject": {"sub": deploy},
	} {
		w.expect("J, "+name, w.ask(w.request(build, claims)), 403, acdp.ReasonTokenInvalid)
	}
	w.expect("another's signature", changed(func(r *acdp.KeyRequest) { r.Token = stranger.Token(build, Attester, object{"iss": w.issuer.URL}) }), 403, acdp.ReasonTokenInvalid)
	w.expect("no signature", changed(func(r *acdp.KeyRequest) { r.Token = "eyJhbGciOiJub25lIn0." + strings.Split(r.Token, ".")[1] + ".AA" }), 403, acdp.ReasonTokenInvalid)
	w.expect("K", edited(object{"controller": key.DID()}), 400, string(acdp.SchemaViolation))
	w.expect("L", changed(func(r *acdp.KeyRequest) { r.Controller = "did:web:down.test" }), 502, string(acdp.KeyResolutionUnreachable))
	w.expect("N", edited(object{"identity": object{"type": "spiffe", "subject": service, "svid_type": "x509-svid", "proof": "a.b.c"}}), 400, string(acdp.SchemaViolation))
	equal(t, "records so far", must(w.Store.Head(t.Context())).TreeSize, 0)

	lifetime := func(response testregistry.Response) time.Duration {
		w.expect("A, G", response, 201, "")
		served := must(acdp.Parse(response.Body))
		terms := must(served.KeyTerms())
		equal(t, "not_before", terms.NotBefore.Equal(w.clock.Now()), true)
		equal(t, "in the log", must(w.client().Get(t.Context(), served.ID())).Inclusion() != nil, true)
		return terms.NotAfter.Sub(terms.NotBefore)
	}
	equal(t, "by default", lifetime(w.ask(w.request(build, object{"aud": []string{"x", Attester}, "iat": in(time.Minute)}))), 10*time.Minute)
	equal(t, "as asked", lifetime(changed(func(r *acdp.KeyRequest) { r.Lifetime = time.Hour })), time.Hour)
	equal(t, "as the token", lifetime(w.ask(w.request(service, object{"exp": in(time.Minute)}))), time.Minute)
	thumbprint := must(acdp.ParseKeyRequest(must(w.request(build, nil).Sign(key, Authority)))).Thumbprint()
	w.expect("bound", w.post("/key-attestations", must(w.request(build, object{"cnf": object{"jkt": thumbprint}}).Sign(key, Authority))), 201, "")

	w.restart(func(o *testregistry.Options) { o.Producers = []string{key.DID()} })
	w.expect("no allowed producer", w.ask(w.request(build, nil)), 403, string(acdp.NotAuthorized))
	w.restart(func(o *testregistry.Options) { o.Issuers = nil })
	w.expect("M", w.ask(w.request(build, nil)), 501, string(acdp.NotImplemented))
	w.expect("M", w.Read(t, "", "/key-attestations?controller="+Controller), 501, string(acdp.NotImplemented))
}

// respelled returns an ES256 token with the other form of its signature, which verifies too.
func respelled(token string) string {
	at := strings.LastIndex(token, ".") + 1
	signature := must(base64.RawURLEncoding.DecodeString(token[at:]))
	new(big.Int).Sub(elliptic.P256().Params().N, new(big.Int).SetBytes(signature[32:])).FillBytes(signature[32:])
	return token[:at] + base64.RawURLEncoding.EncodeToString(signature)
}

func (w *world) backup() []byte {
	var file bytes.Buffer
	must(registry.Backup(w.Context(), w.Store, &file, registry.BackupOptions{}))
	return file.Bytes()
}

func (w *world) restore(file []byte) {
	at := storetest.SQLite(w.T)
	db := storetest.Open(w.T, at)
	must(registry.Restore(w.Context(), db, must(backup.NewReader(bytes.NewReader(file))), registry.RestoreOptions{}))
	must(0, db.Close())
	w.restart(func(o *testregistry.Options) { o.At = at })
}

// kl-002 H.
func TestATokenGetsOneKey(t *testing.T) {
	storetest.OnBoth(t, func(t *testing.T, at store.Location) {
		w := newWorld(t, testregistry.Options{At: at})
		nodes, request := []*testregistry.Registry{w.Registry, testregistry.Start(t, w.Options)}, w.request(build, nil)
		same := must(request.Sign(newSigner(), Authority))
		var granted atomic.Pointer[acdp.Unverified]
		var racers sync.WaitGroup
		for i := range 16 {
			racers.Go(func() {
				response := nodes[i%2].Do(t, "POST", "/key-attestations", [][]byte{same, must(request.Sign(newSigner(), Authority))}[i/8])
				if response.Status != 201 || granted.Swap(must(acdp.Parse(response.Body))) != nil {
					w.expect("in a race", response, 403, acdp.ReasonTokenReplayed)
				}
			})
		}
		racers.Wait()
		equal(t, "records", must(w.Store.Head(t.Context())).TreeSize, 1)
		nodes[1].Close()

		w.restart(func(*testregistry.Options) {})
		w.expect("after a restart", w.ask(request), 403, acdp.ReasonTokenReplayed)
		must(w.client().Withhold(t.Context(), w.Operator, granted.Load().ID(), "why"))
		w.expect("once withheld", w.ask(request), 403, acdp.ReasonTokenReplayed)
		file := w.backup()
		equal(t, "the token is stored", bytes.Contains(file, []byte(strings.Split(request.Token, ".")[1])), false)
		w.restore(file)
		w.expect("after a restore", w.ask(request), 403, acdp.ReasonTokenReplayed)
		request.Token = respelled(request.Token)
		w.expect("spelled otherwise", w.ask(request), 403, acdp.ReasonTokenReplayed)
	})
}

func TestTheIssuersKeys(t *testing.T) {
	w := newWorld(t, testregistry.Options{})
	w.keyless(build)
	w.issuer.Change(func(s *oidctest.State) { s.Key, s.IsDown = oidctest.NewKey(), true })
	request := w.request(build, nil)
	w.expect("a new key in an outage", w.ask(request), 502, acdp.ReasonIssuerUnreachable)
	w.issuer.Change(func(s *oidctest.State) { s.IsDown = false })
	// The library may answer once more from the fetch that has just failed.
	if response := w.ask(request); response.Status != 201 {
		w.expect("after the outage", w.ask(request), 201, "")
	}

	// Keys at another origin than the operator gave pass the guard. Only the issuer can be dialled.
	elsewhere := httptest.NewServer(w.issuer)
	t.Cleanup(elsewhere.Close)
	guarded := safehttp.Config{
		LookupIP: func(context.Context, string) ([]netip.Addr, error) {
			return []netip.Addr{netip.MustParseAddr("127.0.0.1")}, nil
		},
		Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
			if "http://"+address != w.issuer.Base {
				t.Errorf("dialled %s", address)
				return nil, errors.New("not the issuer")
			}
			return new(net.Dialer).DialContext(ctx, network, address)
		},
	}
	for _, keys := range []string{elsewhere.URL, strings.Replace(elsewhere.URL, "http://127.0.0.1", "https://keys.test", 1)} {
		w.issuer.Change(func(s *oidctest.State) { s.KeysURL = keys + "/keys" })
		_, err := w.issuers(guarded).Verify(t.Context(), w.request(build, nil), Attester, w.clock.Now())
		equal(t, fmt.Sprint(keys, " is refused: ", err), errors.Is(err, safehttp.ErrRefused), true)
	}
}

// The letters are the scenarios of kl-003.
func TestPublishingWithAnAttestedKey(t *testing.T) {
	w := newWorld(t, testregistry.Options{})
	signer, draft := w.keyless(build), public("Built")
	id, hash := signer.KeyAttestation()
	resigned := func(by *did.Signer, members object) testregistry.Response {
		body := with(must(draft.Sign(signer)).Body(), members)
		hash := must(acdp.ContentHash(body))
		return w.post("/contexts", with(body, object{"content_hash": hash, "signature": must(protocol.SignHash(by, hash))}).Raw())
	}
	accepted := w.send(signer, draft)
	equal(t, "A", accepted.JSON.Get("registry_receipt").Get("key_fingerprint").Text(), signer.PublicKey().Fingerprint())
	w.expect("C", resigned(signer, object{"key_attestation": canon.Value{}}), 400, acdp.ReasonAttestationMissing)
	w.expect("D", w.send(signer.Attested(Controller, strings.Replace(id, Authority, otherAuthority, 1), hash), draft), 400, acdp.ReasonAttestationForeign)
	w.expect("unknown", w.send(signer.Attested(Controller, id[:len(id)-12]+"000000000000", hash), draft), 400, acdp.ReasonAttestationNotFound)
	w.expect("E", w.send(signer.Attested(Controller, id, signer.PublicKey().Fingerprint()), draft), 400, acdp.ReasonAttestationMismatch)
	w.expect("no attestation", w.send(signer.Attested(Controller, accepted.JSON.Get("ctx_id").Text(), must(draft.Sign(signer)).ContentHash()), draft), 400, acdp.ReasonAttestationMismatch)
	w.expect("F, the DID", w.send(signer.Attested("did:web:other.test", id, hash), draft), 403, acdp.ReasonAttestationMismatch)
	w.expect("F, the key", w.send(newSigner().Attested(Controller, id, hash), draft), 403, acdp.ReasonAttestationMismatch)
	forged := with(must(public("Other").Sign(signer)).Body(), object{"signature": must(draft.Sign(signer)).Body().Get("signature")})
	w.expect("H", w.post("/contexts", forged.Raw()), 400, string(acdp.InvalidSignature))
	w.expect("I", resigned(w.owner, nil), 400, string(acdp.SchemaViolation))
	w.expect("a narrow workload revokes", w.send(signer, acdp.RevocationDraft(w.owner.PublicKey().Fingerprint(), w.clock.Now(), "", "")), 403, string(acdp.KeyNotAuthorized))
	copied := with(w.Read(t, "", testregistry.Path(acdp.ID(id))).JSON.Get("body"), object{
		"ctx_id": canon.Value{}, "lineage_id": canon.Value{}, "origin_registry": canon.Value{}, "created_at": canon.Value{},
	})
	w.expect("a copy of the attestation", w.post("/contexts", copied.Raw()), 403, string(acdp.NotAuthorized))

	w.expect("retract", w.act(w.Operator, acdp.ID(id), acdp.Retraction), 200, "")
	w.expect("G", w.send(signer, draft), 403, acdp.ReasonAttestationWithdrawn)
	w.expect("republish", w.act(w.Operator, acdp.ID(id), acdp.Republication), 200, "")
	w.clock.Advance(10*time.Minute - time.Millisecond)
	w.expect("at the last moment", w.send(signer, draft), 201, "")
	w.clock.Advance(time.Millisecond)
	w.expect("B", w.send(signer, draft), 403, acdp.ReasonOutsideWindow)

	stolen := w.keyless(build)
	w.revoke(w.owner, stolen)
	w.expect("a revoked key", w.send(stolen, draft), 403, string(acdp.KeyNotAuthorized))
	w.expect("attested again", w.post("/key-attestations", must(w.request(build, nil).Sign(stolen, Authority))), 403, string(acdp.KeyNotAuthorized))

	signer = w.keyless(build)
	w.restart(func(o *testregistry.Options) { o.Issuers = nil })
	w.expect("J", w.send(signer, draft), 400, string(acdp.KeyResolutionFailed))
	w.expectSound(0)
}

// The rows are vector 5 of kl-001, and with them kl-004 A to E.
func TestAWorkloadKeepsToItsLineages(t *testing.T) {
	w := newWorld(t, testregistry.Options{})
	signerOf := func(subject string) *did.Signer {
		if subject == "" {
			return w.owner
		}
		return w.keyless(subject)
	}
	for i, c := range []struct {
		first, next string
		status      int
	}{
		{build, build, 201}, {build, deploy, 403}, {service, build, 403}, {build, admin, 201}, {build, "", 201},
		{"", build, 403}, {"", admin, 201}, {admin, build, 403}, {"", "", 201},
	} {
		name := fmt.Sprint("S", i+1)
		first := must(w.client(Attester).Get(t.Context(), w.Publish(t, signerOf(c.first), public(name))))
		w.expect(name, w.send(signerOf(c.next), acdp.Draft{Supersedes: first, Keep: true}), c.status, map[int]string{403: acdp.ReasonKeylessIdentityMismatch}[c.status])
	}
	id, signer := w.publish(admin)
	w.expect("kl-004 F", w.act(signer, id, acdp.Retraction), 400, acdp.ReasonKeylessEvent)
	w.expect("the controller's key", w.act(w.owner, id, acdp.Retraction), 200, "")
	w.expectSound(0)
}

// kl-009 C.
func TestListingAttestations(t *testing.T) {
	w := newWorld(t, testregistry.Options{})
	var ids []acdp.ID
	for _, subject := range []string{build, deploy, build, service} {
		ids = append(ids, attestationOf(w.keyless(subject)))
	}
	w.act(w.Operator, ids[0], acdp.Retraction)
	w.restore(w.backup())
	list := func(query string) string {
		var found []acdp.ID
		for cursor, isFirst := "", true; isFirst || cursor != ""; isFirst = false {
			page := w.Read(t, "", "/key-attestations?cursor="+cursor+"&controller="+query).JSON
			for _, item := range page.Get("items").Elements() {
				found = append(found, acdp.ID(item.Get("ctx_id").Text()))
				equal(t, "whole", acdp.IsHash(item.Get("content_hash").Text()) && item.Get("metadata").Get("controller").Text() == Controller, true)
			}
			cursor = page.Get("next_cursor").Text()
		}
		return fmt.Sprint(found)
	}
	for _, limit := range []string{"1", "3", ""} {
		equal(t, "all", list(Controller+"&limit="+limit), fmt.Sprint([]acdp.ID{ids[3], ids[2], ids[1], ids[0]}))
	}
	equal(t, "one workload", list(Controller+"&issuer="+url.QueryEscape(w.issuer.URL)+"&subject="+build), fmt.Sprint([]acdp.ID{ids[2], ids[0]}))
	equal(t, "another issuer", list(Controller+"&issuer=https://other.test"), "[]")
	equal(t, "another controller", list("did:web:other.test"), "[]")
	w.expect("no controller", w.Read(t, "", "/key-attestations"), 400, string(acdp.SchemaViolation))
}
