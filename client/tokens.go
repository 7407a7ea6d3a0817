package client

import (
	"context"
	"errors"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
)

// A Token describes a static token, which lets a reader without a key read as one DID.
type Token struct {
	Name      string    `json:"name"`
	CreatedAt time.Time `json:"created_at"`
	ExpiresAt time.Time `json:"expires_at,omitzero"`
}

// IssueToken asks a Kedge registry for a value for [Config.Token] that reads as
// the DID of [Config.Login]. With a zero expiresAt it lasts until it is revoked.
func (c *Client) IssueToken(ctx context.Context, name string, expiresAt time.Time) (string, error) {
	request := map[string]any{"name": name}
	if !expiresAt.IsZero() {
		request["expires_at"] = acdp.FormatTime(expiresAt)
	}
	grant, err := c.manageTokens(ctx, "issue", request)
	if err == nil && grant.Get("token").Text() == "" {
		err = errors.New("the registry issued no token")
	}
	return grant.Get("token").Text(), err
}

// RevokeToken ends a static token of the DID of [Config.Login].
func (c *Client) RevokeToken(ctx context.Context, name string) error {
	_, err := c.manageTokens(ctx, "revoke", map[string]any{"name": name})
	return err
}

// Tokens lists the static tokens of the DID of [Config.Login].
func (c *Client) Tokens(ctx context.Context) ([]Token, error) {
	list, err := c.manageTokens(ctx, "tokens", nil)
	var tokens []Token
	for _, value := range list.Get("tokens").Elements() {
		token := Token{Name: value.Get("name").Text()}
		token.CreatedAt, _ = time.Parse(time.RFC3339, value.Get("created_at").Text())
		token.ExpiresAt, _ = time.Parse(time.RFC3339, value.Get("expires_at").Text())
		tokens = append(tokens, token)
	}
	return tokens, err
}

// manageTokens logs in afresh, since a static token cannot manage others.
func (c *Client) manageTokens(ctx context.Context, action string, body map[string]any) (_ canon.Value, err error) {
	if c.config.Login == nil {
		return canon.Value{}, ErrAnonymous
	}
	request := call{authority: c.home, path: "/auth/static/" + action, unrepeatable: body != nil}
	if body != nil {
		if request.body, err = canon.Marshal(body); err != nil {
			return canon.Value{}, err
		}
	}
	c.tokens.Forget(c.home)
	if request.token, err = c.token(ctx, c.home); err != nil {
		return canon.Value{}, err
	}
	return c.exchange(ctx, request)
}
