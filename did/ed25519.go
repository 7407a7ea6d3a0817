package did

import (
	"crypto/ed25519"

	"filippo.io/edwards25519"
)

func verifyEd25519(key *[32]byte, message []byte, signature *[64]byte) bool {
	return !weakPoint(key[:]) && !weakPoint(signature[:32]) && ed25519.Verify(key[:], message, signature[:])
}

func weakPoint(encoded []byte) bool {
	point, err := new(edwards25519.Point).SetBytes(encoded)
	return err != nil || point.MultByCofactor(point).Equal(edwards25519.NewIdentityPoint()) == 1
}
