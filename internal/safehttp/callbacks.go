package safehttp

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"
)

const callbackTimeout = 10 * time.Second

// Callbacks posts to URLs that strangers chose, under the rules of RFC-ACDP-0018 §8.3.
// It keeps no connection, so each delivery passes the guard anew. It follows no route and
// no redirect, and reads no answer's body.
type Callbacks struct {
	guard  *guard
	client *http.Client
}

// NewCallbacks checks the configuration and returns a client for it.
func NewCallbacks(config Config) (*Callbacks, error) {
	guard, err := newGuard(config)
	if err != nil {
		return nil, err
	}
	transport := newTransport(&tls.Config{RootCAs: config.RootCAs}, guard.dialChecked)
	transport.DisableKeepAlives, transport.ForceAttemptHTTP2 = true, false
	return &Callbacks{guard, &http.Client{
		Transport: transport, Timeout: callbackTimeout,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}, nil
}

// Check refuses a URL that Post would refuse now. It makes no connection.
func (c *Callbacks) Check(ctx context.Context, rawURL string) error {
	address, err := parseCallback(rawURL)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	_, err = c.guard.checkedAddresses(ctx, strings.ToLower(address.Hostname()), cmp.Or(address.Port(), "443"))
	return err
}

func parseCallback(rawURL string) (*url.URL, error) {
	address, err := url.Parse(rawURL)
	if err != nil {
		return nil, err
	}
	return address, checkHTTPS(address)
}

// Post returns nil if the receiver answers with a success.
func (c *Callbacks) Post(ctx context.Context, rawURL string, header map[string]string, body []byte) error {
	if _, err := parseCallback(rawURL); err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(withPin(ctx), http.MethodPost, rawURL, bytes.NewReader(body))
	if err != nil {
		return err
	}
	for name, value := range header {
		request.Header.Set(name, value)
	}
	response, err := c.client.Do(request)
	if err != nil {
		return err
	}
	if response.Body.Close(); response.StatusCode/100 != 2 {
		return fmt.Errorf("HTTP status %d", response.StatusCode)
	}
	return nil
}
