package registry

import (
	"context"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/registry/store"
)

// An AttestationQuery selects the key attestations of a controller, and perhaps of an issuer or a subject.
type AttestationQuery struct {
	Controller string
	did.Workload
	Limit  int
	Cursor string
}

const keyCursors = "key attestations"

// names returns the values of fieldAttested that an attestation which fits is listed under.
func (q AttestationQuery) names() []string {
	names := []string{q.Controller}
	if q.Issuer != "" {
		names = append(names, q.Controller+" issuer "+q.Issuer)
	}
	if q.Subject != "" {
		names = append(names, q.Controller+" subject "+q.Subject)
	}
	return names
}

// attestedNames returns nothing for a record that is no key attestation.
func attestedNames(record *acdp.Unverified) []string {
	if record.Type() != acdp.TypeKeyAttestation {
		return nil
	}
	terms, err := record.KeyTerms()
	if err != nil {
		return nil
	}
	return AttestationQuery{Controller: terms.Controller, Workload: terms.Workload}.names()
}

// KeyAttestations answers GET /key-attestations: those in any status, newest first.
func (r *Registry) KeyAttestations(ctx context.Context, reader string, q AttestationQuery) ([]byte, error) {
	if err := r.checkReader(reader); err != nil {
		return nil, err
	}
	if !acdp.IsDID(q.Controller) {
		return nil, malformed("controller must be a DID")
	}
	below, err := r.openCursor(keyCursors, q.Cursor, store.Newest, r.now())
	if err != nil {
		return nil, err
	}
	list, limit := termList{hasher: &r.secrets.terms, scope: scopePublic}, pageLimit(q.Limit)
	list.add(fieldAttested, q.names()...)
	found, err := r.store.Find(ctx, store.Query{Terms: list.terms, Below: below, Limit: limit + 1, Budget: r.scanBudget})
	if err != nil {
		return nil, err
	}
	records, err := r.loadRows(ctx, found.Rows[:min(len(found.Rows), limit)], maxSummaryBytes)
	if err != nil {
		return nil, err
	}
	items := []object{}
	for _, stored := range records {
		body, err := parseStored(stored.Body)
		if err != nil {
			return nil, err
		}
		if !stored.Withheld {
			items = append(items, object{"ctx_id": body.ID(), "content_hash": body.ContentHash(), "metadata": body.Metadata()})
		}
	}
	page := object{"items": items}
	if len(records) < len(found.Rows) {
		found.Below = found.Rows[len(records)].Seq + 1
	}
	if found.Below > 0 {
		page["next_cursor"] = r.sealCursor(keyCursors, found.Below, r.now())
	}
	return canon.Marshal(page)
}
