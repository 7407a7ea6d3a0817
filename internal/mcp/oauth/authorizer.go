package oauth

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/kedge-acdp/kedge/internal/mcp"
)

// An Authorizer gives one connection its tokens. It reads the store for each
// request, so a login or a logout holds at once. It is safe for concurrent use.
type Authorizer struct {
	server   server
	settings mcp.OAuth
	store    *store
}

// NewAuthorizer does no I/O but to find the client's key.
func NewAuthorizer(target mcp.Target) (*Authorizer, error) {
	server, err := serverOf(target)
	if err != nil {
		return nil, err
	}
	settings, err := checkSettings(target.OAuth)
	if settings.ClientCredentials {
		target.LoginFolder = "" // a token is one request away, so nothing is left on the disk
	}
	return &Authorizer{server, settings, openStore(target.LoginFolder, server)}, err
}

// grantIn returns nil unless the login was made as the settings ask.
func (a *Authorizer) grantIn(stored *login) *grant {
	g := stored.Grant
	if g == nil || a.settings.ClientID != "" && a.settings.ClientID != g.Client.ClientID || len(union(g.Scopes, a.settings.Scopes)) > len(g.Scopes) {
		return nil
	}
	return g
}

// Token returns the access token, or "" if there is none.
func (a *Authorizer) Token(ctx context.Context) (string, error) {
	stored, err := a.store.read()
	g := a.grantIn(&stored)
	if err != nil || g == nil {
		return "", nil //nolint:nilerr // the server may need no login; if it does, Renew reports this
	}
	if !g.isDue() || !g.canRefresh() {
		return g.AccessToken, nil
	}
	token, err := a.refresh(ctx, g.AccessToken)
	if err != nil && time.Now().Before(g.Expiry) {
		return g.AccessToken, nil
	}
	return token, err
}

// refresh returns the token that follows stale, which another process may have
// fetched already, or "" if the login has ended.
func (a *Authorizer) refresh(ctx context.Context, stale string) (token string, err error) {
	err = a.store.update(ctx, func(stored *login) error {
		g := a.grantIn(stored)
		if g == nil {
			return nil
		}
		if g.AccessToken == stale {
			if !g.canRefresh() {
				return nil
			}
			// The old refresh token is spent once this is sent, so the answer must be waited for.
			next, err := g.refreshed(context.WithoutCancel(ctx), a.server, a.settings)
			if refusal, ok := errors.AsType[*tokenError](err); ok && !refusal.isOutage() && !g.Client.ClientCredentials {
				if refusal.code == "invalid_grant" { // any other may be the fault of this process's settings
					stored.Grant = nil
				}
				return nil
			} else if err != nil {
				return fmt.Errorf("cannot refresh the login: %w", err)
			}
			stored.Grant = next
		}
		token = stored.Grant.AccessToken
		return nil
	})
	return token, err
}

// Renew reports whether there is now a better token than the one that was refused.
func (a *Authorizer) Renew(ctx context.Context, refused string, challenge Challenge) (bool, error) {
	stored, err := a.store.read()
	g := a.grantIn(&stored)
	switch {
	case err != nil:
		return false, err
	case g != nil && g.AccessToken != refused:
		return true, nil
	case a.settings.ClientCredentials:
		return true, a.logInAsClient(ctx, refused, challenge)
	case g == nil || challenge.isStepUp:
		return false, nil
	}
	token, err := a.refresh(ctx, refused)
	return token != "", err
}

func (a *Authorizer) logInAsClient(ctx context.Context, refused string, challenge Challenge) error {
	return a.store.update(ctx, func(stored *login) (err error) {
		if stored.Grant == nil || stored.Grant.AccessToken == refused {
			stored.Settings = a.settings
			stored.note(challenge)
			stored.Grant, err = authorize(ctx, a.server, *stored, nil)
		}
		return err
	})
}

// Demand keeps what the server asks for, and returns the error that tells the user what to do.
func (a *Authorizer) Demand(ctx context.Context, refused string, challenge Challenge) error {
	if a.settings.ClientCredentials {
		return errors.New("the server refuses the token that the client's credentials get")
	}
	err := a.store.update(ctx, func(stored *login) error {
		if !a.settings.IsZero() {
			stored.Settings = a.settings
		}
		stored.note(challenge)
		return nil
	})
	return errors.Join(&LoginError{a.server.name, refused != "", challenge.isStepUp}, err)
}

// Close waits for a refresh that is under way, whose token would else be lost.
func (a *Authorizer) Close() {
	a.store.mu.Lock()
	defer a.store.mu.Unlock()
}

// A LoginError says that the user must log in.
type LoginError struct {
	name               string
	hadToken, isStepUp bool
}

var isPlainWord = regexp.MustCompile(`^\w[\w.@/-]*$`).MatchString

func (e *LoginError) Error() string {
	command := "kedge mcp login " + e.name
	if !isPlainWord(e.name) {
		command = "kedge mcp login '" + strings.ReplaceAll(e.name, "'", `'\''`) + "'"
	}
	switch {
	case e.isStepUp:
		return "HTTP 403 Forbidden: this needs more access than the login has. To grant it, the user runs: " + command
	case e.hadToken:
		return "HTTP 401 Unauthorized: the server no longer accepts the login. To log in again, the user runs: " + command
	}
	return "HTTP 401 Unauthorized: the server wants a credential, such as an Authorization header or a login. To log in, the user runs: " + command
}
