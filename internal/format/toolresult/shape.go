package toolresult

import (
	"fmt"

	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/internal/format/provenance"
)

// CheckMetadata refuses metadata that is not of this Version.
func CheckMetadata(metadata canon.Value) error {
	if err := recordShape.Check(metadata); err != nil {
		return fmt.Errorf("not an %s record: %w", Version, err)
	}
	return nil
}

var (
	serverShape = provenance.Shape{
		"name": provenance.IsText(MaxName), "version": provenance.Optional(provenance.IsText(MaxVersion)),
		"transport": provenance.IsOneOf("stdio", "streamable-http", "sse"), "endpoint_hash": provenance.IsHash,
	}
	recordShape = provenance.Shape{
		"record_version": provenance.IsOneOf(Version), "mcp_protocol_version": provenance.IsText(MaxRevision),
		"server": func(v canon.Value) bool { return serverShape.Check(v) == nil }, "tool": provenance.IsText(MaxName),
		"arguments_hash": provenance.IsHash, "result_hash": provenance.IsHash, "request_id_hash": provenance.Optional(provenance.IsHash),
		"is_error": provenance.IsBool, "salted": provenance.IsBool, "embedded": provenance.IsBool, "started_at": provenance.IsTime, "completed_at": provenance.IsTime,
	}
)
