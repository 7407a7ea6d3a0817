package did

import (
	"bytes"
	"errors"
	"fmt"
	"strings"

	"github.com/mr-tron/base58"
)

const (
	keyPrefix = "did:key:"

	// Multicodec codes, as varints.
	ed25519Codec = "\xed\x01"
	p256Codec    = "\x80\x24"

	// Decoding base58 takes quadratic time, and no supported key is this long.
	maxMultibase = 64
)

// IsKey reports whether a DID or DID URL has the method did:key.
func IsKey(did string) bool { return strings.HasPrefix(did, keyPrefix) }

// DID returns the key's did:key.
func (k PublicKey) DID() string { return keyPrefix + k.multibase() }

func (k PublicKey) multibase() string {
	codec := ed25519Codec
	if k.algorithm == P256 {
		codec = p256Codec
	}
	return "z" + base58.Encode(append([]byte(codec), k.Bytes()...))
}

// ParseKey returns the key that a did:key without a fragment stands for.
func ParseKey(did string) (PublicKey, error) {
	multibase, ok := strings.CutPrefix(did, keyPrefix)
	if !ok {
		return PublicKey{}, errors.New("not a did:key")
	}
	key, err := parseMultibase(multibase)
	if err != nil {
		return PublicKey{}, fmt.Errorf("invalid did:key: %w", err)
	}
	return key, nil
}

// KeyMethod resolves a key id of the form did:key:KEY#KEY, from its text alone.
func KeyMethod(keyID string) (Method, error) {
	did, fragment, _ := strings.Cut(keyID, "#")
	key, err := ParseKey(did)
	if err != nil {
		return Method{}, err
	}
	if fragment != did[len(keyPrefix):] {
		return Method{}, errors.New("the key id of a did:key must repeat the key as its fragment")
	}
	return Method{ID: keyID, Key: key, Current: true}, nil
}

func parseMultibase(multibase string) (PublicKey, error) {
	digits, ok := strings.CutPrefix(multibase, "z")
	if !ok {
		return PublicKey{}, errors.New("the key does not start with z, for base58")
	}
	if len(digits) > maxMultibase {
		return PublicKey{}, errUnknownCurve
	}
	decoded, err := base58.Decode(digits)
	if err != nil {
		return PublicKey{}, errors.New("the key is not base58")
	}
	if raw, ok := bytes.CutPrefix(decoded, []byte(ed25519Codec)); ok {
		return ed25519Key(raw)
	}
	if raw, ok := bytes.CutPrefix(decoded, []byte(p256Codec)); ok {
		return compressedP256Key(raw)
	}
	return PublicKey{}, errUnknownCurve
}
