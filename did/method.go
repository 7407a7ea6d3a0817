package did

import (
	"encoding/base64"
	"errors"
	"fmt"

	"github.com/kedge-acdp/kedge/canon"
)

var errUnknownCurve = errors.New("the key is neither Ed25519 nor P-256")

// methodKey reads the key of a verification method.
func methodKey(method canon.Value) (key PublicKey, err error) {
	switch jwk, multibase := method.Get("publicKeyJwk"), method.Get("publicKeyMultibase"); {
	case jwk.Kind() == canon.Object:
		key, err = ParseJWK(jwk)
	case multibase.Kind() == canon.String:
		key, err = parseMultibase(multibase.Text())
	default:
		err = missingKey(method)
	}
	if err == nil && !typeFits(method.Get("type").Text(), key.algorithm) {
		return PublicKey{}, ErrKeyType
	}
	return key, err
}

// missingKey names the older forms of a key, which RFC-ACDP-0001 §5.11 leaves out.
func missingKey(method canon.Value) error {
	for _, member := range []string{"publicKeyBase58", "publicKeyHex", "publicKeyPem", "publicKeyBase64"} {
		if method.Get(member).Kind() == canon.String {
			return fmt.Errorf("the key is in %s, and ACDP allows only publicKeyJwk and publicKeyMultibase; kedge did --document writes it so", member)
		}
	}
	return errors.New("the key has neither publicKeyJwk nor publicKeyMultibase")
}

func typeFits(methodType string, algorithm Algorithm) bool {
	switch methodType {
	case "JsonWebKey2020", "JsonWebKey", "Multikey":
		return true
	case "Ed25519VerificationKey2020", "Ed25519VerificationKey2018":
		return algorithm == Ed25519
	}
	return false
}

// ParseJWK reads a public key in the form of RFC 7517.
func ParseJWK(jwk canon.Value) (PublicKey, error) {
	x, errX := base64.RawURLEncoding.DecodeString(jwk.Get("x").Text())
	y, errY := base64.RawURLEncoding.DecodeString(jwk.Get("y").Text())
	switch family, curve := jwk.Get("kty").Text(), jwk.Get("crv").Text(); {
	case errX != nil || errY != nil:
		return PublicKey{}, errors.New("the key is not in unpadded base64url")
	case family == "OKP" && curve == "Ed25519":
		return ed25519Key(x)
	case family == "EC" && curve == "P-256":
		return p256Key(x, y)
	}
	return PublicKey{}, errUnknownCurve
}

// JWK returns the members of the key that RFC 7638 requires.
func (k PublicKey) JWK() map[string]string {
	encode := base64.RawURLEncoding.EncodeToString
	if k.algorithm == P256 {
		return map[string]string{"kty": "EC", "crv": "P-256", "x": encode(k.point[:32]), "y": encode(k.point[32:])}
	}
	return map[string]string{"kty": "OKP", "crv": "Ed25519", "x": encode(k.point[:32])}
}
