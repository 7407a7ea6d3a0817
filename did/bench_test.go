package did_test

import (
	"crypto/ed25519"
	"crypto/sha256"
	"fmt"
	"testing"

	"github.com/kedge-acdp/kedge/did"
)

type signed struct {
	keyID              string
	key                did.PublicKey
	message, signature []byte
}

// signedHashes returns 10,000 different signatures, by signers who take turns.
func signedHashes(algorithm did.Algorithm, signers int) []signed {
	keys, all := make([]*did.Signer, signers), make([]signed, 10_000)
	for i := range keys {
		keys[i] = newSigner(algorithm)
	}
	for i := range all {
		signer, message := keys[i%signers], fmt.Appendf(nil, "sha256:%x", sha256.Sum256(fmt.Append(nil, i)))
		all[i] = signed{signer.KeyID(), signer.PublicKey(), message, must(signer.Sign(message))}
	}
	return all
}

func benchmarkOver(b *testing.B, name string, all []signed, accepts func(signed) bool) {
	b.Run(name, func(b *testing.B) {
		b.ReportAllocs()
		for _, warmUp := range all[:min(len(all), 2000)] {
			accepts(warmUp)
		}
		for i := 0; b.Loop(); i++ {
			if !accepts(all[i%len(all)]) {
				b.Fatal("refused")
			}
		}
	})
}

func BenchmarkVerify(b *testing.B) {
	verify := func(s signed) bool { return s.key.Verify(s.message, s.signature) }
	for _, signers := range []int{1, 100, 10_000} {
		benchmarkOver(b, fmt.Sprint("ed25519/signers=", signers), signedHashes(did.Ed25519, signers), verify)
	}
	benchmarkOver(b, "crypto-ed25519", signedHashes(did.Ed25519, 1), func(s signed) bool {
		return ed25519.Verify(s.key.Bytes(), s.message, s.signature)
	})
	benchmarkOver(b, "ecdsa-p256", signedHashes(did.P256, 1), verify)
}

func BenchmarkKeyMethod(b *testing.B) {
	for _, algorithm := range algorithms {
		benchmarkOver(b, string(algorithm), signedHashes(algorithm, 100), func(s signed) bool {
			return must(did.KeyMethod(s.keyID)).Key == s.key
		})
	}
}

func BenchmarkSign(b *testing.B) {
	message := []signed{{message: fmt.Appendf(nil, "sha256:%x", sha256.Sum256(nil))}}
	for _, algorithm := range algorithms {
		signer := newSigner(algorithm)
		benchmarkOver(b, string(algorithm), message, func(s signed) bool { return must(signer.Sign(s.message)) != nil })
	}
}
