package store

import (
	"context"
	"database/sql"
)

// A Token is what is kept of a static bearer token.
type Token struct {
	Reader    string
	Name      string
	CreatedAt int64
	ExpiresAt sql.NullInt64
	// KeyFingerprint names the key of the login that asked for it, if that was noted.
	KeyFingerprint string
}

const (
	tokenColumns = `reader, name, created_at, expires_at, key_fingerprint`

	selectToken  query = `SELECT ` + tokenColumns + ` FROM static_tokens WHERE hash = $1`
	selectTokens query = `SELECT ` + tokenColumns + ` FROM static_tokens WHERE reader = $1 ORDER BY name`
	insertToken  query = `INSERT INTO static_tokens (hash, ` + tokenColumns + `) VALUES ($1, $2, $3, $4, $5, $6)`
	deleteToken  query = `DELETE FROM static_tokens WHERE reader = $1 AND name = $2`
)

func (t *Token) targets() []any {
	return []any{&t.Reader, &t.Name, &t.CreatedAt, &t.ExpiresAt, &t.KeyFingerprint}
}

// Token returns the token with a hash, or ErrNotFound.
func (r reader) Token(ctx context.Context, hash []byte) (Token, error) {
	var token Token
	err := r.one(ctx, selectToken, []any{hash}, token.targets()...)
	return token, err
}

// Tokens returns the tokens of a DID, by name.
func (r reader) Tokens(ctx context.Context, did string) ([]Token, error) {
	var token Token
	return collect(ctx, r, selectTokens, []any{did}, &token, token.targets()...)
}

// AddToken keeps a token under its hash.
func (tx *Tx) AddToken(ctx context.Context, hash []byte, token Token) error {
	_, err := tx.exec(ctx, insertToken, hash, token.Reader, token.Name, token.CreatedAt, nullable(token.ExpiresAt), token.KeyFingerprint)
	return err
}

// DeleteToken reports whether the DID had a token of that name.
func (tx *Tx) DeleteToken(ctx context.Context, did, name string) (bool, error) {
	return changedOneRow(tx.exec(ctx, deleteToken, did, name))
}
