package did

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/sha256"
	"encoding/asn1"
	"errors"
	"math/big"
	"slices"
)

var errNotP256 = errors.New("the key is not a point on P-256")

// p256Key takes affine coordinates of 32 bytes each.
func p256Key(x, y []byte) (PublicKey, error) {
	if len(x) != 32 || len(y) != 32 {
		return PublicKey{}, errors.New("each coordinate of a P-256 key has 32 bytes")
	}
	key := PublicKey{algorithm: P256, point: [64]byte(slices.Concat(x, y))}
	if _, err := parseP256(&key.point); err != nil {
		return PublicKey{}, errNotP256
	}
	return key, nil
}

func compressedP256Key(compressed []byte) (PublicKey, error) {
	x, y := elliptic.UnmarshalCompressed(elliptic.P256(), compressed)
	if x == nil {
		return PublicKey{}, errNotP256
	}
	return PublicKey{algorithm: P256, point: [64]byte(joinFixedWidth(x, y))}, nil
}

func parseP256(point *[64]byte) (*ecdsa.PublicKey, error) {
	return ecdsa.ParseUncompressedPublicKey(elliptic.P256(), append([]byte{4}, point[:]...))
}

func verifyP256(point *[64]byte, message, signature []byte) bool {
	key, err := parseP256(point)
	if err != nil {
		return false
	}
	digest := sha256.Sum256(message)
	return ecdsa.Verify(key, digest[:], new(big.Int).SetBytes(signature[:32]), new(big.Int).SetBytes(signature[32:]))
}

// p256WireForm turns the DER that every crypto.Signer returns into r and the lower s.
func p256WireForm(der []byte) ([]byte, error) {
	var pair struct{ R, S *big.Int }
	order := elliptic.P256().Params().N
	inRange := func(n *big.Int) bool { return n.Sign() > 0 && n.Cmp(order) < 0 }
	if rest, err := asn1.Unmarshal(der, &pair); err != nil || len(rest) > 0 || !inRange(pair.R) || !inRange(pair.S) {
		return nil, errors.New("the key did not return an ECDSA signature in DER")
	}
	if negated := new(big.Int).Sub(order, pair.S); negated.Cmp(pair.S) < 0 {
		pair.S = negated
	}
	return joinFixedWidth(pair.R, pair.S), nil
}

func joinFixedWidth(first, second *big.Int) []byte {
	joined := make([]byte, 64)
	first.FillBytes(joined[:32])
	second.FillBytes(joined[32:])
	return joined
}
