package client

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/trust"
)

// ErrAnonymous marks a refusal that an identity might have got past.
var ErrAnonymous = errors.New("not logged in")

// A notLoggedInError is a refusal that may be for want of a login, and why there is none.
type notLoggedInError struct{ refusal, why error }

func (e *notLoggedInError) Error() string   { return fmt.Sprintf("%v; %v", e.refusal, e.why) }
func (e *notLoggedInError) Unwrap() []error { return []error{e.refusal, e.why} }

func (c *Client) sendAsReader(ctx context.Context, request call) (response, error) {
	return c.asReader(ctx, request, c.send)
}

// asReader makes a call with the token that the client holds for the
// registry, if any. Where the registry refuses or hides the answer, it logs in and
// asks again: registries differ in which of the two they say.
func (c *Client) asReader(ctx context.Context, request call, send func(context.Context, call) (response, error)) (response, error) {
	if c.hasStaticToken(request.authority) {
		request.token = c.config.Token
		return send(ctx, request)
	}
	if held, fresh := c.tokens.Peek(request.authority); fresh {
		request.token = held
	}
	result, err := send(ctx, request)
	if request.token == "" && (acdp.CodeOf(err) == acdp.NotAuthorized || mayBeHidden(err)) {
		if !c.recallLogin(ctx, request.authority) {
			return c.resendLoggedIn(ctx, request, err, send)
		}
		request.token, _ = c.tokens.Peek(request.authority)
		result, err = send(ctx, request)
	}
	if acdp.CodeOf(err) != acdp.NotAuthorized {
		return result, err
	}
	// The token may have expired, or be of a registry that was here before.
	if held, _ := c.tokens.Peek(request.authority); held == request.token {
		c.tokens.Forget(request.authority)
	}
	return c.resendLoggedIn(ctx, request, err, send)
}

func (c *Client) hasStaticToken(authority string) bool {
	return c.config.Token != "" && authority == c.home
}

func (c *Client) resendLoggedIn(ctx context.Context, request call, refusal error, send func(context.Context, call) (response, error)) (_ response, err error) {
	if c.config.Login == nil {
		return response{}, &notLoggedInError{refusal, ErrAnonymous}
	}
	if request.token, err = c.token(ctx, request.authority); err != nil {
		return response{}, &notLoggedInError{refusal, loginError(err)}
	}
	return send(ctx, request)
}

// keepsLogins reports whether a registry is known to refuse a token that it does not
// take. Another might answer as if to a stranger, and so hide records without a sign.
func (c *Client) keepsLogins(ctx context.Context, authority string) bool {
	if c.saved.folder == "" || c.config.Login == nil || c.hasStaticToken(authority) {
		return false
	}
	capabilities, _ := c.Capabilities(ctx, authority)
	return hasBulkReads(capabilities)
}

// recallLogin takes up the login that an earlier run saved, once, and reports whether
// the client now holds a token.
func (c *Client) recallLogin(ctx context.Context, authority string) bool {
	if !c.keepsLogins(ctx, authority) {
		return false
	}
	_, _ = c.recalls.Get(ctx, authority, func(ctx context.Context) (none struct{}, _ error) {
		if _, isHeld := c.tokens.Peek(authority); isHeld {
			return none, nil
		}
		if signer, err := c.config.Login(); err == nil {
			if token := c.saved.loadLogin(authority, signer.WithContext(ctx)); token != "" {
				c.tokens.Put(authority, token)
			}
		}
		return none, nil
	})
	_, isHeld := c.tokens.Peek(authority)
	return isHeld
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
	c.recallLogin(ctx, authority)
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
		if expires, _ := grant.Get("expires_at").Int(); err == nil && c.keepsLogins(ctx, authority) {
			c.saved.saveLogin(authority, signer.WithContext(ctx), grant.Get("token").Text(), time.Unix(expires, 0).Sub(c.config.Now())-time.Minute)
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

// mayBeHidden reports whether a record that was not found might be, after a login.
func mayBeHidden(err error) bool {
	return acdp.CodeOf(err) == acdp.NotFound && !errors.Is(err, acdp.ErrWithheld)
}
