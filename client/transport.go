package client

import (
	"bytes"
	"cmp"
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
	smallAnswer     = 256 << 10                // capabilities, tokens, proofs and search pages
	recordAnswer    = 4 * acdp.MaxRequestBytes // a record with its state, however it is escaped
	bulkAnswerLimit = 2 * recordAnswer
	lineageAnswer   = 64 << 20
)

const (
	maxAttempts  = 4
	firstBackoff = 50 * time.Millisecond // four times as long after each attempt
	// One call waits out Retry-After for so many times the timeout, while no other gets through.
	patienceInTimeouts = 4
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
	method          string // if it is neither
	authority, path string
	body            []byte
	limit           int64
	token           string
	idempotencyKey  string
	// unrepeatable is set where a second copy might take effect too.
	unrepeatable bool
	acceptsGzip  bool
}

type response struct {
	status int
	header http.Header
	body   []byte
	// isProxy is set for a failure that is not in the words of a registry.
	isProxy bool
}

// segment escapes an identifier as one segment of a path.
func segment[T ~string](id T) string { return url.QueryEscape(string(id)) }

// send makes a call, and repeats it after a failure that may pass.
func (c *Client) send(ctx context.Context, request call) (response, error) {
	host := c.hosts.named(request.authority)
	failures, backoff := 0, firstBackoff
	waited, waitingSince := time.Duration(0), time.Now()
	var earlier error
	for {
		began := time.Now()
		result, err := c.sendInTurn(ctx, host, request)
		if err != nil && ctx.Err() != nil && earlier != nil {
			return result, cutShort(ctx, earlier)
		}
		if err == nil || errors.Is(err, ErrGivenUp) || ctx.Err() != nil {
			return result, err
		}
		earlier = err
		var wait time.Duration
		if refusal, ok := errors.AsType[*acdp.Error](err); ok {
			wait = refusal.RetryAfter
		}
		// A request that was told to wait was not acted on, so it is safe to repeat.
		if result.status != http.StatusTooManyRequests || wait == 0 {
			if failures++; failures == maxAttempts || request.unrepeatable || !mayPass(result.status, err) {
				if isOutage(result, err) {
					host.failed(began, err)
				}
				return result, err
			}
			wait = max(wait, backoff/2+rand.N(backoff))
			backoff *= 4
		}
		// Of many calls under one rate limit, some wait long for their turn.
		if host.hasServedSince(waitingSince) {
			waited, waitingSince = 0, time.Now()
		}
		if waited += wait; waited > patienceInTimeouts*c.http.Timeout() {
			return result, err
		}
		if waited >= silenceBeforeNotice {
			host.notice(fmt.Sprintf("waiting to ask again: %v", err))
		}
		select {
		case <-time.After(wait):
		case <-ctx.Done():
			return result, cutShort(ctx, err)
		}
	}
}

// cutShort names the failure that was being repeated, whether ctx ended in the pause
// or in the next attempt.
func cutShort(ctx context.Context, failure error) error {
	return fmt.Errorf("%w, after: %w", ctx.Err(), failure)
}

func (c *Client) sendInTurn(ctx context.Context, host *host, request call) (response, error) {
	leave, err := host.enter(ctx)
	if err != nil {
		return response{}, err
	}
	defer leave()
	began := time.Now()
	result, err := c.sendOnce(ctx, request)
	switch {
	case !isOutage(result, err):
		host.heard(err == nil)
	case errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil:
		host.failed(began, err) // before the next request takes this turn
	}
	return result, err
}

func mayPass(status int, err error) bool {
	if _, unanswered := errors.AsType[*UnreachableError](err); !unanswered {
		return status == http.StatusTooManyRequests || status >= 500 && status != http.StatusNotImplemented
	}
	_, badCertificate := errors.AsType[*tls.CertificateVerificationError](err)
	lookup, failedLookup := errors.AsType[*net.DNSError](err)
	unknownHost := failedLookup && lookup.IsNotFound
	return !badCertificate && !unknownHost && !errors.Is(err, context.DeadlineExceeded)
}

func (c *Client) sendOnce(ctx context.Context, request call) (response, error) {
	httpRequest, err := request.build(ctx)
	if err != nil {
		return response{}, err
	}
	answer, err := c.http.Do(httpRequest) //nolint:bodyclose // readAnswer closes it.
	if err != nil {
		return response{}, transportError(request.authority, err)
	}
	body, err := request.readAnswer(answer)
	if err != nil {
		return response{}, transportError(request.authority, err)
	}
	result := response{status: answer.StatusCode, header: answer.Header, body: body}
	if answer.StatusCode/100 == 2 {
		return result, nil
	}
	refusal, err := acdp.ParseError(body)
	if err != nil {
		// A proxy's page, or not a registry at all: its status proves nothing.
		result.isProxy = true
		refusal = acdp.Errorf(acdp.CrossRegistryResolutionFailed, "HTTP status %d, without an ACDP error", answer.StatusCode)
	}
	refusal.RetryAfter = c.retryAfter(answer.Header.Get("Retry-After"))
	return result, &refusedError{request.authority, answer.StatusCode, refusal}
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
	request, err := http.NewRequestWithContext(ctx, cmp.Or(r.method, method), "https://"+r.authority+r.path, bytes.NewReader(r.body))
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
	if r.acceptsGzip {
		request.Header.Set("Accept-Encoding", "gzip")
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

// maxAge returns how much longer the sender of an answer lets it be kept (RFC 9111).
func maxAge(header http.Header) (allowed time.Duration) {
	for directive := range strings.SplitSeq(strings.ToLower(strings.Join(header.Values("Cache-Control"), ",")), ",") {
		switch name, value, _ := strings.Cut(strings.TrimSpace(directive), "="); name {
		case "no-store", "no-cache":
			return 0
		case "max-age":
			seconds, _ := strconv.ParseUint(value, 10, 31)
			age, _ := strconv.ParseUint(header.Get("Age"), 10, 31)
			allowed = (time.Duration(seconds) - time.Duration(age)) * time.Second
		}
	}
	return allowed
}
