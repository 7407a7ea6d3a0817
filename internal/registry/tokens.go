package registry

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"net/netip"
	"slices"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/registry/store"
)

// Static tokens are bearer_static of RFC-ACDP-0008 §6.2. A DID manages its own,
// with the token of a login as the proof that it is in control.
const (
	staticTokenPrefix = "kedge_"
	maxStaticTokens   = 16
	maxTokenNameBytes = 64
)

var (
	errBadStaticToken = acdp.Errorf(acdp.NotAuthorized, "the static token is unknown, expired or revoked")
	errNoTokenHolder  = acdp.Errorf(acdp.NotAuthorized, "this registry's operator has not listed your DID as a --token-holder")
)

// A TokenRequest is a call about static tokens.
type TokenRequest struct {
	Login  string // a token from Login
	Source netip.Addr
	Body   []byte
}

func staticTokenHash(token string) []byte {
	digest := sha256.Sum256([]byte(token))
	return digest[:]
}

// authenticateStatic asks the store each time, so a revocation holds at once on every node.
func (r *Registry) authenticateStatic(ctx context.Context, text string) (string, error) {
	if len(r.policy.Load().tokenHolders) == 0 {
		return Anonymous, errBadStaticToken
	}
	token, err := r.store.Token(ctx, staticTokenHash(text))
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return Anonymous, err
	}
	if err != nil || !r.isTokenHolder(token.Reader) || token.ExpiresAt.Valid && r.now().UnixMicro() >= token.ExpiresAt.Int64 {
		return Anonymous, errBadStaticToken
	}
	// A revocation deletes the tokens that it can tell. The key of a did:key needs no note.
	if key, notKey := did.ParseKey(token.Reader); token.KeyFingerprint == "" && notKey == nil {
		if err := refuseRevoked(ctx, r.store, store.Signer{Fingerprint: key.Fingerprint(), DID: token.Reader}, errBadStaticToken); err != nil {
			return Anonymous, err
		}
	}
	return token.Reader, nil
}

func (r *Registry) admitTokenRequest(ctx context.Context, request TokenRequest) (holder store.Signer, err error) {
	if err := r.budgets.logins.spend(Anonymous, request.Source); err != nil {
		return holder, err
	}
	if holder, err = r.authenticateLogin(ctx, request.Login); err == nil && !r.isTokenHolder(holder.DID) {
		err = errNoTokenHolder
	}
	return holder, err
}

// readToken returns the token that a request names.
func (r *Registry) readToken(ctx context.Context, request TokenRequest) (token store.Token, err error) {
	holder, err := r.admitTokenRequest(ctx, request)
	if err != nil {
		return token, err
	}
	token.Reader, token.KeyFingerprint = holder.DID, holder.Fingerprint
	body, err := canon.Parse(request.Body)
	if token.Name = body.Get("name").Text(); err != nil || !acdp.IsTag(token.Name) || len(token.Name) > maxTokenNameBytes {
		return token, acdp.Errorf(acdp.SchemaViolation, "name must be 1 to %d letters, digits, dots, hyphens or underscores", maxTokenNameBytes)
	}
	now := r.now()
	token.CreatedAt = now.UnixMicro()
	if member := body.Get("expires_at"); member.Exists() {
		expiresAt, err := time.Parse(time.RFC3339, member.Text())
		if err != nil || !expiresAt.After(now) {
			return token, acdp.Errorf(acdp.SchemaViolation, "expires_at must be an RFC 3339 time in the future")
		}
		token.ExpiresAt.Int64, token.ExpiresAt.Valid = expiresAt.UnixMicro(), true
	}
	return token, nil
}

// IssueToken answers POST /auth/static/issue.
func (r *Registry) IssueToken(ctx context.Context, request TokenRequest) ([]byte, error) {
	token, err := r.readToken(ctx, request)
	if err != nil {
		return nil, err
	}
	text := staticTokenPrefix + rand.Text()
	err = r.store.Update(ctx, func(tx *store.Tx) error {
		// A revocation since the login's check would not have deleted this token.
		if err := refuseRevoked(ctx, tx, store.Signer{Fingerprint: token.KeyFingerprint, DID: token.Reader}, errRevokedLogin); err != nil {
			return err
		}
		held, err := tx.Tokens(ctx, token.Reader)
		switch {
		case err != nil:
			return err
		case slices.ContainsFunc(held, func(t store.Token) bool { return t.Name == token.Name }):
			return acdp.Errorf(acdp.SchemaViolation, "you have a token of this name: revoke it, or choose another name")
		case len(held) >= maxStaticTokens:
			return acdp.Errorf(acdp.SchemaViolation, "a DID can have %d static tokens: revoke one", maxStaticTokens)
		}
		return tx.AddToken(ctx, staticTokenHash(text), token)
	})
	if err != nil {
		return nil, err
	}
	answer := describeToken(token)
	answer["token"] = text
	return canon.Marshal(answer)
}

// RevokeToken answers POST /auth/static/revoke.
func (r *Registry) RevokeToken(ctx context.Context, request TokenRequest) ([]byte, error) {
	token, err := r.readToken(ctx, request)
	if err != nil {
		return nil, err
	}
	return []byte("{}"), r.store.Update(ctx, func(tx *store.Tx) error {
		existed, err := tx.DeleteToken(ctx, token.Reader, token.Name)
		if err == nil && !existed {
			return acdp.Errorf(acdp.NotFound, "you have no token of this name")
		}
		return err
	})
}

// ListTokens answers GET /auth/static/tokens.
func (r *Registry) ListTokens(ctx context.Context, request TokenRequest) ([]byte, error) {
	holder, err := r.admitTokenRequest(ctx, request)
	if err != nil {
		return nil, err
	}
	tokens, err := r.store.Tokens(ctx, holder.DID)
	if err != nil {
		return nil, err
	}
	list := make([]object, len(tokens))
	for i, token := range tokens {
		list[i] = describeToken(token)
	}
	return canon.Marshal(object{"tokens": list})
}

func describeToken(token store.Token) object {
	description := object{"name": token.Name, "created_at": acdp.FormatTime(time.UnixMicro(token.CreatedAt))}
	if token.ExpiresAt.Valid {
		description["expires_at"] = acdp.FormatTime(time.UnixMicro(token.ExpiresAt.Int64))
	}
	return description
}
