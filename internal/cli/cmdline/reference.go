package cmdline

import (
	"context"
	"fmt"
	"strings"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/cli/exit"
	"github.com/kedge-acdp/kedge/internal/explorer/address"
)

// ParseID reads a ctx_id that a user typed or pasted, or the address of the record's page.
func ParseID(argument string) (acdp.ID, error) {
	if id, isPage := address.Record(strings.TrimSpace(argument)); isPage {
		return id, nil
	}
	id, err := acdp.ParseID(strings.TrimSpace(argument))
	if err != nil {
		return "", exit.WithFix(fmt.Errorf("%q is not a ctx_id", argument), "a ctx_id is what kedge publish prints: acdp://AUTHORITY/UUID")
	}
	return id, nil
}

// A Reference names a record by its ctx_id, or as the current version of a lineage.
type Reference struct {
	ID      acdp.ID
	Lineage acdp.LineageID
}

// IsReference tells a reference from the name of a file.
func IsReference(argument string) bool {
	_, isPage := address.Record(strings.TrimSpace(argument))
	return isPage || strings.HasPrefix(argument, "acdp:") || strings.HasPrefix(argument, "lin:")
}

// ParseReference reads a ctx_id or a lineage_id.
func ParseReference(argument string) (ref Reference, err error) {
	if strings.HasPrefix(argument, "lin:") {
		ref.Lineage, err = acdp.ParseLineageID(strings.TrimSpace(argument))
	} else {
		ref.ID, err = ParseID(argument)
	}
	return ref, err
}

// Verify fetches and verifies the record that r names.
func (r Reference) Verify(ctx context.Context, c *client.Client) *acdp.Report {
	if r.Lineage != "" {
		return c.Current(ctx, c.Authority(), r.Lineage)
	}
	return c.Verify(ctx, r.ID)
}

// ParseKey reads the name of a key: its fingerprint, or its did:key, which it then returns too.
func ParseKey(argument string) (fingerprint, keyDID string, err error) {
	if hash := strings.ToLower(argument); acdp.IsHash(hash) {
		return hash, "", nil
	}
	key, err := did.ParseKey(argument)
	if err != nil {
		return "", "", exit.WithFix(fmt.Errorf("%q is neither a fingerprint nor a did:key", argument),
			"a fingerprint is sha256: and 64 hex digits; kedge did --fingerprint prints a key's")
	}
	return key.Fingerprint(), argument, nil
}
