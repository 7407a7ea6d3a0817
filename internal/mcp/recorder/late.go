package recorder

import (
	"cmp"
	"slices"

	"github.com/kedge-acdp/kedge/internal/format/toolresult"
	"github.com/kedge-acdp/kedge/internal/mcp/journal"
	"github.com/kedge-acdp/kedge/trust"
)

// FindLate returns the record of the newest call that fits a result whose link says
// "failed", or nil. It is only a lead, which package trust verifies.
func FindLate(j *journal.Journal, call trust.ToolCall, signers []string) (*trust.LateRecord, error) {
	for entry, err := range j.WithResult(toolresult.Digest(call.Result)) {
		if err != nil {
			return nil, err
		}
		if slices.Contains(signers, entry.Signer) && isOf(entry, call) {
			return &trust.LateRecord{ID: entry.Record, Request: entry.Request, ContentHash: entry.ContentHash, Salt: entry.Salt}, nil
		}
	}
	return nil, nil
}

func isOf(entry journal.Entry, call trust.ToolCall) bool {
	if entry.Tool != cmp.Or(call.Tool, call.Request.Get("params").Get("name").Text(), entry.Tool) {
		return false
	}
	if !call.Request.Exists() {
		return true
	}
	hashes, _ := toolresult.HashRequest(entry.Salt, call.Request) // without a hash it fits nothing
	return hashes.Arguments == entry.ArgumentsHash && (hashes.RequestID == "" || hashes.RequestID == entry.RequestIDHash)
}
