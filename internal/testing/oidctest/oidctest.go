// Package oidctest is an OIDC issuer on loopback, with a token service like GitHub Actions'.
package oidctest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"sync"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/golang-jwt/jwt/v5"
)

// Bearer is what the token service at /token?subject=SUBJECT demands.
const Bearer = "the-runner's-secret"

// An Issuer signs tokens with ES256. It is safe for concurrent use.
type Issuer struct {
	// URL is its name, which must be https. It is reached at Base, through Routes.
	URL, Base string
	Routes    map[string]string

	now func() time.Time

	mu    sync.Mutex
	state State
}

// State is what a test may read and change.
type State struct {
	Key      *ecdsa.PrivateKey
	KeysURL  string
	IsDown   bool
	Requests int
}

// Start runs an issuer until the function that it gives cleanup is called.
func Start(cleanup func(func()), now func() time.Time) *Issuer {
	i := &Issuer{now: now}
	server := httptest.NewServer(i)
	cleanup(server.Close)
	address := server.Listener.Addr().String()
	i.URL, i.Base, i.Routes = "https://"+address, server.URL, map[string]string{address: server.URL}
	i.Change(func(s *State) { s.Key, s.KeysURL = NewKey(), i.URL+"/keys" })
	return i
}

// NewKey returns a value for State.Key.
func NewKey() *ecdsa.PrivateKey { return must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)) }

// Change returns the state after a change, which may be nil.
func (i *Issuer) Change(change func(*State)) State {
	i.mu.Lock()
	defer i.mu.Unlock()
	if change != nil {
		change(&i.state)
	}
	return i.state
}

// Token returns a new token that lasts an hour, with some claims added or replaced.
func (i *Issuer) Token(subject, audience string, others map[string]any) string {
	claims := jwt.MapClaims{"iss": i.URL, "sub": subject, "aud": audience, "jti": rand.Text(), "iat": i.now().Unix(), "exp": i.now().Add(time.Hour).Unix()}
	maps.Copy(claims, others)
	return must(jwt.NewWithClaims(jwt.SigningMethodES256, claims).SignedString(i.Change(nil).Key))
}

func (i *Issuer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var answer any
	switch state := i.Change(func(s *State) { s.Requests++ }); {
	case state.IsDown:
		w.WriteHeader(http.StatusServiceUnavailable)
	case r.URL.Path == "/.well-known/openid-configuration":
		answer = map[string]any{"issuer": i.URL, "jwks_uri": state.KeysURL}
	case r.URL.Path == "/keys":
		answer = jose.JSONWebKeySet{Keys: []jose.JSONWebKey{{Key: state.Key.Public()}}}
	case r.URL.Path == "/token" && r.Header.Get("Authorization") == "Bearer "+Bearer:
		answer = map[string]any{"value": i.Token(r.FormValue("subject"), r.FormValue("audience"), nil)}
	default:
		w.WriteHeader(http.StatusForbidden)
	}
	_ = json.NewEncoder(w).Encode(answer)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
