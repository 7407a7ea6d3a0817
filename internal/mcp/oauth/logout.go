package oauth

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"strings"

	"github.com/kedge-acdp/kedge/internal/mcp"
)

// A Logout says what became of a login.
type Logout struct {
	WasLoggedIn bool
	// RevokeErr is why the authorization server, which offers to, has not revoked the token.
	RevokeErr error
}

// LogOut deletes the server's tokens and secrets, and has its token revoked (RFC 7009).
func LogOut(ctx context.Context, target mcp.Target) (Logout, error) {
	server, err := serverOf(target)
	if err != nil {
		return Logout{}, err
	}
	var ended *grant
	err = openStore(target.LoginFolder, server).update(ctx, func(stored *login) error {
		// The rest stays, so that the name is enough to log in again.
		ended, stored.Grant, stored.StepUpScopes = stored.Grant, nil, nil
		if stored.Settings.ClientSecret != "" {
			stored.Settings = mcp.OAuth{}
		}
		return nil
	})
	if err != nil || ended == nil {
		return Logout{}, err
	}
	return Logout{true, ended.revoke(ctx, server)}, nil
}

func (g *grant) revoke(ctx context.Context, s server) error {
	client, err := s.httpClient(g.Client)
	if err != nil || g.RevocationURL == "" {
		return err
	}
	defer client.CloseIdleConnections()
	form := url.Values{"token": {cmp.Or(g.RefreshToken, g.AccessToken)}, "client_id": {g.Client.ClientID}}
	if g.AuthMethod == authPost {
		form.Set("client_secret", g.Client.ClientSecret)
	}
	if err := g.addAssertion(form); err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, g.RevocationURL, strings.NewReader(form.Encode()))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	if g.AuthMethod == authBasic {
		request.SetBasicAuth(url.QueryEscape(g.Client.ClientID), url.QueryEscape(g.Client.ClientSecret))
	}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	if response.Body.Close(); response.StatusCode/100 != 2 {
		return &tokenError{status: response.StatusCode}
	}
	return nil
}
