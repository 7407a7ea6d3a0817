// Package toolresult is the format of RFC-ACDP-0019: a proxy's signed statement that
// it saw a tool return a result, and the link to it that the result carries.
package toolresult

import (
	"encoding/base64"
	"errors"
	"fmt"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/internal/jsonrpc"
)

const (
	// Type is the type of the records.
	Type = "acdp:mcp-tool-result"
	// LinkKey is the key in a result's _meta that names its record.
	LinkKey = "io.agentcontextdistributionprotocol/provenance"

	// Version is the record_version.
	Version = "acdp-mcp-tool-result/1"
	// SchemaURI names the schema of the metadata.
	SchemaURI = "https://schemas.agentcontextdistributionprotocol.io/v0.1.0/acdp-mcp-tool-result.schema.json"
	// SaltSize is in bytes.
	SaltSize = 32
)

// The record's limits: in characters, and for MaxCited in ctx_ids.
const (
	MaxTitle    = 500
	MaxName     = 256
	MaxVersion  = 128
	MaxRevision = 64
	MaxCited    = 1000
)

// Find returns the tool's result in a saved document: the result itself, a
// completed task, or the JSON-RPC response with either.
func Find(document canon.Value) (canon.Value, error) {
	for value := document; value.Kind() == canon.Object; value = value.Get("result") {
		if value.Get("content").Exists() || value.Get("structuredContent").Exists() || LinkIn(value).Exists() {
			if value.Get("result").Exists() {
				return canon.Value{}, errors.New(`both a tool's result and a wrapper with another "result"`)
			}
			return value, jsonrpc.CheckResult(value)
		}
	}
	return canon.Value{}, errors.New("not the result of a tool call, nor a response that holds one")
}

// LinkIn returns a result's link.
func LinkIn(result canon.Value) canon.Value { return result.Get("_meta").Get(LinkKey) }

// IsLate reports whether a result's link says "failed". Its record may have come later.
func IsLate(result canon.Value) bool { return LinkIn(result).Get("failed").Bool() }

// EncodeLink returns the link to a record, which has no salt if that is empty.
func EncodeLink(id acdp.ID, contentHash string, salt []byte) []byte {
	link := map[string]any{"ctx_id": id, "content_hash": contentHash, "registry": id.Authority()}
	if len(salt) > 0 {
		link["salt"] = base64.RawURLEncoding.EncodeToString(salt)
	}
	text, _ := canon.Marshal(link) // all of it is ASCII text
	return text
}

// ParseLink returns the record that a link names.
func ParseLink(link canon.Value) (acdp.ID, error) {
	if !link.Exists() {
		return "", errors.New("the result has none: it was not recorded, or its _meta was dropped")
	}
	if err := linkShape.check(link); err != nil {
		return "", err
	}
	id, err := acdp.ParseID(link.Get("ctx_id").Text())
	// Verification holds a record's origin_registry equal to this authority.
	if err == nil && id.Authority() != link.Get("registry").Text() {
		err = errors.New("its registry is not the authority of its ctx_id")
	}
	return id, err
}

// DecodeSalt reads the salt of a link to a record that is salted or not.
func DecodeSalt(text canon.Value, salted bool) ([]byte, error) {
	if text.Exists() != salted {
		return nil, errors.New("the link must have one exactly if the record is salted")
	}
	salt, _ := base64.RawURLEncoding.DecodeString(text.Text())
	if salted && (len(salt) != SaltSize || base64.RawURLEncoding.EncodeToString(salt) != text.Text()) {
		return nil, fmt.Errorf("not the canonical base64url of %d bytes", SaltSize)
	}
	return salt, nil
}
