package store

import (
	"context"
	"errors"
	"time"
)

// An Identity is what a store is given when it is made.
type Identity struct {
	Authority   string
	LogInstance string // the last part of the log's id
	Secret      []byte // the root of the keys for tokens, nonces, cursors and terms
}

const (
	insertIdentity query = `INSERT INTO registry (id, authority, log_instance, secret) VALUES (1, $1, $2, $3)
		ON CONFLICT DO NOTHING`
	selectIdentity    query = `SELECT authority, log_instance, secret FROM registry`
	updateLogInstance query = `UPDATE registry SET log_instance = $1`
)

// Claim gives a new store the proposed identity, and returns the one that the store has.
func (s *Store) Claim(ctx context.Context, proposed Identity) (Identity, error) {
	// Without a write, a node can start while a synchronous standby is down.
	if identity, err := s.Identity(ctx); !errors.Is(err, ErrNotFound) {
		return identity, err
	}
	err := s.transact(ctx, func(tx *Tx) error {
		_, err := tx.exec(ctx, insertIdentity, proposed.Authority, proposed.LogInstance, proposed.Secret)
		return err
	})
	if err != nil {
		return Identity{}, err
	}
	return s.Identity(ctx)
}

// Identity returns the store's identity, or ErrNotFound before the first Claim.
func (r reader) Identity(ctx context.Context) (Identity, error) {
	var id Identity
	err := r.one(ctx, selectIdentity, nil, &id.Authority, &id.LogInstance, &id.Secret)
	return id, err
}

// SetLogInstance gives the log another id.
func (tx *Tx) SetLogInstance(ctx context.Context, instance string) error {
	_, err := tx.exec(ctx, updateLogInstance, instance)
	tx.Head.LogInstance = instance
	return err
}

const (
	deleteExpiredNonces query = `DELETE FROM spent_nonces WHERE expires_at < $1`
	insertNonce         query = `INSERT INTO spent_nonces (nonce, expires_at) VALUES ($1, $2) ON CONFLICT DO NOTHING`
)

// nonceGrace keeps a nonce spent for nodes whose clocks are behind.
const nonceGrace = 10 * time.Minute

// SpendNonce reports whether this is the first use of a nonce.
func (s *Store) SpendNonce(ctx context.Context, nonce string, expires, now time.Time) (first bool, err error) {
	err = s.transact(ctx, func(tx *Tx) (err error) {
		if _, err := tx.exec(ctx, deleteExpiredNonces, now.Add(-nonceGrace).UnixMicro()); err != nil {
			return err
		}
		first, err = changedOneRow(tx.exec(ctx, insertNonce, nonce, expires.UnixMicro()))
		return err
	})
	return first && err == nil, err
}
