package acdp

import (
	"context"
	"time"

	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/internal/protocol"
)

// maxHeadAge is how old a head receipt may be and still speak for the present.
const maxHeadAge = 5 * time.Minute

// verifyReceipt checks a receipt against a body whose content hash is right
// (RFC-ACDP-0010 §8). An empty fingerprint leaves out the check of the key.
func (v *Verifier) verifyReceipt(ctx context.Context, receipt canon.Value, body fields, fingerprint string) (*Receipt, error) {
	if err := receiptShape.check(receipt); err != nil {
		return nil, recode(InvalidReceipt, "the receipt", err)
	}
	registry := RegistryDID(body.ID().Authority())
	if receipt.Get("registry_did").Text() != registry {
		return nil, Errorf(InvalidReceipt, "the receipt is from another registry than the record")
	}
	for _, name := range protocol.ReceiptBindings {
		if receipt.Get(name).Text() != body.text(name) {
			return nil, Errorf(InvalidReceipt, "the receipt is for another %s", name)
		}
	}
	if fingerprint != "" && receipt.Get("key_fingerprint").Text() != fingerprint {
		return nil, Errorf(InvalidReceipt, "the receipt names another key than the one that signed the record")
	}
	key, err := v.verifyStatement(ctx, receipt, registry)
	if err != nil {
		return nil, recode(InvalidReceipt, "the receipt", err)
	}
	return &Receipt{receipt, key}, nil
}

// verifyHeadReceipt checks a registry's statement of which version heads a
// lineage against the envelope that it came in (RFC-ACDP-0011 §7). It returns
// the time that the statement is about.
func (v *Verifier) verifyHeadReceipt(ctx context.Context, receipt canon.Value, served *Unverified, mustBeHead bool) (time.Time, error) {
	if err := headReceiptShape.check(receipt); err != nil {
		return time.Time{}, recode(InvalidReceipt, "the head receipt", err)
	}
	var (
		authority = served.ID().Authority()
		status    = served.Status()
		head      = ID(receipt.Get("head_ctx_id").Text())
		version   = intOf(receipt.Get("head_version"))
		asOf      = timeOf(receipt.Get("as_of").Text())
	)
	var problem string
	switch {
	case receipt.Get("registry_did").Text() != RegistryDID(authority) || head.Authority() != authority:
		problem = "is from another registry than the record"
	case LineageID(receipt.Get("lineage_id").Text()) != served.Lineage():
		problem = "is for another lineage"
	case head == served.ID() && (version != served.Version() || Status(receipt.Get("head_status").Text()) != status):
		problem = "gives the record another version or status"
	case head != served.ID() && (mustBeHead || version <= served.Version() || status != Superseded && status != Retracted):
		problem = "names another version as the current one"
	}
	if problem != "" {
		return time.Time{}, Errorf(InvalidReceipt, "the head receipt %s", problem)
	}
	if _, err := v.verifyStatement(ctx, receipt, RegistryDID(authority)); err != nil {
		return asOf, recode(InvalidReceipt, "the head receipt", err)
	}
	return asOf, v.checkDate(InvalidReceipt, "the head receipt", asOf)
}
