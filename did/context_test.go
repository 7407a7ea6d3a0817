package did_test

import (
	"context"
	"crypto"
	"crypto/rand"
	"errors"
	"testing"

	"github.com/kedge-acdp/kedge/did"
)

type cancellableKey struct{ crypto.Signer }

func (k cancellableKey) SignContext(ctx context.Context, digest []byte, opts crypto.SignerOpts) ([]byte, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return k.Sign(rand.Reader, digest, opts)
}

func TestARemoteKeyGetsTheContext(t *testing.T) {
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	for _, algorithm := range []did.Algorithm{did.Ed25519, did.P256} {
		signer, message := must(did.NewSigner(cancellableKey{must(did.GenerateKey(algorithm))})), []byte("message")
		stopped := must(signer.WithContext(cancelled).As("did:web:agents.example", ""))
		if _, err := stopped.Sign(message); !errors.Is(err, context.Canceled) {
			t.Errorf("%s: after cancelling: %v", algorithm, err)
		}
		for _, running := range []*did.Signer{signer, stopped.WithContext(t.Context())} {
			if !signer.PublicKey().Verify(message, must(running.Sign(message))) {
				t.Errorf("%s: the signature does not verify", algorithm)
			}
		}
	}
}
