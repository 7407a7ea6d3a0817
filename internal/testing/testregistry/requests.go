package testregistry

import (
	"bytes"
	"io"
	"net/http"
	"net/url"
	"testing"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/did"
)

// A Response is an answer that has been read in full.
type Response struct {
	Status int
	Header http.Header
	Body   []byte
	JSON   canon.Value // missing unless Body is JSON
}

// Code returns the code in an error envelope, or "".
func (r Response) Code() acdp.Code { return acdp.Code(r.JSON.Get("error").Get("code").Text()) }

// Do sends one request. The headers are pairs of name and value, where an empty
// value leaves the header out. A body is sent as ACDP's media type by default.
// Do may be called from any goroutine: without an answer it fails the test and
// returns the zero Response.
func (r *Registry) Do(t testing.TB, method, path string, body []byte, headers ...string) Response {
	t.Helper()
	response, err := r.do(method, path, body, headers)
	if err != nil {
		t.Error(err)
	}
	return response
}

func (r *Registry) do(method, path string, body []byte, headers []string) (Response, error) {
	request, err := http.NewRequest(method, r.URL+path, bytes.NewReader(body))
	if err != nil {
		return Response{}, err
	}
	if body != nil {
		request.Header.Set("Content-Type", acdp.MediaType)
	}
	for i := 0; i < len(headers); i += 2 {
		if request.Header.Del(headers[i]); headers[i+1] != "" {
			request.Header.Set(headers[i], headers[i+1])
		}
	}
	response, err := r.server.Client().Do(request)
	if err != nil {
		return Response{}, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	parsed, _ := canon.Parse(text)
	return Response{response.StatusCode, response.Header, text, parsed}, err
}

// Read sends a GET with a token from LogIn, or "" for an anonymous reader.
func (r *Registry) Read(t testing.TB, token, path string) Response {
	t.Helper()
	if token != "" {
		token = "Bearer " + token
	}
	return r.Do(t, http.MethodGet, path, nil, "Authorization", token)
}

// Path returns the path of a record.
func Path(id acdp.ID) string { return "/contexts/" + url.QueryEscape(string(id)) }

// Publish signs and publishes a draft, which must succeed.
func (r *Registry) Publish(t testing.TB, signer *did.Signer, draft acdp.Draft) acdp.ID {
	t.Helper()
	request, err := draft.Sign(signer)
	check(t, err)
	answer := r.succeed(t, "/contexts", request.JSON())
	return acdp.ID(answer.Get("ctx_id").Text())
}

// LogIn returns a bearer token for the signer.
func (r *Registry) LogIn(t testing.TB, signer *did.Signer) string {
	t.Helper()
	answer, err := r.Challenge(t, signer.DID()).Answer(signer)
	check(t, err)
	return r.succeed(t, "/auth/token", answer).Get("token").Text()
}

// Challenge asks for a login challenge.
func (r *Registry) Challenge(t testing.TB, agent string) acdp.Challenge {
	t.Helper()
	request, err := canon.Marshal(map[string]any{"agent_id": agent})
	check(t, err)
	answer := r.succeed(t, "/auth/challenge", request)
	expiresAt, _ := answer.Get("expires_at").Int()
	return acdp.Challenge{Nonce: answer.Get("nonce").Text(), Agent: agent, Authority: r.Authority(), ExpiresAt: expiresAt}
}

func (r *Registry) succeed(t testing.TB, path string, request []byte) canon.Value {
	t.Helper()
	response := r.Do(t, http.MethodPost, path, request)
	if response.Status != http.StatusOK && response.Status != http.StatusCreated {
		t.Fatalf("POST %s: %d %s", path, response.Status, response.Body)
	}
	return response.JSON
}
