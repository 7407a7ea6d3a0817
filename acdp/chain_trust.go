package acdp

import "github.com/kedge-acdp/kedge/canon"

// This file has what a trust report (RFC-ACDP-0020 §8) needs of a chain.

// TrustLists returns the records in the bundle that claim to be an issuer's trust lists.
func (e *Evidence) TrustLists(issuer string) (ids []ID) {
	for id, entry := range e.json.Get("contexts").Members() {
		if body := bodyOf(entry); body.Type() == TypeTrustList && body.Agent() == issuer {
			ids = append(ids, ID(id))
		}
	}
	return ids
}

// UnverifiedBody returns the body that the bundle files under an id.
func (e *Evidence) UnverifiedBody(id ID) canon.Value {
	return e.json.Get("contexts").Get(string(id)).Get("body")
}

// IsPresent reports whether the pass has the record.
func (v *NodeVerdict) IsPresent() bool { return v.stages.presence.value == presencePresent }

// IsKeyRevoked reports whether a revocation that the pass admits refuses the record.
func (v *NodeVerdict) IsKeyRevoked() bool { return v.stages.revocation.refuses() }

// ReceiptKey returns the fingerprint of the registry's key that signed the record's
// receipt, or "" unless the pass verified one.
func (v *NodeVerdict) ReceiptKey() string { return v.stages.receipt.key }
