package records

import (
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/cli/identity"
)

// A keyReport is the JSON output of keygen and did.
type keyReport struct {
	DID         string        `json:"did"`
	KeyID       string        `json:"key_id"`
	Algorithm   did.Algorithm `json:"algorithm"`
	Fingerprint string        `json:"fingerprint"`
	File        string        `json:"file"`
}

func describeKey(user *identity.User, path string, key did.PublicKey) (keyReport, error) {
	id, keyID, err := user.Names(key)
	return keyReport{id, keyID, key.Algorithm(), key.Fingerprint(), path}, err
}
