package registry

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"net/netip"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/registry/store"
)

const (
	nonceLifetime = 5 * time.Minute
	tokenLifetime = time.Hour
)

var (
	errBadNonce     = acdp.Errorf(acdp.NotAuthorized, "the challenge is unknown, used or expired: ask for a new one")
	errBadToken     = acdp.Errorf(acdp.NotAuthorized, "the bearer token is invalid or expired: log in again")
	errRevokedLogin = acdp.Errorf(acdp.NotAuthorized, "the key that logged in is revoked")
)

// Challenge answers POST /auth/challenge.
func (r *Registry) Challenge(request []byte) ([]byte, error) {
	_, agent, err := parseLoginRequest(request)
	if err != nil {
		return nil, err
	}
	expiresAt := r.now().Add(nonceLifetime).Unix()
	nonce := ticket{ExpiresAt: expiresAt}.seal(r.secrets.nonces, agent)
	challenge := acdp.Challenge{Nonce: nonce, Agent: agent, Authority: r.authority, ExpiresAt: expiresAt}
	return canon.Marshal(object{
		"nonce":              nonce,
		"registry_authority": r.authority,
		"expires_at":         expiresAt,
		"signing_input":      challenge.SigningInput(),
	})
}

func parseLoginRequest(text []byte) (request canon.Value, agent string, err error) {
	request, err = canon.Parse(text)
	if err != nil || !acdp.IsDID(request.Get("agent_id").Text()) {
		return canon.Value{}, "", acdp.Errorf(acdp.SchemaViolation, "the request must be a JSON object whose agent_id is a DID")
	}
	return request, request.Get("agent_id").Text(), nil
}

// Login answers POST /auth/token. Any attempt spends the challenge.
func (r *Registry) Login(ctx context.Context, source netip.Addr, request []byte) ([]byte, error) {
	if err := r.budgets.logins.spend(Anonymous, source); err != nil {
		return nil, err
	}
	answer, agent, err := parseLoginRequest(request)
	if err != nil {
		return nil, err
	}
	challenge, err := r.spendChallenge(ctx, agent, answer)
	if err != nil {
		return nil, err
	}
	key, err := r.verifier.VerifyAnswer(did.WithOperation(ctx, time.Now()), challenge, answer)
	if refusal, ok := errors.AsType[*acdp.Error](err); ok && refusal.Code != acdp.KeyResolutionUnreachable {
		return nil, acdp.Errorf(acdp.NotAuthorized, "the login failed: %s", refusal.Message)
	}
	if err != nil {
		return nil, err
	}
	signer := store.Signer{Fingerprint: key.Fingerprint(), DID: agent}
	if err := cmp.Or(refuseRevoked(ctx, r.store, signer, errRevokedLogin), r.checkReader(agent)); err != nil {
		return nil, err
	}
	return r.issueToken(signer)
}

func (r *Registry) spendChallenge(ctx context.Context, agent string, answer canon.Value) (acdp.Challenge, error) {
	nonce, now := answer.Get("nonce").Text(), r.now()
	issued, ok := openTicket(r.secrets.nonces, agent, nonce)
	if !ok || now.Unix() > issued.ExpiresAt {
		return acdp.Challenge{}, errBadNonce
	}
	first, err := r.store.SpendNonce(ctx, nonce, time.Unix(issued.ExpiresAt, 0), now)
	if err != nil {
		return acdp.Challenge{}, err
	}
	if claimed, _ := answer.Get("expires_at").Int(); !first || claimed != issued.ExpiresAt {
		return acdp.Challenge{}, errBadNonce
	}
	return acdp.Challenge{Nonce: nonce, Agent: agent, Authority: r.authority, ExpiresAt: issued.ExpiresAt}, nil
}

func (r *Registry) issueToken(signer store.Signer) ([]byte, error) {
	now := r.now()
	expiresAt := now.Add(tokenLifetime).Unix()
	token, err := jwt.NewWithClaims(jwt.SigningMethodHS256, jwt.MapClaims{
		"iss": r.DID(), "sub": signer.DID, "aud": r.authority, "jti": rand.Text(), "iat": now.Unix(), "exp": expiresAt,
		"key_fingerprint": signer.Fingerprint,
	}).SignedString(r.secrets.tokens)
	if err != nil {
		return nil, err
	}
	return canon.Marshal(object{"token": token, "token_type": "Bearer", "expires_at": expiresAt})
}

// Authenticate returns the reader that a bearer token stands for.
func (r *Registry) Authenticate(ctx context.Context, token string) (string, error) {
	if strings.HasPrefix(token, staticTokenPrefix) {
		return r.authenticateStatic(ctx, token)
	}
	signer, err := r.authenticateLogin(ctx, token)
	return signer.DID, err
}

func (r *Registry) authenticateLogin(ctx context.Context, token string) (store.Signer, error) {
	var claims struct {
		jwt.RegisteredClaims
		Fingerprint string `json:"key_fingerprint"`
	}
	_, err := jwt.ParseWithClaims(token, &claims,
		func(*jwt.Token) (any, error) { return r.secrets.tokens, nil },
		jwt.WithValidMethods([]string{jwt.SigningMethodHS256.Alg()}),
		jwt.WithIssuer(r.DID()), jwt.WithAudience(r.authority),
		jwt.WithExpirationRequired(), jwt.WithTimeFunc(r.now))
	if err != nil || claims.Fingerprint == "" {
		return store.Signer{}, errBadToken
	}
	// The operator's powers end with the key's turn.
	if claims.Subject == r.DID() && claims.Fingerprint != r.signer.PublicKey().Fingerprint() {
		return store.Signer{}, errBadToken
	}
	signer := store.Signer{Fingerprint: claims.Fingerprint, DID: claims.Subject}
	if err := refuseRevoked(ctx, r.store, signer, errRevokedLogin); err != nil {
		return store.Signer{}, err
	}
	return signer, nil
}
