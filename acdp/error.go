package acdp

import (
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/kedge-acdp/kedge/canon"
)

// A Code is the machine-readable cause of a failure (RFC-ACDP-0007 §5).
type Code string

// The codes of ACDP 0.5.0.
const (
	CrossRegistryResolutionFailed Code = "cross_registry_resolution_failed"
	CursorExpired                 Code = "cursor_expired"
	DataRefHashMismatch           Code = "data_ref_hash_mismatch"
	DuplicatePublish              Code = "duplicate_publish"
	EmbeddedTooLarge              Code = "embedded_too_large"
	HashMismatch                  Code = "hash_mismatch"
	ImmutableField                Code = "immutable_field"
	InternalError                 Code = "internal_error"
	InvalidCursor                 Code = "invalid_cursor"
	InvalidLifecycleTransition    Code = "invalid_lifecycle_transition"
	InvalidLogProof               Code = "invalid_log_proof"
	InvalidReceipt                Code = "invalid_receipt"
	InvalidSignature              Code = "invalid_signature"
	InvalidWitnessCosignature     Code = "invalid_witness_cosignature"
	KeyNotAuthorized              Code = "key_not_authorized"
	KeyResolutionFailed           Code = "key_resolution_failed"
	KeyResolutionUnreachable      Code = "key_resolution_unreachable"
	NotAuthorized                 Code = "not_authorized"
	NotFound                      Code = "not_found"
	NotImplemented                Code = "not_implemented"
	PayloadTooLarge               Code = "payload_too_large"
	RateLimited                   Code = "rate_limited"
	SchemaViolation               Code = "schema_violation"
	SupersededTarget              Code = "superseded_target"
	UnsupportedAlgorithm          Code = "unsupported_algorithm"
	UnsupportedMediaType          Code = "unsupported_media_type"
)

// The reasons that come with SupersededTarget.
const (
	ReasonAlreadySuperseded      = "already_superseded"
	ReasonCrossRegistry          = "cross_registry_supersession_unsupported"
	ReasonLineageMismatch        = "lineage_mismatch"
	ReasonNotFound               = "not_found"
	ReasonRevocationTypeMismatch = "revocation_type_mismatch"
	ReasonVersionMismatch        = "version_mismatch"
)

// ReasonContentWithdrawn comes with InvalidLifecycleTransition where a Kedge registry
// refuses to publish content that has a retracted or superseded copy there.
const ReasonContentWithdrawn = "content_withdrawn"

// ReasonRemovedByPolicy comes with NotFound, and the HTTP status 410, where a Kedge
// registry's operator has withheld a record that the reader could see.
const ReasonRemovedByPolicy = "removed_by_policy"

// ErrWithheld matches, under errors.Is, an Error with ReasonRemovedByPolicy.
var ErrWithheld = errors.New("removed by policy")

// An Error is a failure that the protocol has a code for.
type Error struct {
	Code Code
	// Message goes on the wire, so it never quotes a request.
	Message string
	// Reason refines Code.
	Reason string
	// Field names the member of a subscription that is refused.
	Field string
	// RetryAfter is how long a caller should wait before it tries again.
	RetryAfter time.Duration
	// Remote marks a registry's answer, which is no verdict on a record.
	Remote bool
	// Cause stays in this process, and may quote anything.
	Cause error
}

// Errorf returns an Error with a formatted message.
func Errorf(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

func (e *Error) Error() string {
	if e.Cause != nil {
		return fmt.Sprintf("%s: %v (%s)", e.Message, e.Cause, e.Code)
	}
	return fmt.Sprintf("%s (%s)", e.Message, e.Code)
}

func (e *Error) Unwrap() error { return e.Cause }

// Is lets errors.Is find ErrWithheld.
func (e *Error) Is(target error) bool {
	return target == ErrWithheld && e.Code == NotFound && e.Reason == ReasonRemovedByPolicy
}

// CodeOf returns the code of the first Error in err's chain, or "".
func CodeOf(err error) Code {
	if coded, ok := errors.AsType[*Error](err); ok {
		return coded.Code
	}
	return ""
}

// ReasonOf returns the reason of the first Error in err's chain, or "".
func ReasonOf(err error) string {
	if coded, ok := errors.AsType[*Error](err); ok {
		return coded.Reason
	}
	return ""
}

// HTTPStatus returns the status that a registry answers e with.
func (e *Error) HTTPStatus() int {
	switch e.Code {
	case NotAuthorized, KeyNotAuthorized:
		return http.StatusForbidden
	case NotFound:
		if e.Is(ErrWithheld) {
			return http.StatusGone
		}
		return http.StatusNotFound
	case DuplicatePublish, InvalidLifecycleTransition:
		return http.StatusConflict
	case SupersededTarget:
		if e.Reason == ReasonAlreadySuperseded || e.Reason == ReasonVersionMismatch {
			return http.StatusConflict
		}
	case PayloadTooLarge, EmbeddedTooLarge:
		return http.StatusRequestEntityTooLarge
	case UnsupportedMediaType:
		return http.StatusUnsupportedMediaType
	case RateLimited:
		return http.StatusTooManyRequests
	case InternalError:
		return http.StatusInternalServerError
	case NotImplemented:
		return http.StatusNotImplemented
	case KeyResolutionUnreachable, CrossRegistryResolutionFailed,
		InvalidReceipt, InvalidLogProof, InvalidWitnessCosignature:
		return http.StatusBadGateway
	}
	return http.StatusBadRequest
}

// MarshalJSON returns the error envelope of RFC-ACDP-0007 §4, without Cause.
func (e *Error) MarshalJSON() ([]byte, error) {
	members := object{"code": e.Code, "message": e.Message}
	if e.Reason != "" || e.Field != "" {
		members["details"] = withExtra(nil, object{"reason": e.Reason, "field": e.Field})
	}
	return canon.Marshal(object{"error": members})
}

// ParseError reads an error envelope.
func ParseError(text []byte) (*Error, error) {
	envelope, err := parseAs(errorShape, text)
	if err != nil {
		return nil, err
	}
	members := envelope.Get("error")
	return &Error{
		Code:    Code(members.Get("code").Text()),
		Message: members.Get("message").Text(),
		Reason:  members.Get("details").Get("reason").Text(),
		Remote:  true,
	}, nil
}

// recode gives a failure the code of the thing that failed: a receipt with a bad
// signature is an invalid receipt. What could not be decided stays so.
func recode(code Code, subject string, err error) error {
	if OutcomeOf(err) != Failed {
		return err
	}
	inner, _ := errors.AsType[*Error](err)
	return &Error{Code: code, Message: subject + ": " + inner.Message, Cause: inner.Cause}
}
