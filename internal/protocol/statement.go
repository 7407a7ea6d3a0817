// Package protocol holds the forms that a registry writes and package acdp verifies,
// so that each is spelled once.
//
// Everything in ACDP is signed the same way: over the text sha256:HEX of the hash of
// its canonical form. This package is the only place that does that.
package protocol

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"fmt"

	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/did"
)

type object = map[string]any

// Each signed statement but the receipt names its kind inside what is signed, so
// that none can pass for another.
const (
	CheckpointKind   = "acdp-log/1"
	EventReceiptKind = "acdp-event-receipt/1"
	HeadReceiptKind  = "acdp-lhr/1"
	LeafKind         = "acdp-log-leaf/1"
)

// The text before the digits of a hash, before the authority in a ctx_id, and before
// the name in a log_id.
const (
	HashPrefix     = "sha256:"
	IDPrefix       = "acdp://"
	LogIDSeparator = "/log/"
)

// FormatHash writes a digest as sha256:HEX.
func FormatHash(digest [sha256.Size]byte) string {
	var text [len(HashPrefix) + 2*sha256.Size]byte
	hex.Encode(text[copy(text[:], HashPrefix):], digest[:])
	return string(text[:])
}

// SignHash returns the member "signature" of what has this hash.
func SignHash(signer *did.Signer, hash string) (map[string]any, error) {
	value, err := signer.Sign([]byte(hash))
	if err != nil {
		return nil, fmt.Errorf("signing: %w", err)
	}
	return object{
		"algorithm": string(signer.PublicKey().Algorithm()),
		"key_id":    signer.KeyID(),
		"value":     base64.StdEncoding.EncodeToString(value),
	}, nil
}

// SignStatement adds a signature over all members of a receipt, an event or a
// checkpoint. It returns the signed statement and the hash that was signed.
func SignStatement(signer *did.Signer, statement map[string]any) (signed []byte, hash string, err error) {
	unsigned, err := canon.Marshal(statement)
	if err != nil {
		return nil, "", err
	}
	hash = FormatHash(sha256.Sum256(unsigned))
	if statement["signature"], err = SignHash(signer, hash); err != nil {
		return nil, "", err
	}
	signed, err = canon.Marshal(statement)
	return signed, hash, err
}

// StatementHash returns the hash that a statement's signature is over. The statement
// must have a canonical form.
func StatementHash(statement canon.Value) string {
	digest, _ := statement.Sum(canon.RFC8785, func(name string) bool { return name != "signature" })
	return FormatHash(digest)
}
