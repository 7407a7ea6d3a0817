// Package attestation is the format in which a server's lock entry is published as
// a signed record. Package trust decides whether one is in force.
//
// The record, called the root, embeds the entry and anchors it and each tool. If
// that is too much for one record, the entry's canonical text and the anchors
// that do not fit go into parts, and the root embeds the list of their ctx_ids
// and content hashes instead.
package attestation

import (
	"crypto/sha256"
	"fmt"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/anchor"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/toollock"
)

// Type is the type of a root and of its parts.
const Type = "kedge:mcp-attestation"

// The values of "format" in the metadata. A change would get a new number.
const (
	WholeFormat = "kedge-mcp-attestation/1"
	SplitFormat = "kedge-mcp-attestation-root/1"
	PartFormat  = "kedge-mcp-attestation-part/1"
)

// MaxParts keeps the list of parts within the limit of one embedded value.
const MaxParts = 150

// LockAnchor returns the anchor of an entry's canonical text.
func LockAnchor(text []byte) acdp.Anchor {
	return acdp.Anchor{Scheme: anchor.MCPLock{}.Name(), Hash: acdp.FormatHash(sha256.Sum256(text))}
}

// ToolAnchors returns the kedge.mcp-tool anchors of pinned tools, without repeats.
func ToolAnchors(tools ...toollock.Tool) []acdp.Anchor {
	var anchors []acdp.Anchor
	seen := map[string]bool{}
	for _, tool := range tools {
		// Two definitions of one name may differ only outside the hash.
		if seen[tool.Hash] {
			continue
		}
		seen[tool.Hash] = true
		digest, _ := anchor.ToolDigest(tool.Definition, tool.HashAlg) // it was hashed when it was pinned
		anchors = append(anchors, acdp.Anchor{Scheme: digest.Scheme, Hash: digest.Hash, Extra: digest.Extra})
	}
	return anchors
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
func IsRoot(record *acdp.Record) bool { return formatOf(record) == WholeFormat || IsSplit(record) }

// IsSplit reports whether record is a root that has parts.
func IsSplit(record *acdp.Record) bool { return formatOf(record) == SplitFormat }

// IsPart reports whether record is a part, which means nothing without its root.
func IsPart(record *acdp.Record) bool { return formatOf(record) == PartFormat }

// LockOf returns the digest that a part's root anchors.
func LockOf(part *acdp.Record) anchor.Digest {
	return anchor.Digest{Scheme: anchor.MCPLock{}.Name(), Hash: part.Metadata().Get("lock").Text()}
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
func Parts(root *acdp.Record) (parts []Part) {
	if !IsSplit(root) {
		return nil
	}
	list, _ := canon.Parse(embeddedIn(root))
	for i, part := range list.Get("parts").Elements() {
		id, err := acdp.ParseID(part.Get("ctx_id").Text())
		if err != nil || id.Authority() != root.ID().Authority() || i == MaxParts {
			return nil // no entry can be put together, which Read reports
		}
		parts = append(parts, Part{id, part.Get("content_hash").Text()})
	}
	return parts
}

// Read returns the entry that a root attests, and calls get for each of its parts.
// An error of its own is a definite no.
func Read(root *acdp.Record, get func(acdp.ID) (*acdp.Record, error)) (*toollock.Entry, error) {
	if !IsRoot(root) {
		return nil, malformed("%s is not the root of a %s in a format that this release knows", root.ID(), Type)
	}
	text := embeddedIn(root)
	if IsSplit(root) {
		text = nil
	}
	for _, part := range Parts(root) {
		record, err := get(part.ID)
		if err != nil {
			return nil, fmt.Errorf("part %s: %w", part.ID, err)
		}
		if record.ContentHash() != part.ContentHash {
			return nil, malformed("%s is not the part that %s names", part.ID, root.ID())
		}
		text = append(text, embeddedIn(record)...)
	}
	if lock := LockAnchor(text); !root.HasAnchor(lock.Scheme, lock.Hash) {
		return nil, malformed("%s does not carry the entry that it anchors", root.ID())
	}
	value, err := canon.Parse(text)
	if err != nil {
		return nil, malformed("the entry in %s: %w", root.ID(), err)
	}
	entry, err := toollock.ParseEntry(value)
	if err != nil {
		return nil, malformed("the entry in %s: %w", root.ID(), err)
	}
	return entry, nil
}

func malformed(format string, args ...any) error {
	return acdp.WithOutcome(acdp.Failed, fmt.Errorf(format, args...))
}
