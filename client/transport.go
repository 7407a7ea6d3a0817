package client

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/safehttp"
)

// The largest answers that the client reads.
const (
	smallAnswer   = 256 << 10                // capabilities, tokens, proofs and search pages
	recordAnswer  = 4 * acdp.MaxRequestBytes // a record with its state, however it is escaped
	lineageAnswer = 64 << 20
)

const (
	maxAttempts  = 4
	firstBackoff = 50 * time.Millisecond // four times as long after each attempt
	// maxPatience is how long one call waits out Retry-After in all.
	maxPatience = 2 * time.Minute
)

// An UnreachableError is a request that got no answer.
type UnreachableError struct {
	Authority string
	Cause     error
}

func (e *UnreachableError) Error() string {
	return fmt.Sprintf("the registry %s is out of reach: %v", e.Authority, e.Cause)
}

func (e *UnreachableError) Unwrap() error { return e.Cause }

// A call is one request to a registry: a GET, or a POST of body.
type call struct {
	authority, path string
	body            []byte
	limit           int64
	token           string
	idempotencyKey  string
	// unrepeatable is set where a second copy might take effect too.
	unrepeatable bool
}

type answer struct {
	status int
	header http.Header
	body   []byte
}

// segment escapes an identifier as one segment of a path.
func segment[T ~string](id T) string { return url.QueryEscape(string(id)) }

// send makes a call, and repeats it after a failure that may pass.
func (c *Client) send(ctx context.Context, request call) (answer, error) {
	failures, backoff, patience := 0, firstBackoff, maxPatience
	for {
		result, err := c.sendOnce(ctx, request)
		if err == nil {
			return result, nil
		}
		var wait time.Duration
		if refusal, ok := errors.AsType[*acdp.Error](err); ok {
			wait = refusal.RetryAfter
		}
		// A request that was told to wait was not acted on, so it is safe to repeat.
		if result.status != http.StatusTooManyRequests || wait == 0 {
			if failures++; failures == maxAttempts || request.unrepeatable || !mayPass(result.status, err) {
				return result, err
			}
			wait = max(wait, backoff/2+rand.N(backoff))
			backoff *= 4
		}
		if patience -= wait; patience < 0 {
			return result, err
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return result, fmt.Errorf("%w, after: %w", ctx.Err(), err)
		}
	}
}

func mayPass(status int, err error) bool {
	if _, unanswered := errors.AsType[*UnreachableError](err); !unanswered {
		return status == http.StatusTooManyRequests || status >= 500 && status != http.StatusNotImplemented
	}
	_, badCertificate := errors.AsType[*tls.CertificateVerificationError](err)
	lookup, failedLookup := errors.AsType[*net.DNSError](err)
	unknownHost := failedLookup && lookup.IsNotFound
	return !badCertificate && !unknownHost
}

func (c *Client) sendOnce(ctx context.Context, request call) (answer, error) {
	httpRequest, err := request.build(ctx)
	if err != nil {
		return answer{}, err
	}
	response, err := c.http.Do(httpRequest) //nolint:bodyclose // ReadBody closes it.
	if err != nil {
		return answer{}, transportError(request.authority, err)
	}
	body, err := safehttp.ReadBody(response, request.limit)
	if err != nil {
		return answer{}, transportError(request.authority, err)
	}
	result := answer{response.StatusCode, response.Header, body}
	if response.StatusCode/100 == 2 {
		return result, nil
	}
	refusal, err := acdp.ParseError(body)
	if err != nil {
		// A proxy's page, or not a registry at all: its status proves nothing.
		refusal = acdp.Errorf(acdp.CrossRegistryResolutionFailed, "HTTP status %d, without an ACDP error", response.StatusCode)
	}
	refusal.RetryAfter = c.retryAfter(response.Header.Get("Retry-After"))
	return result, &refusedError{request.authority, response.StatusCode, refusal}
}

// A refusedError is a registry's answer other than success.
type refusedError struct {
	authority string
	status    int
	refusal   *acdp.Error
}

func (e *refusedError) Error() string {
	return fmt.Sprintf("the registry %s answered: %v", e.authority, e.refusal)
}

func (e *refusedError) Unwrap() error { return e.refusal }

func lacksEndpoint(err error) bool {
	refused, ok := errors.AsType[*refusedError](err)
	return ok && slices.Contains([]int{http.StatusNotFound, http.StatusMethodNotAllowed, http.StatusNotImplemented}, refused.status)
}

func (r call) build(ctx context.Context) (*http.Request, error) {
	method := http.MethodGet
	if r.body != nil {
		method = http.MethodPost
	}
	request, err := http.NewRequestWithContext(ctx, method, "https://"+r.authority+r.path, bytes.NewReader(r.body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept", acdp.MediaType+", application/json")
	switch {
	case strings.HasPrefix(r.path, "/auth/"):
		request.Header.Set("Content-Type", "application/json")
	case r.body != nil:
		request.Header.Set("Content-Type", acdp.MediaType)
	default:
		// A status that a cache has kept may hide a retraction.
		request.Header.Set("Cache-Control", "no-cache")
	}
	if r.token != "" {
		request.Header.Set("Authorization", "Bearer "+r.token)
	}
	if r.idempotencyKey != "" {
		request.Header.Set("Idempotency-Key", r.idempotencyKey)
	}
	return request, nil
}

func transportError(authority string, err error) error {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	if errors.Is(err, ErrRefused) || errors.Is(err, safehttp.ErrTooLarge) {
		return &acdp.Error{Code: acdp.CrossRegistryResolutionFailed, Message: "the registry " + authority, Cause: err}
	}
	return &UnreachableError{authority, err}
}

func (c *Client) retryAfter(header string) time.Duration {
	if seconds, err := strconv.ParseUint(header, 10, 31); err == nil {
		return time.Duration(seconds) * time.Second
	}
	if date, err := http.ParseTime(header); err == nil {
		return max(date.Sub(c.config.Now()), 0)
	}
	return 0
}
