package transport

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/kedge-acdp/kedge/internal/mcp"
	"github.com/kedge-acdp/kedge/internal/mcp/oauth"
	"github.com/kedge-acdp/kedge/internal/safehttp"
)

// A client makes HTTP requests to one server's origin, with the user's credentials.
type client struct {
	address *url.URL
	header  http.Header
	helper  *headersHelper
	login   *oauth.Authorizer
	http    *http.Client
}

func newClient(target mcp.Target, stderr io.Writer) (*client, error) {
	address, err := target.Address()
	if err != nil {
		return nil, err
	}
	network, err := safehttp.NewTransport(target.Network, func(next *url.URL) bool { return safehttp.SameOrigin(next, address) })
	if err != nil {
		return nil, err
	}
	login, err := oauth.NewAuthorizer(target)
	return &client{
		address: address, header: target.Header, helper: &headersHelper{target: target, stderr: stderr}, login: login,
		http: &http.Client{Transport: network, CheckRedirect: stayAtOrigin},
	}, err
}

// stayAtOrigin keeps the user's credentials from reaching another host.
func stayAtOrigin(next *http.Request, via []*http.Request) error {
	switch {
	case !safehttp.SameOrigin(next.URL, via[0].URL):
		return fmt.Errorf("the server redirects to another origin, %s://%s", next.URL.Scheme, next.URL.Host)
	case next.Method != via[0].Method:
		return fmt.Errorf("the server redirects with HTTP %d, which loses the message: give the URL that it redirects to", next.Response.StatusCode)
	case len(via) >= 10:
		return errors.New("too many redirects")
	}
	return nil
}

// do tries once more with fresh credentials, if the server refuses those at hand.
func (c *client) do(ctx context.Context, method string, address *url.URL, header http.Header, body []byte) (*http.Response, error) {
	for mayRetry := true; ; mayRetry = false {
		request, err := http.NewRequestWithContext(ctx, method, address.String(), bytes.NewReader(body))
		if err != nil {
			return nil, err
		}
		sent, err := c.authorize(request, header)
		if err != nil {
			return nil, err
		}
		response, err := c.http.Do(request)
		if failure, ok := errors.AsType[*url.Error](err); ok {
			return nil, failure.Err // without the URL, whose query may hold a key
		}
		if response.StatusCode != http.StatusUnauthorized && response.StatusCode != http.StatusForbidden {
			return response, nil
		}
		retry, err := c.refused(ctx, sent, response, mayRetry)
		if err == nil && !retry {
			return response, nil
		}
		if response.Body.Close(); err != nil {
			return nil, err
		}
	}
}

// credentials are what a request was sent with.
type credentials struct {
	helperRun int
	isUsers   bool // the user gave the Authorization header, so OAuth has no part
	token     string
}

func (c *client) authorize(request *http.Request, header http.Header) (sent credentials, err error) {
	helped, run, err := c.helper.headers(request.Context())
	if err != nil {
		return sent, err
	}
	for _, source := range []http.Header{c.header, helped, header} {
		for name, values := range source {
			request.Header[http.CanonicalHeaderKey(name)] = values
		}
	}
	request.Host = cmp.Or(request.Header.Get("Host"), request.Host)
	sent = credentials{helperRun: run, isUsers: request.Header.Get("Authorization") != "" || c.address.User != nil}
	if !sent.isUsers {
		if sent.token, err = c.login.Token(request.Context()); sent.token != "" {
			request.Header.Set("Authorization", "Bearer "+sent.token)
		}
	}
	return sent, err
}

func (c *client) refused(ctx context.Context, sent credentials, response *http.Response, mayRetry bool) (retry bool, err error) {
	retry = mayRetry && c.helper.expire(sent.helperRun)
	challenge, isAboutLogin := oauth.ChallengeOf(response)
	if sent.isUsers || !isAboutLogin {
		return retry, nil
	}
	if mayRetry {
		if renewed, err := c.login.Renew(ctx, sent.token, challenge); renewed || retry || err != nil {
			return true, err
		}
	}
	return false, c.login.Demand(ctx, sent.token, challenge)
}

// A StatusError is an HTTP status that came in place of an answer.
type StatusError int

func (e StatusError) Error() string {
	text := strings.TrimSpace(fmt.Sprint("HTTP ", int(e), " ", http.StatusText(int(e))))
	if e == http.StatusUnauthorized || e == http.StatusForbidden {
		return text + ": the server wants a credential, and accepts none that it was sent"
	}
	return text
}
