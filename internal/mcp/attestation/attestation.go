// Package attestation publishes a server's lock entry as a signed record, and
// reads approvals back from the head of that record's lineage.
//
// The record, called the root, embeds the entry and anchors it and each tool. If
// that is too much for one record, the entry's canonical text and the anchors
// that do not fit go into parts, and the root embeds the list of their ctx_ids
// and content hashes instead.
package attestation

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"strings"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/anchor"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/toollock"
)

// Type is the type of a root and of its parts.
const Type = "kedge:mcp-attestation"

// The values of "format" in the metadata. A change would get a new number.
const (
	wholeFormat = "kedge-mcp-attestation/1"
	splitFormat = "kedge-mcp-attestation-root/1"
	partFormat  = "kedge-mcp-attestation-part/1"
)

// maxParts keeps the list of parts within the limit of one embedded value.
const maxParts = 150

var lockScheme = anchor.MCPLock{}.Name()

// ToolAnchors returns the kedge.mcp-tool anchors of pinned tools, without repeats.
func ToolAnchors(tools ...toollock.Tool) []acdp.Anchor {
	var anchors []acdp.Anchor
	for i, tool := range tools {
		// Two definitions of one name may differ only outside the hash.
		if i > 0 && tool.Hash == tools[i-1].Hash {
			continue
		}
		digest, _ := anchor.ToolDigest(tool.Definition, tool.HashAlg) // it was hashed when it was pinned
		anchors = append(anchors, acdp.Anchor{Scheme: digest.Scheme, Hash: digest.Hash, Extra: digest.Extra})
	}
	return anchors
}

// serverTag lets a search find the roots of one server, whose name may be any text.
func serverTag(name string) string {
	sum := sha256.Sum256([]byte(name))
	return "mcp-server-" + hex.EncodeToString(sum[:8])
}

// Server returns the name under which a root or a part attests its server.
func Server(record *acdp.Record) string { return record.Metadata().Get("server").Text() }

func formatOf(record *acdp.Record) string {
	if record.Type() != Type {
		return ""
	}
	return record.Metadata().Get("format").Text()
}

// IsRoot reports whether record is the root of an attestation in a known format.
func IsRoot(record *acdp.Record) bool {
	return formatOf(record) == wholeFormat || formatOf(record) == splitFormat
}

func embeddedIn(record *acdp.Record) []byte {
	if refs := record.DataRefs(); len(refs) > 0 {
		return refs[0].Embedded
	}
	return nil
}

// A Part is a record that a root names.
type Part struct {
	ID          acdp.ID
	ContentHash string
}

// Parts returns the parts of a split root, and nothing for any other record.
// They must be retracted and republished with it.
func Parts(root *acdp.Record) (parts []Part) {
	if formatOf(root) != splitFormat {
		return nil
	}
	list, _ := canon.Parse(embeddedIn(root))
	for i, part := range list.Get("parts").Elements() {
		id, err := acdp.ParseID(part.Get("ctx_id").Text())
		if err != nil || id.Authority() != root.ID().Authority() || i == maxParts {
			return nil // no entry can be put together, which Read reports
		}
		parts = append(parts, Part{id, part.Get("content_hash").Text()})
	}
	return parts
}

func title(name, suffix string) string {
	return strings.TrimSpace(fmt.Sprintf("MCP attestation: %.200s %s", name, suffix))
}
