package registry

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/registry/store"
)

// ErrKeyInUse refuses to drop the key that the registry still signs with.
var ErrKeyInUse = errors.New("the stolen key is still the registry's current one")

// A Theft says which of the registry's keys is in other hands.
type Theft struct {
	Fingerprint string
	Since       time.Time
	// The revocations that the key has attested since then may be the thief's or the
	// operator's. Keep lists the operator's, and DisownRest says that there are no more.
	Keep       []acdp.ID
	DisownRest bool

	Progress Progress
}

// A Recovery is what DropKey did, and what it leaves for the operator to look at.
type Recovery struct {
	// Receipts and Events count the signatures that this run has made anew.
	Receipts int64 `json:"receipts_signed"`
	Events   int64 `json:"events_signed"`
	// Reissued maps each revocation that this run published again to its new ctx_id.
	Reissued map[acdp.ID]acdp.ID `json:"reissued"`
	// Void lists the records that the key signed and that nothing has replaced, and
	// those that are signed with a key that it attested.
	Void []acdp.ID `json:"void"`
	// Retracted lists the records that were retracted as the registry since the theft:
	// by the thief, by the operator, or by DropKey to undo a republication.
	Retracted []acdp.ID `json:"retracted"`
}

// A recovery is one run of DropKey.
type recovery struct {
	*Registry
	theft  Theft
	key    store.Key
	public did.PublicKey
	keyID  string
	result Recovery
}

// DropKey takes a stolen key out of the registry's DID document (RFC-ACDP-0010 §9).
// Other nodes may serve meanwhile, and after an interruption it can be called again.
//
// The key goes last. Until then all that it signed still verifies, and by then the
// current key has signed all that is to stand. So at no moment does an approval fail
// for want of a receipt, or a revocation stop counting.
func (r *Registry) DropKey(ctx context.Context, theft Theft) (*Recovery, error) {
	c := &recovery{Registry: r, theft: theft, result: Recovery{Reissued: map[acdp.ID]acdp.ID{}, Void: []acdp.ID{}, Retracted: []acdp.ID{}}}
	if err := c.findKey(ctx); err != nil {
		return nil, err
	}
	revocations, err := c.chooseRevocations(ctx)
	if err != nil {
		return nil, err
	}
	if err := c.update(ctx, func(tx *store.Tx) error { return c.mark(ctx, tx, false) }); err != nil {
		return nil, err
	}
	if err := c.reissueRevocations(ctx, revocations); err != nil {
		return nil, err
	}
	resting, err := c.restateKeyless(ctx, c.result.Void, "whose key was attested with a key that was stolen from the registry")
	if err != nil {
		return nil, err
	}
	c.result.Void = append(c.result.Void, resting...)
	if err := c.reissueLog(ctx); err != nil {
		return nil, err
	}
	return &c.result, c.update(ctx, func(tx *store.Tx) error {
		// The feed's entries have other signatures now, and none may change under a cursor.
		if !c.key.Dropped {
			if err := tx.ExpirePositions(ctx); err != nil {
				return err
			}
		}
		return errors.Join(c.liftDisowned(ctx, tx), c.mark(ctx, tx, true))
	})
}

// CheckTheft returns the key that a theft is about, or why DropKey would refuse it.
func CheckTheft(keys []store.Key, theft Theft) (store.Key, error) {
	i := slices.IndexFunc(keys, func(key store.Key) bool { return fingerprintOf(key) == theft.Fingerprint })
	if i < 0 {
		return store.Key{}, errors.New("this registry has never signed with that key")
	}
	switch key := keys[i]; {
	case key.Current:
		return key, ErrKeyInUse
	case isStolen(key) && key.StolenSince.Int64 != theft.Since.UnixMicro():
		// What was signed anew on the strength of that time cannot be told apart any more.
		return key, fmt.Errorf("the recovery from this theft began with the time %s, which cannot change",
			time.UnixMicro(key.StolenSince.Int64).UTC().Format(time.RFC3339Nano))
	}
	return keys[i], nil
}

// fingerprintOf returns "" for a key that is damaged, which Check reports.
func fingerprintOf(key store.Key) string {
	public, err := did.ParseKey(key.PublicKey)
	if err != nil {
		return ""
	}
	return public.Fingerprint()
}

func (c *recovery) findKey(ctx context.Context) error {
	keys, err := c.store.Keys(ctx)
	if err != nil {
		return err
	}
	if c.key, err = CheckTheft(keys, c.theft); err != nil {
		return err
	}
	if c.public, err = did.ParseKey(c.key.PublicKey); err != nil {
		return err
	}
	c.keyID, err = c.public.KeyID(c.DID(), "")
	return err
}

// update changes the store unless it has been sealed, or has moved on to yet another key.
func (c *recovery) update(ctx context.Context, change func(*store.Tx) error) error {
	return c.store.Update(ctx, func(tx *store.Tx) error {
		if err := c.checkWritable(tx.Head); err != nil {
			return err
		}
		return change(tx)
	})
}

func (c *recovery) mark(ctx context.Context, tx *store.Tx, dropped bool) error {
	if err := tx.MarkStolen(ctx, c.key.PublicKey, c.theft.Since.UnixMicro(), dropped); err != nil {
		return err
	}
	_, err := c.revokeOwnStolenKeys(ctx, tx)
	return err
}

// revokeOwnStolenKeys ends the thieves' logins and static tokens. It returns the
// names of the keys that are dropped, whose own revocations no longer count.
func (r *Registry) revokeOwnStolenKeys(ctx context.Context, tx *store.Tx) (dropped []string, err error) {
	keys, err := tx.Keys(ctx)
	for _, key := range keys {
		if err == nil && isStolen(key) {
			err = tx.Revoke(ctx, store.Signer{Fingerprint: fingerprintOf(key), DID: r.DID()}, true)
		}
	}
	return keyIDs(r.DID(), keys, isDropped), err
}

// isSinceTheft compares in milliseconds, as receipts do.
func (c *recovery) isSinceTheft(micros int64) bool { return micros/1000 >= c.theft.Since.UnixMilli() }
