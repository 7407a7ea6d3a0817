package did

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"

	"github.com/kedge-acdp/kedge/did/internal/edverify"
)

// An Algorithm is a value of signature.algorithm.
type Algorithm string

// The algorithms that ACDP registers.
const (
	Ed25519 Algorithm = "ed25519"
	P256    Algorithm = "ecdsa-p256"
)

// SignatureSize is the length of a signature under either algorithm.
const SignatureSize = 64

// GenerateKey makes a new private key from the operating system's randomness.
func GenerateKey(algorithm Algorithm) (crypto.Signer, error) {
	switch algorithm {
	case Ed25519:
		_, key, err := ed25519.GenerateKey(rand.Reader)
		return key, err
	case P256:
		return ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	}
	return nil, fmt.Errorf("unknown algorithm %q: use %s or %s", algorithm, Ed25519, P256)
}

// A PublicKey checks signatures. Keys compare with ==; the zero value accepts nothing.
type PublicKey struct {
	algorithm Algorithm
	point     [64]byte // Ed25519: the encoded point, then zeros. P-256: x, then y.
}

// NewPublicKey takes an [ed25519.PublicKey], or an [*ecdsa.PublicKey] on P-256.
func NewPublicKey(key crypto.PublicKey) (PublicKey, error) {
	switch key := key.(type) {
	case ed25519.PublicKey:
		return ed25519Key(key)
	case *ecdsa.PublicKey:
		if key.Curve != elliptic.P256() {
			return PublicKey{}, errNotP256
		}
		point, err := key.Bytes()
		if err != nil {
			return PublicKey{}, errNotP256
		}
		return p256Key(point[1:33], point[33:])
	}
	return PublicKey{}, fmt.Errorf("ACDP signs with Ed25519 and P-256 keys only, not %T", key)
}

// Algorithm returns the only algorithm that the key signs with.
func (k PublicKey) Algorithm() Algorithm { return k.algorithm }

// Bytes returns the 32 bytes of an Ed25519 key, or the compressed P-256 point.
func (k PublicKey) Bytes() []byte {
	raw := make([]byte, 0, 33)
	if k.algorithm == P256 {
		raw = append(raw, 2|k.point[63]&1)
	}
	return append(raw, k.point[:32]...)
}

// Fingerprint returns "sha256:HEX", the name of the key in receipts and revocations.
func (k PublicKey) Fingerprint() string {
	sum := sha256.Sum256(k.Bytes())
	return string(hex.AppendEncode(append(make([]byte, 0, 80), "sha256:"...), sum[:]))
}

// One verifier serves the process, so a busy key is fast wherever it turns up.
var ed25519Verifier edverify.Verifier

// Verify reports whether signature is the key's signature of message.
//
// Ed25519 is strict: the key and R must not have small order, and S must be
// reduced. P-256 takes r and s as 32 bytes each, with either sign of s; DER is refused.
//
// The 128 busiest Ed25519 keys get tables, 16 MiB in all, that make them faster. In
// FIPS 140 mode there are none, and crypto/ed25519 does the verifying.
func (k PublicKey) Verify(message, signature []byte) bool {
	if len(signature) != SignatureSize {
		return false
	}
	switch k.algorithm {
	case Ed25519:
		return ed25519Verifier.Verify((*[32]byte)(k.point[:32]), message, (*[64]byte)(signature))
	case P256:
		return verifyP256(&k.point, message, signature)
	}
	return false
}

func ed25519Key(raw []byte) (PublicKey, error) {
	if len(raw) != ed25519.PublicKeySize {
		return PublicKey{}, fmt.Errorf("an Ed25519 key has %d bytes, not %d", ed25519.PublicKeySize, len(raw))
	}
	key := PublicKey{algorithm: Ed25519}
	copy(key.point[:], raw)
	return key, nil
}
