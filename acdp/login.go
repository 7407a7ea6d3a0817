package acdp

import (
	"context"
	"fmt"

	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/protocol"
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
	signature, err := protocol.SignHash(signer, c.SigningInput())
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

// VerifyAnswer checks that the challenge's agent signed it with a current key, and
// returns the key. The answer is the body of POST /auth/token.
func (v *Verifier) VerifyAnswer(ctx context.Context, challenge Challenge, answer canon.Value) (did.PublicKey, error) {
	signature, err := canon.From(object{
		"algorithm": answer.Get("algorithm"),
		"key_id":    answer.Get("key_id"),
		"value":     answer.Get("signature"),
	})
	if err != nil {
		return did.PublicKey{}, Errorf(SchemaViolation, "the answer to the challenge is malformed")
	}
	if err := signatureShape.check(signature); err != nil {
		return did.PublicKey{}, err
	}
	method, err := v.verifySignature(ctx, signature, challenge.Agent, challenge.SigningInput(), currentKey)
	return method.Key, err
}

var offerShape = open(members{
	// A colon in the nonce could make one signing input read as another.
	"nonce":              matching(`^[A-Za-z0-9+/=_.~-]{1,256}$`, "must be a token without colons"),
	"registry_authority": anyText,
	"expires_at":         atLeast(0),
})

// ReadChallenge reads the answer to POST /auth/challenge from the registry at
// authority. It refuses a challenge that is passed on from another registry.
func ReadChallenge(offer canon.Value, agent, authority string) (Challenge, error) {
	if err := offerShape.check(offer); err != nil {
		return Challenge{}, recode(SchemaViolation, "the login challenge", err)
	}
	if offer.Get("registry_authority").Text() != authority {
		return Challenge{}, Errorf(NotAuthorized, "the registry %s asked for a login to another registry", authority)
	}
	return Challenge{offer.Get("nonce").Text(), agent, authority, intOf(offer.Get("expires_at"))}, nil
}
