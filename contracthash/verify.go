package contracthash

import (
	"cmp"
	"context"
	"crypto/hmac"
	"strings"
	"time"

	"github.com/kedge-acdp/kedge/canon"
)

const (
	maxTokenLength = 16 << 10
	clockTolerance = 30 * time.Second
	minSpentTime   = 10 * time.Minute

	// maxSpentTime keeps a far-off exp from overflowing a Duration.
	maxSpentTime = 200 * 365 * 24 * time.Hour
)

// A Verifier checks decision tokens and accepts each once. It is safe for concurrent
// use, and must not be copied. Without a secret it refuses every token.
type Verifier struct {
	Secret         string
	PreviousSecret string // still accepted during a rotation
	Issuer         string // empty means DefaultIssuer
	Audience       string // empty means DefaultAudience

	// Replays remembers spent tokens. Nil means this Verifier's own memory, which
	// neither survives a restart nor is shared with other nodes.
	Replays ReplayStore

	Now func() time.Time // nil means time.Now

	memory MemoryStore
}

// A Decision is a token that was accepted.
type Decision struct {
	ID      string      // the jti
	Subject string      // who approved the call
	Claims  canon.Value // the whole payload
}

// Verify checks that a token approves a call with these arguments, and spends it.
// A token that fails any check is not spent. The error is a [*TokenError].
func (v *Verifier) Verify(ctx context.Context, token string, contract Contract, args canon.Value) (Decision, error) {
	decision, refusal := v.verify(ctx, token, contract, args)
	if refusal != nil {
		return Decision{}, refusal
	}
	return decision, nil
}

func (v *Verifier) verify(ctx context.Context, token string, contract Contract, args canon.Value) (Decision, *TokenError) {
	claims, refusal := v.open(token)
	if refusal == nil {
		refusal = checkClaimTypes(claims)
	}
	if refusal != nil {
		return Decision{}, refusal
	}
	left := timeLeft(claims, timeFrom(v.Now))
	if left < 0 {
		return Decision{}, refuse(Expired, "the token has expired")
	}
	if refusal := cmp.Or(v.checkParties(claims), checkBinding(claims, contract, args)); refusal != nil {
		return Decision{}, refusal
	}
	decision := Decision{ID: claims.Get("jti").Text(), Subject: claims.Get("sub").Text(), Claims: claims}
	return decision, v.spend(ctx, decision.ID, max(left, minSpentTime))
}

// open returns the payload of a token whose signature is good.
func (v *Verifier) open(token string) (claims canon.Value, _ *TokenError) {
	switch {
	case token == "":
		return claims, refuse(MissingToken, "there is no token")
	case len(token) > maxTokenLength:
		return claims, refuse(MalformedToken, "the token is longer than the limit of 16 KiB")
	}
	parts := strings.Split(token, ".")
	header, ok := parseSegment(parts[0])
	switch {
	case len(parts) != 3 || !ok:
		return claims, refuse(MalformedToken, "the token is not a compact JWS")
	case header.Get("alg").Text() != "HS256":
		return claims, refuse(UnsupportedAlg, "the token's alg must be HS256")
	case len(v.secrets("")) == 0:
		return claims, refuse(SecretUnconfigured, "the verifier has no secret")
	case header.Get("crit").Exists():
		return claims, refuse(InvalidSignature, "the token's header demands an extension")
	}
	for _, secret := range v.secrets(header.Get("kid").Text()) {
		if !hmac.Equal([]byte(parts[2]), []byte(tokenSignature(secret, parts[0]+"."+parts[1]))) {
			continue
		}
		if claims, ok = parseSegment(parts[1]); !ok {
			return claims, refuse(MalformedToken, "the token's payload is not a JSON object")
		}
		return claims, nil
	}
	return claims, refuse(InvalidSignature, "the token was changed, or signed with another secret")
}

// secrets returns those that a key id allows. A blank secret is never a key.
func (v *Verifier) secrets(keyID string) (allowed []string) {
	for _, key := range []struct{ id, secret string }{{keyCurrent, v.Secret}, {keyPrevious, v.PreviousSecret}} {
		if (keyID == "" || keyID == key.id) && strings.TrimSpace(key.secret) != "" {
			allowed = append(allowed, key.secret)
		}
	}
	return allowed
}

var requiredClaims = []string{"jti", "exp", "iat", "sub", "contractId", "definitionHash", "actionHash"}

func checkClaimTypes(claims canon.Value) *TokenError {
	for _, name := range requiredClaims {
		if kind := claims.Get(name).Kind(); kind == canon.Missing || kind == canon.Null {
			return refuse(MissingClaim, "the token has no "+name)
		}
	}
	for _, name := range requiredClaims {
		valid := claims.Get(name).Text() != ""
		if name == "exp" || name == "iat" {
			_, valid = claims.Get(name).Float()
		}
		if !valid {
			return refuse(MalformedToken, "the token's "+name+" is empty or of the wrong type")
		}
	}
	if alg := claims.Get("hashAlg"); alg.Exists() {
		if alg.Kind() != canon.String {
			return refuse(MalformedToken, "the token's hashAlg is not a string")
		}
		if _, err := canon.ParseAlgorithm(alg.Text()); err != nil {
			return refuse(UnsupportedHashAlg, "the token's hashAlg is unknown")
		}
	}
	return nil
}

// timeLeft returns how much longer a token is accepted; it is negative afterwards.
func timeLeft(claims canon.Value, now time.Time) time.Duration {
	expires, _ := claims.Get("exp").Float()
	seconds := expires + clockTolerance.Seconds() - float64(now.UnixMilli())/1000
	return time.Duration(min(max(seconds, -1), maxSpentTime.Seconds()) * float64(time.Second))
}

func (v *Verifier) checkParties(claims canon.Value) *TokenError {
	if claims.Get("iss").Text() != cmp.Or(v.Issuer, DefaultIssuer) {
		return refuse(WrongIssuer, "the token is from another issuer")
	}
	audience := cmp.Or(v.Audience, DefaultAudience)
	if claims.Get("aud").Text() == audience {
		return nil
	}
	for _, listed := range claims.Get("aud").Elements() {
		if listed.Text() == audience {
			return nil
		}
	}
	return refuse(WrongAudience, "the token is for another audience")
}

func checkBinding(claims canon.Value, contract Contract, args canon.Value) *TokenError {
	switch {
	case claims.Get("contractId").Text() != contract.ID:
		return refuse(ContractMismatch, "the token is for another contract")
	case cmp.Or(canon.Algorithm(claims.Get("hashAlg").Text()), Default) != contract.algorithm():
		return refuse(HashAlgMismatch, "the token's hashAlg is not the contract's")
	case claims.Get("definitionHash").Text() != contract.DefinitionHash:
		return refuse(DefinitionHashMismatch, "the token is for another definition of the tool")
	}
	switch hash, err := contract.actionHash(args); {
	case err != nil:
		return refuse(ActionHashMismatch, "the arguments have no hash of their own: "+err.Error())
	case claims.Get("actionHash").Text() != hash:
		return refuse(ActionHashMismatch, "the token is for other arguments")
	}
	return nil
}

func (v *Verifier) spend(ctx context.Context, id string, keep time.Duration) *TokenError {
	store := v.Replays
	if store == nil {
		store = &v.memory
	}
	switch fresh, err := store.Spend(ctx, id, keep); {
	case err != nil:
		return &TokenError{JTIStoreError, "the token could not be marked as spent", err}
	case !fresh:
		return refuse(ReplayedJTI, "the token was used before")
	}
	return nil
}
