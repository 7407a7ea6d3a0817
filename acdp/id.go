package acdp

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/protocol"
)

const (
	idPrefix      = protocol.IDPrefix
	lineagePrefix = "lin:"
	hashPrefix    = protocol.HashPrefix
)

// An ID is a ctx_id, which names one record: acdp://AUTHORITY/UUID.
type ID string

// ParseID checks that text is a ctx_id.
func ParseID(text string) (ID, error) {
	if !isID(text) {
		return "", Errorf(SchemaViolation, "a ctx_id %s", idRule)
	}
	return ID(text), nil
}

// Authority returns the host name of the registry that assigned id.
func (id ID) Authority() string {
	authority, _, _ := strings.Cut(strings.TrimPrefix(string(id), idPrefix), "/")
	return authority
}

// Lineage returns the lineage that begins with id as its first version.
func (id ID) Lineage() LineageID {
	return LineageID(lineagePrefix + hashOf([]byte(id)))
}

// A LineageID names all versions of a record: lin:sha256:HEX.
type LineageID string

// ParseLineageID checks that text is a lineage_id.
func ParseLineageID(text string) (LineageID, error) {
	if !isLineageID(text) {
		return "", Errorf(SchemaViolation, "a lineage_id %s", lineageRule)
	}
	return LineageID(text), nil
}

// CheckAuthority reports why a name cannot be a registry's authority.
func CheckAuthority(name string) error {
	if !isHostname(name) {
		return fmt.Errorf("the authority %q %s", name, hostnameRule)
	}
	return nil
}

// RegistryDID returns the DID of the registry with the given authority.
func RegistryDID(authority string) string { return did.Web(authority) }

// FormatHash writes a SHA-256 digest as ACDP does: sha256:HEX.
func FormatHash(digest [sha256.Size]byte) string { return protocol.FormatHash(digest) }

// digestOf undoes FormatHash, on text that IsHash has accepted.
func digestOf(hash string) (digest [sha256.Size]byte) {
	_, _ = hex.Decode(digest[:], []byte(hash[len(hashPrefix):]))
	return digest
}

func hashOf(data []byte) string { return FormatHash(sha256.Sum256(data)) }
