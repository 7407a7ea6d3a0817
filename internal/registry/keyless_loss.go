package registry

import (
	"context"
	"slices"

	"github.com/kedge-acdp/kedge/acdp"
)

// A key attestation that is withheld, or whose signing key is dropped, takes along the
// records that rest on it. A revocation among them must go on counting, so the registry
// says it again.

// restateKeyless does that for some of the registry's records, which need not all be key
// attestations. It returns all the records that rest on them.
func (r *Registry) restateKeyless(ctx context.Context, lost []acdp.ID, why string) (resting []acdp.ID, _ error) {
	byController, err := r.attestationsAmong(ctx, lost)
	if err != nil {
		return nil, err
	}
	for controller, isStanding := range byController {
		err := r.eachRecordOf(ctx, controller, func(body *acdp.Unverified) (err error) {
			stands, isLost := isStanding[body.KeyAttestationID()]
			if isLost {
				resting = append(resting, body.ID())
			}
			if stands && body.IsRevocation() {
				err = r.restateRevocation(ctx, body, why)
			}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	slices.Sort(resting)
	return resting, nil
}

// attestationsAmong returns by controller the key attestations, and whether each stands.
func (r *Registry) attestationsAmong(ctx context.Context, ids []acdp.ID) (map[string]map[acdp.ID]bool, error) {
	byController := map[string]map[acdp.ID]bool{}
	for _, id := range ids {
		stored, err := r.load(ctx, id)
		if err != nil {
			return nil, err
		}
		body, err := parseStored(stored.Body)
		if err != nil {
			return nil, err
		}
		if terms, notOne := body.KeyTerms(); notOne == nil {
			if byController[terms.Controller] == nil {
				byController[terms.Controller] = map[acdp.ID]bool{}
			}
			byController[terms.Controller][id] = !stored.Retracted
		}
	}
	return byController, nil
}

// eachRecordOf visits an agent's public records and then its others, oldest first.
func (r *Registry) eachRecordOf(ctx context.Context, agent string, visit func(*acdp.Unverified) error) error {
	for _, scope := range []scope{scopePublic, scopeHidden} {
		rows, err := r.store.All(ctx, r.secrets.terms.term(scope, fieldAgent, agent))
		if err != nil {
			return err
		}
		for _, row := range slices.Backward(rows) {
			body, err := r.loadBody(ctx, row.Seq)
			if err == nil {
				err = visit(body)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}
