package acdp

import (
	"cmp"
	"crypto/sha256"
	"encoding/base64"
	"regexp"
	"time"

	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/did"
)

const (
	keyRequestKind     = "acdp-key-attestation-request/1"
	defaultKeyLifetime = 10 * time.Minute
	// MaxTokenBytes is the size of the longest token in a KeyRequest.
	MaxTokenBytes = 16 << 10
)

// A KeyRequest asks a registry to attest a key (RFC-ACDP-0021 §5.1). All of it is a claim.
type KeyRequest struct {
	Controller string
	Workload   did.Workload
	// Token is the workload's OIDC ID token or JWT-SVID. It is a secret until it is spent.
	Token string
	// Lifetime is how long the key is wanted for, in whole seconds. Zero means ten minutes.
	Lifetime time.Duration

	json canon.Value // as it was received
}

var isCompactJWT = regexp.MustCompile(`^[\w-]+\.[\w-]+\.[\w-]+$`).MatchString

var keyRequestShape = closed(members{
	"request_version": oneOf(keyRequestKind),
	"controller":      webDIDText,
	"identity": allOf(
		workloadShape(members{"svid_type?": oneOf("jwt-svid"), "proof": allOf(text(1, MaxTokenBytes), formatted(isCompactJWT, "must be a JWT"))}),
		func(identity canon.Value) *violation {
			if identity.Get("svid_type").Exists() == identity.Get("issuer").Exists() {
				return broken("is required with a SPIFFE ID, and only there").within("svid_type")
			}
			return nil
		}),
	"algorithm":              algorithmText,
	"public_key_jwk":         jwkShape,
	"pop":                    base64Text,
	"requested_ttl_seconds?": integer(1, int64(MaxKeyLifetime/time.Second)),
})

// Sign returns the request for the signer's key, as it is sent to the registry at authority.
func (r KeyRequest) Sign(signer *did.Signer, authority string) ([]byte, error) {
	key := signer.PublicKey()
	proof, err := signer.Sign(r.possession(key, authority))
	if err != nil {
		return nil, err
	}
	identity := r.Workload.Members()
	if identity["proof"] = r.Token; r.Workload.Issuer == "" {
		identity["svid_type"] = "jwt-svid"
	}
	request, err := canon.From(withExtra(nil, object{
		"request_version":       keyRequestKind,
		"controller":            r.Controller,
		"identity":              identity,
		"algorithm":             string(key.Algorithm()),
		"public_key_jwk":        key.JWK(),
		"pop":                   base64.StdEncoding.EncodeToString(proof),
		"requested_ttl_seconds": int64(r.Lifetime / time.Second),
	}))
	if err != nil {
		return nil, err
	}
	return request.Raw(), keyRequestShape.check(request)
}

// possession returns what the key signs, which ties it to one token at one registry.
func (r KeyRequest) possession(key did.PublicKey, authority string) []byte {
	text, _ := canon.Marshal(object{ // a DID that is not UTF-8 fails with the request
		"pop_version": "acdp-key-attestation-pop/1", "controller": r.Controller, "registry_did": RegistryDID(authority),
		"token_hash": r.TokenHash(), "key_fingerprint": key.Fingerprint(),
	})
	return text
}

// TokenHash returns the token's only trace in an attestation.
func (r KeyRequest) TokenHash() string { return hashOf([]byte(r.Token)) }

// ParseKeyRequest reads a request, and checks only its form.
func ParseKeyRequest(text []byte) (KeyRequest, error) {
	request, err := parseAs(keyRequestShape, text)
	if err != nil {
		return KeyRequest{}, err
	}
	workload, _ := did.ReadWorkload(request.Get("identity")) // it has its shape
	return KeyRequest{
		Controller: request.Get("controller").Text(), Workload: workload, Token: request.Get("identity").Get("proof").Text(),
		Lifetime: cmp.Or(time.Duration(intOf(request.Get("requested_ttl_seconds")))*time.Second, defaultKeyLifetime), json: request,
	}, nil
}

// Thumbprint returns the name that RFC 7638 gives the key of a parsed request.
func (r KeyRequest) Thumbprint() string {
	digest := sha256.Sum256(r.json.Get("public_key_jwk").Raw())
	return base64.RawURLEncoding.EncodeToString(digest[:])
}

// ProvenKey returns the key of a parsed request to the registry at authority, if its
// sender holds that key.
func (r KeyRequest) ProvenKey(authority string) (did.PublicKey, error) {
	key, _ := did.ParseJWK(r.json.Get("public_key_jwk")) // the zero key verifies nothing
	proof, err := base64.StdEncoding.Strict().DecodeString(r.json.Get("pop").Text())
	switch {
	case err != nil || !key.Verify(r.possession(key, authority), proof):
		return did.PublicKey{}, &Error{Code: InvalidSignature, Reason: ReasonProofInvalid, Message: "pop does not verify under public_key_jwk"}
	case r.json.Get("algorithm").Text() != string(key.Algorithm()):
		return did.PublicKey{}, Errorf(UnsupportedAlgorithm, "algorithm must be that of public_key_jwk")
	}
	return key, nil
}
