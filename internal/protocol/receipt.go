package protocol

import (
	"crypto/sha256"
	"maps"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/kedge-acdp/kedge/canon"
)

// ReceiptBindings are the members that a receipt and a log leaf copy from a body.
var ReceiptBindings = [...]string{"ctx_id", "lineage_id", "origin_registry", "created_at", "content_hash"}

// Assigned returns a publish request as a body: with the members that a registry assigns.
func Assigned(request canon.Value, id, lineage, authority, createdAt string) canon.Extended {
	return canon.Extended{Base: request, With: object{
		"ctx_id":          id,
		"lineage_id":      lineage,
		"origin_registry": authority,
		"created_at":      createdAt,
	}}
}

// Leaf returns the log leaf of a well-formed receipt (RFC-ACDP-0012 §4).
func Leaf(receipt canon.Value) ([]byte, error) {
	return LeafOf(maps.Collect(receipt.Members()), StatementHash(receipt))
}

// LeafOf is [Leaf] for a receipt that was just signed, and need not be parsed.
func LeafOf[V any](receipt map[string]V, receiptHash string) ([]byte, error) {
	leaf := object{"leaf_version": LeafKind, "receipt_hash": receiptHash, "key_fingerprint": receipt["key_fingerprint"]}
	for _, name := range ReceiptBindings {
		leaf[name] = receipt[name]
	}
	return canon.Marshal(leaf)
}

// LeafHash returns the hash under which a leaf enters the Merkle tree.
func LeafHash(leaf []byte) [sha256.Size]byte { return tlog.RecordHash(leaf) }
