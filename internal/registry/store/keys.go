package store

import (
	"context"
	"database/sql"
)

// A Key is a public key that the registry has signed with.
type Key struct {
	PublicKey string
	Current   bool
	// StolenSince is set from the start of a recovery, and Dropped at its end.
	StolenSince sql.NullInt64
	Dropped     bool
}

const (
	selectKeys query = `SELECT public_key, public_key = current_key, stolen_since, dropped FROM signing_keys, registry ORDER BY ordinal`
	insertKey  query = `INSERT INTO signing_keys (ordinal, public_key) VALUES ((SELECT count(*) + 1 FROM signing_keys), $1)
		ON CONFLICT DO NOTHING`
	updateCurrentKey query = `UPDATE registry SET current_key = $1`
	updateStolenKey  query = `UPDATE signing_keys SET stolen_since = $2, dropped = dropped OR $3 WHERE public_key = $1`

	updateReceipt query = `UPDATE bodies SET receipt = $2 WHERE seq = $1`
	updateEvent   query = `UPDATE events SET event = $3, receipt = $4, key_fingerprint = $5 WHERE seq = $1 AND event_id = $2`
	deleteRevoked query = `DELETE FROM revoked_keys WHERE entry = $1`
)

// Keys returns the registry's keys, oldest first.
func (r reader) Keys(ctx context.Context) ([]Key, error) {
	var key Key
	return collect(ctx, r, selectKeys, nil, &key, &key.PublicKey, &key.Current, &key.StolenSince, &key.Dropped)
}

// UseKey makes publicKey the current key. Earlier ones stay listed.
func (tx *Tx) UseKey(ctx context.Context, publicKey string) error {
	if _, err := tx.exec(ctx, insertKey, publicKey); err != nil {
		return err
	}
	_, err := tx.exec(ctx, updateCurrentKey, publicKey)
	tx.Head.CurrentKey = publicKey
	return err
}

// MarkStolen notes since when a key has been in other hands. A dropped key stays dropped.
func (tx *Tx) MarkStolen(ctx context.Context, publicKey string, since int64, dropped bool) error {
	_, err := tx.exec(ctx, updateStolenKey, publicKey, since, dropped)
	return err
}

// ReplaceReceipt gives a record the same receipt under another signature.
func (tx *Tx) ReplaceReceipt(ctx context.Context, seq int64, receipt []byte) error {
	_, err := tx.exec(ctx, updateReceipt, seq, receipt)
	return err
}

// ReplaceEvent gives a record the same event and receipt under other signatures.
func (tx *Tx) ReplaceEvent(ctx context.Context, seq int64, event Event) error {
	_, err := tx.exec(ctx, updateEvent, seq, event.ID, event.Event, event.Receipt, event.KeyFingerprint)
	return err
}

// Unrevoke undoes a Revoke for every DID.
func (tx *Tx) Unrevoke(ctx context.Context, fingerprint string) error {
	_, err := tx.exec(ctx, deleteRevoked, fingerprint)
	return err
}
