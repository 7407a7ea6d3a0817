package did_test

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"encoding/hex"
	"strings"
	"testing"

	"github.com/mr-tron/base58"

	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/testing/vectors"
)

func fixture(t *testing.T, name string) canon.Value {
	return must(canon.Parse(vectors.Read(t, "acdp", "schemas", "conformance", name+".json")))
}

func unhex(value canon.Value) []byte { return must(hex.DecodeString(value.Text())) }

func TestGoldenSignatures(t *testing.T) {
	for _, name := range []string{"sig-001-ed25519-golden", "sig-002-ecdsa-p256-golden", "sig-003-did-key-golden"} {
		golden := fixture(t, name)
		pair, expected := golden.Get("test_keypair"), golden.Get("vectors").Index(0).Get("expected")
		var private crypto.Signer
		if seed := pair.Get("private_seed_hex"); seed.Exists() {
			private = ed25519.NewKeyFromSeed(unhex(seed))
		} else {
			private = must(ecdsa.ParseRawPrivateKey(elliptic.P256(), unhex(pair.Get("private_scalar_hex"))))
		}
		signer, message := must(did.NewSigner(private)), []byte(expected.Get("signature_input").Text())
		signature := must(signer.Sign(message))
		if hex.EncodeToString(signature) != expected.Get("signature_value_hex").Text() || !signer.PublicKey().Verify(message, signature) {
			t.Errorf("%s: signature %x", name, signature)
		}
		if want := pair.Get("did_key"); want.Exists() && signer.DID() != want.Text() {
			t.Errorf("%s: DID %s", name, signer.DID())
		}
	}
}

func TestGoldenForgery(t *testing.T) {
	forgery := fixture(t, "sig-004-ed25519-strict-negative").Get("vectors").Index(0)
	key := ed25519.PublicKey(unhex(forgery.Get("public_key_hex")))
	message, signature := []byte(forgery.Get("signature_input").Text()), unhex(forgery.Get("signature_value_hex"))
	if must(did.NewPublicKey(key)).Verify(message, signature) {
		t.Error("accepted")
	}
}

func TestGoldenFingerprints(t *testing.T) {
	codecs := map[string]string{"ed25519": "\xed\x01", "ecdsa-p256": "\x80\x24"}
	all := fixture(t, "fp-001-key-fingerprint-vectors").Get("vectors")
	for i := range 3 {
		vector := all.Index(i)
		raw := append([]byte(codecs[vector.Get("algorithm").Text()]), unhex(vector.Get("input").Get("public_key_hex"))...)
		if got := must(did.ParseKey("did:key:z" + base58.Encode(raw))).Fingerprint(); got != vector.Get("expected").Get("key_fingerprint").Text() {
			t.Errorf("vector %d: %s", i, got)
		}
	}
}

func TestGoldenBadKeyIDs(t *testing.T) {
	keyIDs := []string{
		fixture(t, "dk-001-wrong-multicodec-prefix").Get("input").Get("signature_key_id").Text(),
		fixture(t, "dk-004-fragment-mismatch").Get("input").Get("signature_key_id").Text(),
	}
	for _, malformed := range fixture(t, "dk-002-malformed-multibase").Get("input").Get("cases").Elements() {
		id := malformed.Get("agent_id").Text()
		keyIDs = append(keyIDs, id+"#"+strings.TrimPrefix(id, "did:key:"))
	}
	for _, keyID := range keyIDs {
		if _, err := did.KeyMethod(keyID); err == nil || !did.IsKey(keyID) {
			t.Errorf("%q: %v", keyID, err)
		}
	}
}

func TestGoldenRotatedDocument(t *testing.T) {
	text := fixture(t, "rot-001-historical-key-receipt").Get("input").Get("producer_did_document").Raw()
	if methods := must(did.ParseDocument(text)).Methods(); len(methods) != 2 || methods[0].Current || !methods[1].Current {
		t.Errorf("want a retired and a current key, got %v", methods)
	}
}
