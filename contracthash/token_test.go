package contracthash_test

import (
	"context"
	"encoding/base64"
	"errors"
	"maps"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/contracthash"
)

const (
	secret         = "a secret that is long enough, ålright"
	previousSecret = "the one before"
)

var (
	now      = time.Unix(1_790_000_000, 0)
	book     = must(contracthash.ContractOf(harbourTools()[2], contracthash.Default))
	bookArgs = parse(`{"vessel":"Tern","10":1,"9":2,"preview":true,"__trace":1e999}`)
)

func clock() time.Time { return now }

func newVerifier() *contracthash.Verifier {
	return &contracthash.Verifier{Secret: secret, PreviousSecret: previousSecret, Now: clock}
}

type members = map[string]any

// absent removes a claim.
var absent = new(int)

// foreignToken is a good token for book with some changes, signed by a JWT library.
func foreignToken(key string, header, changes members) string {
	claims := jwt.MapClaims{
		"jti": "one", "iat": now.Unix(), "exp": now.Unix() + 60, "sub": "harbour master",
		"iss": "cesteral-intelligence", "aud": "mcp-open-advertising",
		"contractId": "port.book.v2", "definitionHash": book.DefinitionHash,
		"actionHash": must(contracthash.ActionHash([]byte(`{"9":2,"10":1,"vessel":"Tern"}`), canon.CesteralV1)),
	}
	maps.Copy(claims, changes)
	maps.DeleteFunc(claims, func(_ string, value any) bool { return value == absent })
	token := jwt.NewWithClaims(jwt.SigningMethodHS256, claims)
	maps.Copy(token.Header, header)
	return must(token.SignedString([]byte(key)))
}

func withClaims(changes members) string { return foreignToken(secret, nil, changes) }

func withPayload(payload string) string {
	encode := base64.RawURLEncoding.EncodeToString
	signed := encode([]byte(`{"alg":"HS256"}`)) + "." + encode([]byte(payload))
	return signed + "." + encode(must(jwt.SigningMethodHS256.Sign(signed, []byte(secret))))
}

func reason(v *contracthash.Verifier, token string) contracthash.Reason {
	_, err := v.Verify(context.Background(), token, book, bookArgs)
	return contracthash.ReasonOf(err)
}

func TestReasons(t *testing.T) {
	for want, tokens := range map[contracthash.Reason][]string{
		contracthash.OK: {
			withClaims(members{"exp": now.Unix() - 30}),
			withClaims(members{"exp": 1e300, "aud": []string{"other", "mcp-open-advertising"}, "hashAlg": "cesteral-c14n-v1"}),
			foreignToken(previousSecret, nil, nil),
			foreignToken(previousSecret, members{"kid": "previous"}, nil),
			foreignToken(secret, members{"kid": "current"}, nil),
		},
		contracthash.MissingToken: {""},
		contracthash.MalformedToken: {
			"a.b", "!.b.c", withClaims(nil) + ".d", withClaims(members{"pad": strings.Repeat("x", 16<<10)}),
			withPayload("not JSON"), withPayload("null"), withPayload(`{"jti":"a","jti":"b"}`),
			withClaims(members{"jti": ""}), withClaims(members{"sub": 7}), withClaims(members{"exp": "soon"}), withClaims(members{"hashAlg": nil}),
		},
		contracthash.UnsupportedAlg: {foreignToken(secret, members{"alg": "none"}, nil), foreignToken(secret, members{"alg": "HS512"}, nil)},
		contracthash.InvalidSignature: {
			foreignToken("another", nil, nil), foreignToken("", nil, nil), withClaims(nil) + "A",
			foreignToken(previousSecret, members{"kid": "current"}, nil),
			foreignToken(secret, members{"kid": "next"}, nil),
			foreignToken(secret, members{"crit": []string{"b64"}}, nil),
		},
		contracthash.MissingClaim:           {withClaims(members{"exp": absent}), withClaims(members{"actionHash": nil, "jti": 7})},
		contracthash.UnsupportedHashAlg:     {withClaims(members{"hashAlg": "", "exp": 0})},
		contracthash.Expired:                {withClaims(members{"exp": now.Unix() - 31, "iss": "other"}), withClaims(members{"exp": -1e300})},
		contracthash.WrongIssuer:            {withClaims(members{"iss": absent, "aud": "other"})},
		contracthash.WrongAudience:          {withClaims(members{"aud": []string{"other"}, "contractId": "other"})},
		contracthash.ContractMismatch:       {withClaims(members{"contractId": "port.book.v1", "hashAlg": "rfc8785"})},
		contracthash.HashAlgMismatch:        {withClaims(members{"hashAlg": "rfc8785", "definitionHash": "other"})},
		contracthash.DefinitionHashMismatch: {withClaims(members{"definitionHash": "other", "actionHash": "other"})},
		contracthash.ActionHashMismatch:     {withClaims(members{"actionHash": "other"})},
	} {
		for i, token := range tokens {
			v := newVerifier()
			if got := reason(v, token); got != want {
				t.Errorf("token %d for %s: got %s", i, want, got)
			}
			if next := reason(v, withClaims(nil)); (next == contracthash.ReplayedJTI) != (want == contracthash.OK) {
				t.Errorf("token %d for %s: a good token with its jti then got %s", i, want, next)
			}
		}
	}
}

