package acdp

import (
	"slices"
	"strings"

	"github.com/kedge-acdp/kedge/canon"
)

// abridgedMembers are those of a body that a listing shows, or that its status depends on.
var abridgedMembers = []string{
	"agent_id", "content_hash", "created_at", "ctx_id", "domain", "expires_at", "lineage_id", "origin_registry",
	"signature", "summary", "supersedes", "tags", "title", "type", "version", "visibility",
}

// Abridge frees most of a report's memory, and keeps every verdict. Its record keeps
// its names, signer, type, title, summary, domain, tags, visibility, dates and status.
// It loses the rest, such as its anchors, metadata, events, receipt and proof.
func (r *Report) Abridge() {
	record := r.record
	if record == nil || record.isAbridged {
		return
	}
	// Each text that was read from a document keeps all of that document in memory.
	kept, _ := parse(record.body.Filter(func(name string) bool { return slices.Contains(abridgedMembers, name) }).Raw())
	record.body, record.envelope, record.receipt, record.inclusion, record.isAbridged = kept, canon.Value{}, nil, nil, true
	record.key.ID, record.stated = strings.Clone(record.key.ID), Status(strings.Clone(string(record.stated)))
	record.events = nil
	for i := range r.checks {
		r.checks[i].Detail = strings.Clone(r.checks[i].Detail)
	}
}

// IsAbridged reports whether Report.Abridge has left only part of the record. Verify its
// ID again for all of it.
func (r *Record) IsAbridged() bool { return r.isAbridged }
