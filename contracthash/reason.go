package contracthash

import "errors"

// A Reason is the outcome of checking a decision token.
type Reason string

// The reasons, in the order of the checks. The first check that fails decides.
const (
	MissingToken           Reason = "MISSING_TOKEN"
	MalformedToken         Reason = "MALFORMED_TOKEN"
	UnsupportedAlg         Reason = "UNSUPPORTED_ALG"
	SecretUnconfigured     Reason = "SECRET_UNCONFIGURED"
	InvalidSignature       Reason = "INVALID_SIGNATURE"
	MissingClaim           Reason = "MISSING_CLAIM"
	UnsupportedHashAlg     Reason = "UNSUPPORTED_HASH_ALG"
	Expired                Reason = "EXPIRED"
	WrongIssuer            Reason = "WRONG_ISSUER"
	WrongAudience          Reason = "WRONG_AUDIENCE"
	ContractMismatch       Reason = "CONTRACT_MISMATCH"
	HashAlgMismatch        Reason = "HASH_ALG_MISMATCH"
	DefinitionHashMismatch Reason = "DEFINITION_HASH_MISMATCH"
	ActionHashMismatch     Reason = "ACTION_HASH_MISMATCH"
	JTIStoreError          Reason = "JTI_STORE_ERROR"
	ReplayedJTI            Reason = "REPLAYED_JTI"
	OK                     Reason = "OK"
)

// A TokenError says why a token was refused.
type TokenError struct {
	Reason Reason
	Detail string // holds nothing secret, so a server can send it
	Err    error  // the replay store's error, for the server's log
}

func (e *TokenError) Error() string {
	if e.Err != nil {
		return string(e.Reason) + ": " + e.Detail + ": " + e.Err.Error()
	}
	return string(e.Reason) + ": " + e.Detail
}

func (e *TokenError) Unwrap() error { return e.Err }

// ReasonOf returns the reason in an error of [Verifier.Verify], and OK for nil.
func ReasonOf(err error) Reason {
	if err == nil {
		return OK
	}
	if refusal, ok := errors.AsType[*TokenError](err); ok {
		return refusal.Reason
	}
	return MalformedToken
}

func refuse(reason Reason, detail string) *TokenError {
	return &TokenError{Reason: reason, Detail: detail}
}
