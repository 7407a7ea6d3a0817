package client

import (
	"context"
	"errors"
	"fmt"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/trust"
)

// ErrAnonymous marks a refusal that an identity might have got past.
var ErrAnonymous = errors.New("not logged in")

// sendAsReader makes a call with the token that the client holds for the
// registry, if any. Where the registry refuses or hides the answer, it logs in and
// asks again: registries differ in which of the two they say.
func (c *Client) sendAsReader(ctx context.Context, request call) (answer, error) {
	if c.hasStaticToken(request.authority) {
		request.token = c.config.Token
		return c.send(ctx, request)
	}
	if held, fresh := c.tokens.Peek(request.authority); fresh {
		request.token = held
	}
	result, err := c.send(ctx, request)
	switch code := acdp.CodeOf(err); {
	case code == acdp.NotAuthorized && request.token != "":
		c.tokens.Forget(request.authority) // it may have expired
	case code != acdp.NotAuthorized && code != acdp.NotFound, request.token != "", errors.Is(err, acdp.ErrWithheld):
		return result, err
	}
	return c.resendLoggedIn(ctx, request, err)
}

func (c *Client) hasStaticToken(authority string) bool {
	return c.config.Token != "" && authority == c.home
}

func (c *Client) resendLoggedIn(ctx context.Context, request call, refusal error) (answer, error) {
	if c.config.Login == nil {
		return answer{}, fmt.Errorf("%w; %w", refusal, ErrAnonymous)
	}
	var err error
	if request.token, err = c.token(ctx, request.authority); err != nil {
		return answer{}, fmt.Errorf("%w; %w", refusal, loginError(err))
	}
	return c.send(ctx, request)
}

// loginError tells a reader without an identity from one whose login failed.
func loginError(err error) error {
	if errors.Is(err, ErrAnonymous) {
		return err
	}
	return acdp.WithOutcome(acdp.Undecided, fmt.Errorf("%w, as %w: %w", ErrAnonymous, trust.ErrLoginFailed, err))
}

// logInToList logs in before a search. It is no error to have no identity, or that
// the registry has no logins.
func (c *Client) logInToList(ctx context.Context, authority string) error {
	if _, err := c.Capabilities(ctx, authority); err != nil || c.config.Login == nil {
		return err
	}
	switch err := c.LogIn(ctx, authority); {
	case err == nil:
		return nil
	case errors.Is(err, ErrAnonymous):
		c.notifyOnce("public records only: " + err.Error())
		return nil
	default:
		return loginError(err)
	}
}

// read fetches a path from a registry, logging in if it must.
func (c *Client) read(ctx context.Context, authority, path string, limit int64) ([]byte, error) {
	result, err := c.sendAsReader(ctx, call{authority: authority, path: path, limit: limit})
	return result.body, err
}

// LogIn logs in to the registry at authority now. Other calls do that when they need to.
func (c *Client) LogIn(ctx context.Context, authority string) error {
	if c.hasStaticToken(authority) {
		return nil
	}
	if c.config.Login == nil {
		return ErrAnonymous
	}
	_, err := c.token(ctx, authority)
	return err
}

func (c *Client) token(ctx context.Context, authority string) (string, error) {
	return c.tokens.Get(ctx, authority, func(ctx context.Context) (string, error) {
		signer, err := c.config.Login()
		if err != nil {
			return "", err
		}
		request, err := canon.Marshal(map[string]any{"agent_id": signer.DID()})
		if err != nil {
			return "", err
		}
		offer, err := c.exchange(ctx, call{authority: authority, path: "/auth/challenge", body: request})
		if lacksEndpoint(err) {
			return "", fmt.Errorf("%w: the registry %s has no logins", ErrAnonymous, authority)
		}
		if err != nil {
			return "", err
		}
		challenge, err := acdp.ReadChallenge(offer, signer.DID(), authority)
		if err != nil {
			return "", err
		}
		if request, err = challenge.Answer(signer.WithContext(ctx)); err != nil {
			return "", err
		}
		// Any attempt spends the nonce.
		grant, err := c.exchange(ctx, call{authority: authority, path: "/auth/token", body: request, unrepeatable: true})
		if err == nil && grant.Get("token").Text() == "" {
			err = fmt.Errorf("the registry %s issued no token", authority)
		}
		return grant.Get("token").Text(), err
	})
}

func (c *Client) exchange(ctx context.Context, request call) (canon.Value, error) {
	request.limit = smallAnswer
	result, err := c.send(ctx, request)
	if err != nil {
		return canon.Value{}, err
	}
	return canon.Parse(result.body)
}
