package acdp

import (
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/protocol"
)

// The shapes of what a registry sends.

var receiptShape = closed(members{
	"registry_did":    didText,
	"ctx_id":          idText,
	"lineage_id":      lineageText,
	"origin_registry": hostnameText,
	"created_at":      exactTimeText,
	"content_hash":    hashText,
	"key_fingerprint": hashText,
	"signature":       signatureShape,
})

var headReceiptShape = closed(members{
	"receipt_version": oneOf(protocol.HeadReceiptKind),
	"registry_did":    didText,
	"lineage_id":      lineageText,
	"head_ctx_id":     idText,
	"head_version":    atLeast(1),
	"head_status": allOf(wordText, formatted(
		func(status string) bool { return Status(status) != Superseded && Status(status) != Retracted },
		"must not be superseded or retracted")),
	"as_of":     exactTimeText,
	"signature": signatureShape,
})

var eventShape = closed(members{
	"event_id":    uuidText,
	"ctx_id":      idText,
	"event_type":  wordText,
	"occurred_at": exactTimeText,
	"actor":       didText,
	"reason?":     text(0, 1024),
	"signature?":  signatureShape,
})

var eventReceiptShape = closed(members{
	"receipt_type": oneOf(protocol.EventReceiptKind),
	"registry_did": didText,
	"ctx_id":       idText,
	"event_id":     uuidText,
	"event_hash":   hashText,
	"index":        atLeast(0),
	"accepted_at":  exactTimeText,
	"signature":    signatureShape,
})

// stateShape leaves each event receipt to its own verdict.
var stateShape = allOf(
	open(members{
		"status":            wordText,
		"lifecycle_events?": list(eventShape, 1, unbounded),
		"event_receipts?":   list(anything, 1, unbounded),
	}),
	func(state canon.Value) *violation {
		if state.Get("event_receipts").Exists() && !state.Get("lifecycle_events").Exists() {
			return broken("is required with event_receipts").within("lifecycle_events")
		}
		return nil
	},
)

var checkpointShape = closed(members{
	"checkpoint_version": oneOf(protocol.CheckpointKind),
	"log_id":             logIDText,
	"tree_size":          atLeast(0),
	"root_hash":          hashText,
	"timestamp":          exactTimeText,
	"signature":          signatureShape,
})

var inclusionShape = closed(members{
	"log_id":              logIDText,
	"leaf_index":          atLeast(0),
	"tree_size":           atLeast(1),
	"inclusion_path":      list(hashText, 0, unbounded),
	"log_checkpoint":      checkpointShape,
	"leaf?":               anything, // never read: a verifier builds its own
	"witness_signatures?": anything,
})

var consistencyShape = open(members{
	"log_id":           logIDText,
	"first_tree_size":  atLeast(1),
	"second_tree_size": atLeast(1),
	"consistency_path": list(hashText, 0, unbounded),
})

var acceptanceShape = closed(members{
	"ctx_id":            idText,
	"lineage_id":        lineageText,
	"version":           atLeast(1),
	"created_at":        timeText,
	"status":            wordText,
	"registry_receipt?": anything,
})

var pageShape = closed(members{
	"matches": list(closed(members{
		"ctx_id":      idText,
		"lineage_id":  lineageText,
		"agent_id":    didText,
		"title":       text(0, 500),
		"summary?":    text(0, 1000),
		"type":        typeText,
		"domain?":     anyText,
		"created_at":  timeText,
		"status":      wordText,
		"visibility?": oneOf(Public, Restricted, Private),
	}), 0, unbounded),
	"next_cursor?":    anyText,
	"total_estimate?": atLeast(0),
})

var errorShape = closed(members{
	"error": closed(members{"code": wordText, "message": anyText, "details?": open(nil)}),
})

var capabilitiesShape = allOf(
	open(members{
		"acdp_version":                   versionText,
		"registry_did":                   didText,
		"supported_signature_algorithms": allOf(set(algorithmText, 1, unbounded), including(string(did.Ed25519))),
		"supported_did_methods":          allOf(set(anyText, 1, unbounded), including("did:web")),
		"profiles":                       allOf(set(matching(`^acdp-[a-z][a-z0-9-]{0,58}$`, "must be a profile's name"), 1, unbounded), including(ProfileCore)),
		"read_authentication_methods?":   set(allOf(wordText, text(2, 64)), 0, unbounded),
		"anonymous_public_reads?":        boolean,
		"supports_idempotency_key?":      boolean,
		"limits": open(members{
			"max_payload_bytes":               atLeast(1024),
			"max_embedded_bytes":              integer(MaxEmbeddedBytes, MaxEmbeddedBytes),
			"idempotency_key_ttl_seconds?":    integer(24*3600, 7*24*3600),
			"max_publish_per_minute?":         atLeast(1),
			"max_reads_per_minute?":           atLeast(1),
			"max_anonymous_reads_per_minute?": atLeast(1),
		}),
	}),
	func(capabilities canon.Value) *violation {
		switch idempotent := capabilities.Get("supports_idempotency_key").Bool(); {
		case idempotent && !capabilities.Get("limits").Get("idempotency_key_ttl_seconds").Exists():
			return broken("is required with supports_idempotency_key").within("limits.idempotency_key_ttl_seconds")
		case !idempotent && declares(capabilities, "0.3.0"):
			return broken("must be true from ACDP 0.3.0 on").within("supports_idempotency_key")
		}
		return nil
	},
)
