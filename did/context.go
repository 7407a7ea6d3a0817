package did

import (
	"context"
	"crypto"
	"io"
)

// A ContextSigner is a key whose signing can be cancelled, as that of a KMS.
type ContextSigner interface {
	crypto.Signer
	// SignContext is Sign under a context. A [Signer] calls only this.
	SignContext(ctx context.Context, digest []byte, opts crypto.SignerOpts) ([]byte, error)
}

// WithContext returns a signer that passes ctx to a key that is a [ContextSigner].
// Package client does this for the logins and events that it signs.
//
//	request, err := draft.Sign(signer.WithContext(ctx))
func (s *Signer) WithContext(ctx context.Context) *Signer {
	bound := *s
	bound.private = bindContext(ctx, s.private)
	return &bound
}

func bindContext(ctx context.Context, key crypto.Signer) crypto.Signer {
	switch key := key.(type) {
	case boundKey:
		return boundKey{ctx, key.key}
	case ContextSigner:
		return boundKey{ctx, key}
	}
	return key
}

// A boundKey is a ContextSigner as a plain crypto.Signer.
type boundKey struct {
	ctx context.Context
	key ContextSigner
}

func (k boundKey) Public() crypto.PublicKey { return k.key.Public() }

func (k boundKey) Sign(_ io.Reader, digest []byte, opts crypto.SignerOpts) ([]byte, error) {
	return k.key.SignContext(k.ctx, digest, opts)
}
