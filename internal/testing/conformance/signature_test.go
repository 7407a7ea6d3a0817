package conformance

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"encoding/base64"
	"encoding/hex"
	"net/http"

	"github.com/mr-tron/base58"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/did"
)

var signatureFixtures = family{
	"fp-001": {run: fingerprints},

	"sig-001": {run: goldenSignatures},
	"sig-002": {run: goldenSignatures, note: "Kedge's P-256 signatures are randomised, so they are verified and not compared."},
	"sig-003": {run: goldenSignatures},
	"sig-004": {run: smallOrderKeys},
}

func (f fixture) bytes(paths ...string) []byte { return must(hex.DecodeString(f.text(paths...))) }

// keyDID writes a raw public key as a did:key.
func keyDID(algorithm string, key []byte) string {
	prefix := map[string][]byte{"ed25519": {0xed, 0x01}, "ecdsa-p256": {0x80, 0x24}}[algorithm]
	return "did:key:z" + base58.Encode(append(prefix, key...))
}

func fingerprints(f fixture) {
	f.each("vectors", func(f fixture) {
		key := must(did.ParseKey(keyDID(f.text("algorithm"), f.bytes("input.public_key_hex"))))
		f.equal("fingerprint", key.Fingerprint(), f.text("expected.key_fingerprint"))
		if f.find("uncompressed_point").Exists() {
			point := append(append([]byte{4}, f.bytes("uncompressed_point.x_hex")...), f.bytes("uncompressed_point.y_hex")...)
			key = must(did.NewPublicKey(must(ecdsa.ParseUncompressedPublicKey(elliptic.P256(), point))))
			f.equal("fingerprint of the uncompressed point", key.Fingerprint(), f.text("expected.key_fingerprint"))
		}
	})
}

// testSigner returns the fixture's own key pair under a key id.
func (f fixture) testSigner(keyID string) *did.Signer {
	pair := f.root()
	pair.json = pair.at("test_keypair", "registry_test_keypair")
	var key crypto.Signer
	if pair.find("private_scalar_hex").Exists() {
		key = must(ecdsa.ParseRawPrivateKey(elliptic.P256(), pair.bytes("private_scalar_hex")))
	} else {
		key = ed25519.NewKeyFromSeed(pair.bytes("private_seed_hex"))
	}
	signer := must(did.NewSigner(key))
	if did.IsKey(keyID) {
		return signer
	}
	return must(signer.As(didOf(keyID), keyID))
}

// wantSigned checks the canonical form, hash and signature that the expected
// members with the given names pin for an unsigned document.
func (f fixture) wantSigned(signer *did.Signer, unsigned canon.Value, form, hash, signature string) {
	f.Helper()
	canonical := must(canon.Canonicalize(unsigned.Raw(), canon.RFC8785))
	f.equal(form, string(canonical), f.text("expected."+form))
	f.equal(hash, hashOf(canonical), f.text("expected."+hash))
	value := must(signer.Sign([]byte(hashOf(canonical))))
	f.equal("own signature verifies", signer.PublicKey().Verify([]byte(hashOf(canonical)), value), true)
	if signer.PublicKey().Algorithm() == did.Ed25519 {
		f.equal(signature, base64.StdEncoding.EncodeToString(value), f.text("expected."+signature))
	}
}

func goldenSignatures(f fixture) {
	f.each("vectors", func(f fixture) {
		sent := f.at("expected.publish_request_body")
		signer := f.testSigner(textAt(sent, "signature.key_id"))
		f.equal("key id", signer.KeyID(), textAt(sent, "signature.key_id"))
		f.wantSigned(signer, f.at("producer_content"), "canonical_form", "content_hash", "signature_value_base64")

		genuine, imitated := withRegistry(f), imitating(f)
		if did.IsWeb(signer.DID()) {
			genuine.hostKeys(signer.Method())
			imitated.hostKeys(signer.Method())
		}
		if f.find("expected.expected_outcome").Text() == "failure" {
			answer := genuine.post(sent)
			f.wantStatus(answer, http.StatusBadRequest)
			f.equal("code", answer.Code(), f.expectedCode())
			f.wantCode(imitated.verifyServed(stored(sent, newID(home))).Err(), f.expectedCode())
			return
		}
		f.check(genuine.verify(genuine.publish(sent)).Err())
		f.check(imitated.verifyServed(f.goldenEnvelope(f.root().text("id"))).Err())
	})
}

// smallOrderKeys offers the forgery under each of the fixture's points.
func smallOrderKeys(f fixture) {
	f.each("vectors", func(f fixture) {
		forgery, message := f.bytes("signature_value_hex"), []byte(f.text("signature_input"))
		f.equal("a lax verifier accepts it", ed25519.Verify(f.bytes("public_key_hex"), message, forgery), f.at("expected.loose_equation_holds").Bool())
		w, imitated := withRegistry(f), imitating(f)
		for _, point := range append(textsOf(f.root().at("small_order_points"), "encoding_hex"), f.text("public_key_hex")) {
			agent := keyDID("ed25519", must(hex.DecodeString(point)))
			forged := with(request(agent+"#"+agent[len("did:key:"):], nil), object{"signature.value": base64.StdEncoding.EncodeToString(forgery)})
			f.equal("the registry's code for "+point, w.post(forged).Code(), f.expectedCode())
			f.wantCode(imitated.verifyServed(stored(forged, newID(home))).Check(acdp.StageSignature).Err, f.expectedCode())
		}
	})
}
