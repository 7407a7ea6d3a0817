package cli

import (
	"github.com/spf13/cobra"

	"github.com/kedge-acdp/kedge/did"
)

func (a *app) keyCommands() []*cobra.Command {
	return []*cobra.Command{a.keygenCommand(), a.didCommand(), a.tokenCommand()}
}

// A keyReport is the JSON output of keygen and did.
type keyReport struct {
	DID         string        `json:"did"`
	KeyID       string        `json:"key_id"`
	Algorithm   did.Algorithm `json:"algorithm"`
	Fingerprint string        `json:"fingerprint"`
	File        string        `json:"file"`
}

func (a *app) describeKey(path string, key did.PublicKey) (keyReport, error) {
	id, keyID, err := a.identity.names(key)
	return keyReport{id, keyID, key.Algorithm(), key.Fingerprint(), path}, err
}
