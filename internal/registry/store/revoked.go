package store

import (
	"context"
	"slices"
)

// A Signer is a key in the hands of a DID.
type Signer struct {
	Fingerprint string
	DID         string
}

func (s Signer) entry() string { return s.Fingerprint + " " + s.DID }

const (
	selectRevoked query = `SELECT entry FROM revoked_keys WHERE entry {in texts}`
	insertRevoked query = `INSERT INTO revoked_keys (entry) VALUES ($1) ON CONFLICT DO NOTHING`
	// A token whose key nobody noted may be the revoked key's.
	deleteRevokedTokens query = `DELETE FROM static_tokens
		WHERE key_fingerprint = $1 AND (reader = $2 OR $3) OR key_fingerprint = '' AND reader = $2`

	selectRevocationsListed query = `SELECT revocations_listed FROM registry`
	updateRevocationsListed query = `UPDATE registry SET revocations_listed = TRUE`
)

// Revoked returns those of some signers whose key is revoked.
func (r reader) Revoked(ctx context.Context, signers ...Signer) ([]Signer, error) {
	var wanted []string
	for _, signer := range signers {
		wanted = append(wanted, signer.Fingerprint, signer.entry())
	}
	slices.Sort(wanted)
	var entry string
	found, err := collect(ctx, r, selectRevoked, []any{r.dialect.texts(slices.Compact(wanted))}, &entry, &entry)
	if err != nil || found == nil {
		return nil, err
	}
	return slices.DeleteFunc(slices.Clone(signers), func(signer Signer) bool {
		return !slices.Contains(found, signer.Fingerprint) && !slices.Contains(found, signer.entry())
	}), nil
}

// Revoke lists a key as revoked, for the signer's DID or for every DID, and deletes
// the static tokens and subscriptions that it was used to get.
func (tx *Tx) Revoke(ctx context.Context, signer Signer, forEveryDID bool) error {
	entry := signer.entry()
	if forEveryDID {
		entry = signer.Fingerprint
	}
	if _, err := tx.exec(ctx, insertRevoked, entry); err != nil {
		return err
	}
	if _, err := tx.exec(ctx, deleteRevokedSubscriptions, signer.Fingerprint, signer.DID, forEveryDID); err != nil {
		return err
	}
	_, err := tx.exec(ctx, deleteRevokedTokens, signer.Fingerprint, signer.DID, forEveryDID)
	return err
}

// RevocationsListed reports whether Revoke has been told of every revocation among the
// records. It has not in a store that was just upgraded or restored.
func (r reader) RevocationsListed(ctx context.Context) (listed bool, err error) {
	err = r.one(ctx, selectRevocationsListed, nil, &listed)
	return listed, err
}

// SetRevocationsListed sets the mark that RevocationsListed reports.
func (tx *Tx) SetRevocationsListed(ctx context.Context) error {
	_, err := tx.exec(ctx, updateRevocationsListed)
	return err
}
