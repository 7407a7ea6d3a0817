// Package toolresult is the format of RFC-ACDP-0019: a proxy's signed statement that
// it saw a tool return a result, and the link to it that the result carries.
package toolresult

import (
	"errors"

	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/internal/format/provenance"
	"github.com/kedge-acdp/kedge/internal/jsonrpc"
)

const (
	// Type is the type of the records.
	Type = "acdp:mcp-tool-result"
	// Version is the record_version.
	Version = "acdp-mcp-tool-result/1"
	// SchemaURI names the schema of the metadata.
	SchemaURI = "https://schemas.agentcontextdistributionprotocol.io/v0.1.0/acdp-mcp-tool-result.schema.json"
)

// The record's limits, in characters.
const (
	MaxName     = 256
	MaxVersion  = 128
	MaxRevision = 64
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
func LinkIn(result canon.Value) canon.Value { return result.Get("_meta").Get(provenance.LinkKey) }

// IsLate reports whether a result's link says "failed". Its record may have come later.
func IsLate(result canon.Value) bool { return LinkIn(result).Get("failed").Bool() }

// ErrNoLink is why a result without a link cannot be verified.
var ErrNoLink = errors.New("the result has none: it was not recorded, or its _meta was dropped")
