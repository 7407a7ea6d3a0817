package acdp

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/did"
)

// Audit checks an envelope from a registry's own store for damage: the schema, the
// content hash, the receipt, and each event with its receipt. The Resolver must
// know the registry. Audit does not say whether the record still stands.
//
// A did:web producer may have dropped a key since, or be out of reach, which is no
// damage. Audit returns how many signatures it left unchecked for that reason. The
// registry's receipts then still cover every byte but the body's own signature.
func (v *Verifier) Audit(ctx context.Context, stored *Unverified) (unchecked int, err error) {
	run := v.start(stored)
	if !run.checkContent(nil) {
		return 0, run.Err()
	}
	receipt, err := v.verifyReceipt(ctx, stored.receipt(), stored.fields, "")
	if err != nil {
		return 0, err
	}
	checked, err := v.auditSignature(ctx, stored, receipt)
	if err != nil {
		return 0, err
	}
	unchecked, err = v.auditEvents(ctx, stored)
	if !checked {
		unchecked++
	}
	return unchecked, err
}

// AuditReceipt is Audit for a record whose body is erased, apart from the members that
// its receipt repeats. It checks only that receipt.
func (v *Verifier) AuditReceipt(ctx context.Context, stored *Unverified) error {
	_, err := v.verifyReceipt(ctx, stored.receipt(), stored.fields, "")
	return err
}

// auditSignature looks for the key by the fingerprint in the receipt, since its
// name may have passed to another key.
func (v *Verifier) auditSignature(ctx context.Context, stored *Unverified, receipt *Receipt) (checked bool, err error) {
	if did.IsKeyless(stored.KeyID()) {
		return v.auditKeyless(ctx, stored, receipt)
	}
	var methods []did.Method
	method, err := findKey(ctx, stored.KeyID(), stored.Agent(), func(ctx context.Context, id string) (*did.Document, error) {
		document, err := v.resolver().Resolve(ctx, id)
		if err == nil {
			methods = document.Methods()
		}
		return document, err
	})
	if err == nil {
		methods = append(methods, method)
	} else if did.IsKey(stored.Agent()) || checkKeyID(stored.KeyID(), stored.Agent()) != nil {
		return false, err
	}
	fingerprint := stored.receipt().Get("key_fingerprint").Text()
	i := slices.IndexFunc(methods, func(m did.Method) bool { return m.Key.Fingerprint() == fingerprint })
	switch {
	case i >= 0:
		return true, checkSignatureValue(methods[i].Key, stored.body.Get("signature"), stored.ContentHash())
	case mayLoseKeys(stored.Agent(), stored.ID()):
		return false, nil
	}
	return false, Errorf(InvalidReceipt, "the receipt names another key than the one that signed the record")
}

func mayLoseKeys(signer string, id ID) bool {
	return did.IsWeb(signer) && signer != RegistryDID(id.Authority())
}

func (v *Verifier) auditEvents(ctx context.Context, stored *Unverified) (unchecked int, err error) {
	events, receipts := elementsOf(stored.state().Get("lifecycle_events")), elementsOf(stored.state().Get("event_receipts"))
	if len(events) != len(receipts) {
		return 0, Errorf(InvalidReceipt, "the record has %d events and %d event receipts", len(events), len(receipts))
	}
	var acceptedAt []time.Time
	for i, event := range events {
		at, err := v.verifyEventReceipt(ctx, receipts[i], event, i, stored.fields)
		if err != nil {
			return 0, err
		}
		acceptedAt = append(acceptedAt, at)
		if _, err := v.verifyEvent(ctx, event, stored.fields); err != nil {
			if !isByLosableKey(event, stored) {
				return 0, fmt.Errorf("event %d: %w", i, err)
			}
			unchecked++
		}
	}
	if !slices.IsSortedFunc(acceptedAt, time.Time.Compare) {
		return 0, Errorf(InvalidReceipt, "the receipts of the events go back in time")
	}
	return unchecked, nil
}

func isByLosableKey(event canon.Value, stored *Unverified) bool {
	return event.Get("actor").Text() == stored.Agent() && mayLoseKeys(stored.Agent(), stored.ID())
}
