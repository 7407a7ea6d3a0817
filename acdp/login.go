package acdp

import (
	"context"
	"fmt"

	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/did"
)

// A Challenge is what a reader signs to get a bearer token from a registry.
type Challenge struct {
	Nonce     string
	Agent     string
	Authority string
	ExpiresAt int64 // in Unix seconds
}

// SigningInput returns the text to sign. A client builds it and never takes it
// from a registry, which could otherwise have the hash of a record signed.
func (c Challenge) SigningInput() string {
	return fmt.Sprintf("acdp-registry-auth:v1:%s:%s:%s:%d", c.Nonce, c.Agent, c.Authority, c.ExpiresAt)
}

// Answer signs the challenge, and returns the body of POST /auth/token.
func (c Challenge) Answer(signer *did.Signer) ([]byte, error) {
	signature, err := signHash(signer, c.SigningInput())
	if err != nil {
		return nil, err
	}
	return canon.Marshal(object{
		"agent_id":   c.Agent,
		"nonce":      c.Nonce,
		"expires_at": c.ExpiresAt,
		"key_id":     signature["key_id"],
		"algorithm":  signature["algorithm"],
		"signature":  signature["value"],
	})
}

// VerifyAnswer checks that the challenge's agent signed it with a current key.
// The answer is the body of POST /auth/token.
func (v *Verifier) VerifyAnswer(ctx context.Context, challenge Challenge, answer canon.Value) error {
	signature, err := canon.From(object{
		"algorithm": answer.Get("algorithm"),
		"key_id":    answer.Get("key_id"),
		"value":     answer.Get("signature"),
	})
	if err != nil {
		return Errorf(SchemaViolation, "the answer to the challenge is malformed")
	}
	if err := signatureShape.check(signature); err != nil {
		return err
	}
	_, err = v.verifySignature(ctx, signature, challenge.Agent, challenge.SigningInput(), currentKey)
	return err
}
