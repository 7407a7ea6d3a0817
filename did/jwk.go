package did

import (
	"encoding/base64"
	"errors"
)

// A jwk is a public JSON Web Key.
type jwk struct {
	Type  string `json:"kty"`
	Curve string `json:"crv"`
	X     string `json:"x"`
	Y     string `json:"y,omitempty"`
}

func (k PublicKey) jwk() jwk {
	encode := base64.RawURLEncoding.EncodeToString
	if k.algorithm == P256 {
		return jwk{Type: "EC", Curve: "P-256", X: encode(k.point[:32]), Y: encode(k.point[32:])}
	}
	return jwk{Type: "OKP", Curve: "Ed25519", X: encode(k.point[:32])}
}

func (j jwk) key() (PublicKey, error) {
	x, errX := base64.RawURLEncoding.DecodeString(j.X)
	y, errY := base64.RawURLEncoding.DecodeString(j.Y)
	switch {
	case errX != nil || errY != nil:
		return PublicKey{}, errors.New("the key is not in unpadded base64url")
	case j.Type == "OKP" && j.Curve == "Ed25519":
		return ed25519Key(x)
	case j.Type == "EC" && j.Curve == "P-256":
		return p256Key(x, y)
	}
	return PublicKey{}, errors.New("the key is neither Ed25519 nor P-256")
}

func methodKey(method map[string]any) (key PublicKey, err error) {
	if object, ok := method["publicKeyJwk"].(map[string]any); ok {
		text := func(name string) string { s, _ := object[name].(string); return s }
		key, err = jwk{text("kty"), text("crv"), text("x"), text("y")}.key()
	} else {
		multibase, _ := method["publicKeyMultibase"].(string)
		key, err = parseMultibase(multibase)
	}
	if kind, _ := method["type"].(string); err == nil && !typeFits(kind, key.algorithm) {
		err = ErrKeyType
	}
	return key, err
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
