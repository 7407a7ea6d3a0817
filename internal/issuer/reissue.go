package issuer

import (
	"crypto/sha256"
	"encoding/base64"
	"errors"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/protocol"
)

// Reissue signs again a receipt or an event that the registry signed with an earlier
// key (RFC-ACDP-0010 §9). Only the signature changes, so a receipt keeps its leaf.
func (i *Issuer) Reissue(statement canon.Value, earlier did.PublicKey) ([]byte, error) {
	members, err := verifiedMembers(statement, earlier)
	if err != nil {
		return nil, err
	}
	return i.sign(members)
}

// ReissueEventReceipt is Reissue for the receipt of an event that was reissued
// itself, and so has another hash.
func (i *Issuer) ReissueEventReceipt(receipt canon.Value, earlier did.PublicKey, event []byte) ([]byte, error) {
	members, err := verifiedMembers(receipt, earlier)
	if err != nil {
		return nil, err
	}
	members["event_hash"] = acdp.FormatHash(sha256.Sum256(event))
	return i.sign(members)
}

// verifiedMembers returns what key has signed, so that no new signature covers damage.
func verifiedMembers(statement canon.Value, key did.PublicKey) (object, error) {
	signature, err := base64.StdEncoding.DecodeString(statement.Get("signature").Get("value").Text())
	if err != nil || !key.Verify([]byte(protocol.StatementHash(statement)), signature) {
		return nil, errors.New("its signature does not verify")
	}
	members := object{}
	for name, value := range statement.Members() {
		members[name] = value
	}
	delete(members, "signature")
	return members, nil
}
