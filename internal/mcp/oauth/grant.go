package oauth

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/kedge-acdp/kedge/internal/mcp"
	"github.com/kedge-acdp/kedge/internal/textfile"
)

// The ways in which a client shows who it is at the token endpoint.
const (
	authNone  = "none"
	authBasic = "client_secret_basic"
	authPost  = "client_secret_post"
)

// A grant is a token with all that it takes to get the next. So a refresh token goes
// only to the endpoint that issued it, whatever the server says later. It is immutable.
type grant struct {
	Client        mcp.OAuth `json:"client"`
	AuthMethod    string    `json:"authMethod"`
	Issuer        string    `json:"issuer"`
	TokenURL      string    `json:"tokenUrl"`
	RevocationURL string    `json:"revocationUrl,omitempty"`
	Resource      string    `json:"resource"`
	Scopes        []string  `json:"scopes,omitempty"` // that were asked for

	AccessToken  string    `json:"accessToken"`
	RefreshToken string    `json:"refreshToken,omitempty"`
	Expiry       time.Time `json:"expiry,omitzero"`
}

// expiryMargin covers the way of a request to the server.
const expiryMargin = 10 * time.Second

func (g *grant) isDue() bool      { return !g.Expiry.IsZero() && time.Until(g.Expiry) < expiryMargin }
func (g *grant) canRefresh() bool { return g.RefreshToken != "" || g.Client.ClientCredentials }

// refreshed prefers the secret in settings, which may have been rotated since the login.
func (g grant) refreshed(ctx context.Context, s server, settings mcp.OAuth) (*grant, error) {
	g.Client.ClientSecret = cmp.Or(settings.ClientSecret, g.Client.ClientSecret)
	if g.Client.ClientCredentials {
		return g.withToken(ctx, s, url.Values{})
	}
	return g.withToken(ctx, s, url.Values{"grant_type": {"refresh_token"}, "refresh_token": {g.RefreshToken}})
}

// withToken asks the token endpoint. Without a grant_type in form, it asks with
// the client's credentials alone.
func (g grant) withToken(ctx context.Context, s server, form url.Values) (*grant, error) {
	client, err := s.httpClient(g.Client)
	if err != nil {
		return nil, err
	}
	defer client.CloseIdleConnections()
	if err := g.addAssertion(form); err != nil {
		return nil, err
	}
	form.Set("resource", g.Resource)
	// Of the configurations in x/oauth2, only this one can send a resource with every kind of grant.
	config := clientcredentials.Config{
		ClientID: g.Client.ClientID, ClientSecret: g.Client.ClientSecret, TokenURL: g.TokenURL,
		AuthStyle: oauth2.AuthStyleInParams, EndpointParams: form,
	}
	if g.AuthMethod == authBasic {
		config.AuthStyle = oauth2.AuthStyleInHeader
	}
	if !form.Has("grant_type") {
		config.Scopes = g.Scopes
	}
	token, err := config.Token(context.WithValue(ctx, oauth2.HTTPClient, client))
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		return nil, &tokenError{refusal.Response.StatusCode, refusal.ErrorCode}
	} else if err != nil {
		return nil, err
	}
	g.AccessToken, g.RefreshToken, g.Expiry = token.AccessToken, cmp.Or(token.RefreshToken, g.RefreshToken), token.Expiry
	return &g, nil
}

// A tokenError leaves out the answer's text, which may repeat a secret, and which a model may read.
type tokenError struct {
	status int
	code   string
}

var isErrorCode = regexp.MustCompile(`^[a-z_]{1,40}$`).MatchString

func (e *tokenError) Error() string {
	if isErrorCode(e.code) {
		return "the authorization server refuses with " + e.code
	}
	return fmt.Sprint("the authorization server answers HTTP ", e.status)
}

func (e *tokenError) isOutage() bool {
	return e.status >= http.StatusInternalServerError || e.status == http.StatusTooManyRequests ||
		e.code == "server_error" || e.code == "temporarily_unavailable"
}

// addAssertion signs for a client that has a key (RFC 7523).
func (g *grant) addAssertion(form url.Values) error {
	if g.Client.KeyFile == "" {
		return nil
	}
	method, key, err := readClientKey(g.Client.KeyFile)
	if err != nil {
		return err
	}
	now := time.Now()
	assertion, err := jwt.NewWithClaims(method, jwt.MapClaims{
		"iss": g.Client.ClientID, "sub": g.Client.ClientID, "aud": g.Issuer,
		"jti": rand.Text(), "iat": now.Unix(), "exp": now.Add(5 * time.Minute).Unix(),
	}).SignedString(key)
	form.Set("client_assertion_type", "urn:ietf:params:oauth:client-assertion-type:jwt-bearer")
	form.Set("client_assertion", assertion)
	return err
}

func readClientKey(path string) (jwt.SigningMethod, any, error) {
	text, err := textfile.ReadSmall(path)
	if err != nil {
		return nil, nil, err
	}
	if key, err := jwt.ParseRSAPrivateKeyFromPEM(text); err == nil {
		return jwt.SigningMethodRS256, key, nil
	}
	if key, err := jwt.ParseECPrivateKeyFromPEM(text); err == nil && key.Params().BitSize == 256 {
		return jwt.SigningMethodES256, key, nil
	}
	return nil, nil, fmt.Errorf("%s does not begin with an unencrypted RSA or P-256 key in PEM: openssl pkey -in FILE prints one", path)
}
