package safehttp

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
)

var (
	// ErrRefused marks what the guard will not fetch. Trying again does not help.
	ErrRefused = errors.New("refused for safety")

	// ErrPrivate is the refusal that an allowed host or a route lifts. It does
	// not name the address, since the error may go back to the stranger.
	ErrPrivate = refuse("the host has a private or reserved address")

	errCredentials = refuse("the address holds a user name or password")
)

type refusal struct{ reason string }

func refuse(reason string) error { return &refusal{reason} }

func (r *refusal) Error() string { return fmt.Sprintf("%v: %s", ErrRefused, r.reason) }
func (r *refusal) Unwrap() error { return ErrRefused }

// Summarize wraps an error of [Client.Do] in one that names only the kind of
// failure. Those of net/http quote what the server sent and local addresses.
func Summarize(err error) error { return &summary{kindOf(err), err} }

type summary struct {
	kind  string
	cause error
}

func (s *summary) Error() string { return s.kind }
func (s *summary) Unwrap() error { return s.cause }

func kindOf(err error) string {
	if refused, ok := errors.AsType[*refusal](err); ok {
		return refused.Error()
	}
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return "the host's name does not resolve"
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return "the host's certificate is not trusted"
	}
	if errors.Is(err, http.ErrSchemeMismatch) {
		return "the host does not speak HTTPS"
	}
	if failure, ok := errors.AsType[net.Error](err); ok && failure.Timeout() || errors.Is(err, context.DeadlineExceeded) {
		return "the host did not answer in time"
	}
	return "the connection failed"
}
