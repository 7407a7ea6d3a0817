package did_test

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"io"
	"math/big"
	"slices"
	"strings"
	"testing"

	"github.com/mr-tron/base58"

	"github.com/kedge-acdp/kedge/did"
)

var algorithms = []did.Algorithm{did.Ed25519, did.P256}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestSignatureBindsMessageKeyAndEveryByte(t *testing.T) {
	for _, algorithm := range algorithms {
		signer, message := newSigner(algorithm), []byte("sha256:00")
		signature := must(signer.Sign(message))
		key := must(did.KeyMethod(signer.KeyID())).Key
		if key != signer.PublicKey() || key.Algorithm() != algorithm || !key.Verify(message, signature) {
			t.Fatalf("%s: the key in the key id does not verify the signature", algorithm)
		}
		if key.Verify([]byte("sha256:01"), signature) || newSigner(algorithm).PublicKey().Verify(message, signature) ||
			(did.PublicKey{}).Verify(message, signature) {
			t.Errorf("%s: accepted another message or key", algorithm)
		}
		for i := range signature {
			changed := slices.Clone(signature)
			changed[i] ^= 1 << (i % 8)
			if key.Verify(message, changed) || key.Verify(message, signature[:i]) {
				t.Errorf("%s: accepted a signature changed or cut at byte %d", algorithm, i)
			}
		}
	}
}

func TestSmallOrderKeysForgeNothing(t *testing.T) {
	forgery := append([]byte{1}, make([]byte, 63)...)
	for _, id := range []string{
		"did:key:z6MkeXATEjyXENzBXBxgC5EHk2JE5aqd7qMGGtDpLUH1e2Sj",
		"did:key:z6MkvYDV6cfbwNp6jpaZGAcYpZgdfuK59wb3FKdA8t7sBVka",
	} {
		if must(did.ParseKey(id)).Verify([]byte("anything"), forgery) {
			t.Errorf("%s accepts a signature that fits every message", id)
		}
	}
}

func TestP256EmitsLowSAndAcceptsBothButNotDER(t *testing.T) {
	private := must(did.GenerateKey(did.P256))
	signer, order := must(did.NewSigner(private)), elliptic.P256().Params().N
	for i := range 300 { // enough for an r or s with a leading zero byte
		message := fmt.Append(nil, i)
		signature := must(signer.Sign(message))
		s := new(big.Int).SetBytes(signature[32:])
		high := new(big.Int).Sub(order, s)
		if s.Cmp(high) > 0 || !signer.PublicKey().Verify(message, signature) {
			t.Fatalf("signature %x has a high s or does not verify", signature)
		}
		high.FillBytes(signature[32:])
		digest := sha256.Sum256(message)
		der := must(private.Sign(rand.Reader, digest[:], crypto.SHA256))
		if !signer.PublicKey().Verify(message, signature) || signer.PublicKey().Verify(message, der) {
			t.Fatal("want the high s accepted and DER refused")
		}
	}
}

// A remoteKey stands for a KMS that announces one key and signs with another, or the same.
type remoteKey struct{ announced, used crypto.Signer }

func (k remoteKey) Public() crypto.PublicKey { return k.announced.Public() }

func (k remoteKey) Sign(random io.Reader, digest []byte, opts crypto.SignerOpts) ([]byte, error) {
	return k.used.Sign(random, digest, opts)
}

func TestRemoteKeysSignAndAreChecked(t *testing.T) {
	for _, algorithm := range algorithms {
		key := must(did.GenerateKey(algorithm))
		signer := must(did.NewSigner(remoteKey{key, key}))
		if !signer.PublicKey().Verify([]byte("m"), must(signer.Sign([]byte("m")))) {
			t.Errorf("%s: the signature does not verify", algorithm)
		}
		for _, other := range algorithms {
			if _, err := must(did.NewSigner(remoteKey{key, must(did.GenerateKey(other))})).Sign([]byte("m")); err == nil {
				t.Errorf("%s: handed out a signature of another %s key", algorithm, other)
			}
		}
	}
}

func TestOtherCurvesAreRefused(t *testing.T) {
	if _, err := did.NewSigner(must(ecdsa.GenerateKey(elliptic.P384(), rand.Reader))); err == nil {
		t.Error("accepted a P-384 key")
	}
}

func TestPrintingASignerShowsOnlyItsKeyID(t *testing.T) {
	signer := newSigner(did.Ed25519)
	for _, verb := range []string{"%v", "%+v", "%#v"} {
		if got := fmt.Sprintf(verb, signer); got != signer.KeyID() {
			t.Errorf("%s prints %s", verb, got)
		}
	}
}

func TestKeyMethodRefusals(t *testing.T) {
	own, other := newSigner(did.Ed25519), newSigner(did.Ed25519)
	keyID := func(multibase string) string { return "did:key:" + multibase + "#" + multibase }
	encoded := func(codec string, key []byte) string {
		return keyID("z" + base58.Encode(append([]byte(codec), key...)))
	}
	raw := own.PublicKey().Bytes()
	for name, id := range map[string]string{
		"no fragment":      own.DID(),
		"another fragment": own.DID() + "#" + strings.TrimPrefix(other.DID(), "did:key:"),
		"another method":   "did:web:example.com#key-1",
		"empty":            keyID(""),
		"hex":              keyID("fed01"),
		"not base58":       keyID("z0OIl"),
		"not ASCII":        keyID("z6Mké"),
		"very long":        keyID("z" + strings.Repeat("2", 1<<20)),
		"leading zero":     encoded("\x00\xed\x01", raw),
		"secp256k1":        encoded("\xe7\x01", raw),
		"short key":        encoded("\xed\x01", raw[:31]),
		"long key":         encoded("\xed\x01\x00", raw),
		"off P-256":        encoded("\x80\x24\x02", slices.Repeat([]byte{0xff}, 32)),
	} {
		if _, err := did.KeyMethod(id); err == nil {
			t.Errorf("%s: accepted", name)
		}
	}
}

// A key has one spelling, so comparing DIDs as text compares keys.
func FuzzParseKey(f *testing.F) {
	for _, algorithm := range algorithms {
		f.Add(newSigner(algorithm).DID())
	}
	f.Fuzz(func(t *testing.T, id string) {
		if key, err := did.ParseKey(id); err == nil && key.DID() != id {
			t.Errorf("%s is a second spelling of %s", id, key.DID())
		}
	})
}

func TestAs(t *testing.T) {
	const web = "did:web:example.com"
	signer, other := newSigner(did.Ed25519), newSigner(did.Ed25519)
	derived := web + "#key-" + signer.PublicKey().Fingerprint()[7:23]
	for _, test := range []struct{ did, name, want string }{
		{web, "", derived},
		{web, "k1", web + "#k1"},
		{web, "#k1", web + "#k1"},
		{web, web + "#k1", web + "#k1"},
		{signer.DID(), "", signer.KeyID()},
		{signer.DID(), signer.KeyID(), signer.KeyID()},
		{signer.DID(), "k1", ""},
		{other.DID(), "", ""},
		{web, "did:web:example.org#k1", ""},
		{web, web, ""},
		{web, "#", ""},
		{web, "a b", ""},
		{web, "acdp-kl-1", ""},
		{"example.com", "", ""},
	} {
		got := ""
		if renamed, err := signer.As(test.did, test.name); err == nil {
			got = renamed.KeyID()
		}
		if got != test.want {
			t.Errorf("As(%q, %q) has the key id %q, want %q", test.did, test.name, got, test.want)
		}
	}
}