func TestBlankSecretIsNoKey(t *testing.T) {
	token := foreignToken(" ", nil, nil)
	if got := reason(&contracthash.Verifier{Secret: " "}, token); got != contracthash.SecretUnconfigured {
		t.Errorf("alone: %s", got)
	}
	if got := reason(&contracthash.Verifier{Secret: secret, PreviousSecret: " "}, token); got != contracthash.InvalidSignature {
		t.Errorf("beside a secret: %s", got)
	}
}

func TestMintedTokenIsAJWT(t *testing.T) {
	contract := must(contracthash.ContractOf(harbourTools()[2], canon.RFC8785))
	minter := contracthash.Minter{Secret: secret, KeyID: "current", Issuer: "desk", Audience: "harbour", Now: clock}
	token := must(minter.Mint("harbour master", contract, bookArgs))
	_, err := jwt.Parse(token, func(*jwt.Token) (any, error) { return []byte(secret), nil },
		jwt.WithTimeFunc(clock), jwt.WithIssuer("desk"), jwt.WithAudience("harbour"), jwt.WithExpirationRequired())
	if err != nil {
		t.Error(err)
	}
	v := &contracthash.Verifier{Secret: secret, Issuer: "desk", Audience: "harbour", Now: clock}
	if decision, err := v.Verify(t.Context(), token, contract, parse(`{"9":2.0,"10":1,"vessel":"Tern"}`)); decision.Subject != "harbour master" {
		t.Errorf("got %+v, %v", decision, err)
	}
}

func TestLargeIntegersCannotShareAToken(t *testing.T) {
	minter := contracthash.Minter{Secret: secret, Now: clock}
	token := must(minter.Mint("desk", book, parse(`{"id":9007199254740992}`)))
	twin := parse(`{"id":9007199254740993}`)
	if _, err := newVerifier().Verify(t.Context(), token, book, twin); contracthash.ReasonOf(err) != contracthash.ActionHashMismatch {
		t.Errorf("Verify: %v", err)
	}
	_, err := minter.Mint("desk", book, twin)
	wantError(t, err, "write it as a string")
}

func TestOneOfManyConcurrentUsesWins(t *testing.T) {
	v, token := newVerifier(), withClaims(nil)
	var accepted atomic.Int32
	var uses sync.WaitGroup
	for range 32 {
		uses.Go(func() {
			if reason(v, token) == contracthash.OK {
				accepted.Add(1)
			}
		})
	}
	if uses.Wait(); accepted.Load() != 1 {
		t.Errorf("accepted %d times", accepted.Load())
	}
}

func TestTokenStaysSpentWhileItIsGood(t *testing.T) {
	at := now
	movingClock := func() time.Time { return at }
	v := &contracthash.Verifier{Secret: secret, Now: movingClock, Replays: &contracthash.MemoryStore{Limit: 1, Now: movingClock}}
	first, second := withClaims(members{"exp": now.Unix() + 3600}), withClaims(members{"jti": "two", "exp": now.Unix() + 9000})
	for _, step := range []struct {
		after time.Duration
		token string
		want  contracthash.Reason
	}{
		{0, first, contracthash.OK},
		{0, second, contracthash.JTIStoreError},
		{time.Hour + 30*time.Second, first, contracthash.ReplayedJTI},
		{2 * time.Hour, first, contracthash.Expired},
		{2 * time.Hour, second, contracthash.OK},
	} {
		at = now.Add(step.after)
		if got := reason(v, step.token); got != step.want {
			t.Errorf("after %v: got %s, want %s", step.after, got, step.want)
		}
	}
}

// FuzzVerify signs each payload, so that the checks behind the signature are reached.
func FuzzVerify(f *testing.F) {
	f.Add(string(must(base64.RawURLEncoding.DecodeString(strings.Split(withClaims(nil), ".")[1]))))
	f.Fuzz(func(t *testing.T, payload string) {
		if got := reason(newVerifier(), payload); got == contracthash.OK {
			t.Fatalf("accepted the unsigned %q", payload)
		}
		decision, err := newVerifier().Verify(t.Context(), withPayload(payload), book, bookArgs)
		if _, refused := errors.AsType[*contracthash.TokenError](err); !refused && decision.Claims.Get("definitionHash").Text() != book.DefinitionHash {
			t.Fatalf("%q: %v", payload, err)
		}
	})
}

func TestADoubleWithAllItsDigitsIsAnOrdinaryArgument(t *testing.T) {
	short, long := parse(`{"share":0.1}`), parse(`{"share":0.10000000000000001}`)
	for _, args := range [][2]canon.Value{{short, long}, {long, short}} {
		token := must(contracthash.Minter{Secret: secret, Now: clock}.Mint("harbour master", book, args[0]))
		if _, err := newVerifier().Verify(t.Context(), token, book, args[1]); err != nil {
			t.Errorf("minted for %s: %v", args[0].Raw(), err)
		}
	}
}
