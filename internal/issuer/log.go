package issuer

import (
	"fmt"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/internal/protocol"
)

// LogID is [Issuer.LogID] for a caller who does not hold the registry's key.
func LogID(authority, name string) string {
	return acdp.RegistryDID(authority) + protocol.LogIDSeparator + name
}

// Leaf returns the log leaf of a stored receipt. It checks only what the leaf takes
// from it: acdp.Verifier.Audit checks the rest.
func Leaf(receipt []byte) ([]byte, error) {
	parsed, err := canon.Parse(receipt)
	if err == nil {
		parsed, err = parsed.Canonical()
	}
	if err != nil {
		return nil, err
	}
	for _, name := range append(protocol.ReceiptBindings[:], "key_fingerprint") {
		if parsed.Get(name).Text() == "" {
			return nil, fmt.Errorf("%s is required", name)
		}
	}
	return protocol.Leaf(parsed)
}
