package registry

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/registry/store"
)

// A record cannot be signed anew, since its leaf names its key. So a revocation that
// the stolen key attested is published again, and the registry's other records are void.

// An Attested is a revocation that the registry has signed.
type Attested struct {
	ID        acdp.ID   `json:"ctx_id"`
	CreatedAt time.Time `json:"created_at"`
	Claim
	Reason string `json:"reason,omitempty"`
}

// A Claim is all that decides what a revocation does.
type Claim struct {
	Fingerprint string `json:"revoked_key_fingerprint"`
	Controller  string `json:"revoked_key_controller"`
	Since       string `json:"compromised_since"`
	// RestatesProducer is set where the registry only repeats a producer's revocation that is withheld.
	RestatesProducer bool `json:"-"`
}

// A DisputeError lists the revocations of which only the operator knows who made them.
type DisputeError struct{ Revocations []Attested }

func (e *DisputeError) Error() string {
	return "the stolen key has attested revocations since the theft, and nothing has been changed"
}

// ownRecords sorts the records that the registry has signed itself.
type ownRecords struct {
	attested []Attested     // the stolen key's revocations
	others   []acdp.ID      // its other records
	standing map[Claim]bool // what the keys that are not stolen attest
}

func (c *recovery) ownRecords(ctx context.Context) (*ownRecords, error) {
	keys, err := c.store.Keys(ctx)
	if err != nil {
		return nil, err
	}
	stolen := keyIDs(c.DID(), keys, isStolen)
	own := &ownRecords{standing: map[Claim]bool{}}
	return own, c.eachRecordOf(ctx, c.DID(), func(body *acdp.Unverified) error {
		switch {
		case body.KeyID() == c.keyID && body.IsRevocation():
			own.attested = append(own.attested, attestedBy(body))
		case body.KeyID() == c.keyID:
			own.others = append(own.others, body.ID())
		case body.IsRevocation() && !slices.Contains(stolen, body.KeyID()):
			own.standing[attestedBy(body).Claim] = true
		}
		return nil
	})
}

func attestedBy(revocation *acdp.Unverified) Attested {
	text := func(name string) string { return revocation.Metadata().Get(name).Text() }
	claim := Claim{text("revoked_key_fingerprint"), text("revoked_key_controller"), text("compromised_since"), revocation.Metadata().Get(restatesProducer).Exists()}
	return Attested{revocation.ID(), revocation.CreatedAt(), claim, text("reason")}
}

// chooseRevocations returns those to publish again, and notes the records that will be void.
func (c *recovery) chooseRevocations(ctx context.Context) ([]Attested, error) {
	own, err := c.ownRecords(ctx)
	if err != nil {
		return nil, err
	}
	for _, id := range c.theft.Keep {
		if !slices.ContainsFunc(own.attested, func(a Attested) bool { return a.ID == id }) {
			return nil, fmt.Errorf("%s is not a revocation that the stolen key signed", id)
		}
	}
	var chosen, disputed []Attested
	for _, revocation := range own.attested {
		switch {
		case own.standing[revocation.Claim]:
		case revocation.RestatesProducer, !c.isSinceTheft(revocation.CreatedAt.UnixMicro()) || slices.Contains(c.theft.Keep, revocation.ID):
			chosen, own.standing[revocation.Claim] = append(chosen, revocation), true
		default:
			disputed = append(disputed, revocation)
		}
	}
	if disputed != nil && !c.theft.DisownRest && !c.key.Dropped {
		return nil, &DisputeError{disputed}
	}
	for _, revocation := range disputed {
		c.result.Void = append(c.result.Void, revocation.ID)
	}
	c.result.Void = append(c.result.Void, own.others...)
	return chosen, nil
}

func (c *recovery) reissueRevocations(ctx context.Context, revocations []Attested) error {
	for _, old := range revocations {
		published, err := c.attestAgain(ctx, old, "whose key was stolen from the registry")
		if err != nil {
			return fmt.Errorf("publishing the revocation %s again: %w", old.ID, err)
		}
		c.result.Reissued[old.ID] = published.ID
	}
	return nil
}

// liftDisowned lets the keys in again that only the thief has revoked. It looks under
// the log's lock, so that it misses no revocation of the operator's.
func (c *recovery) liftDisowned(ctx context.Context, tx *store.Tx) error {
	own, err := c.ownRecords(ctx)
	if err != nil {
		return err
	}
	keys, err := tx.Keys(ctx)
	if err != nil {
		return err
	}
	staysRevoked := map[string]bool{}
	for claim := range own.standing {
		staysRevoked[claim.Fingerprint] = staysRevoked[claim.Fingerprint] || !claim.RestatesProducer
	}
	for _, key := range keys {
		staysRevoked[fingerprintOf(key)] = staysRevoked[fingerprintOf(key)] || isStolen(key)
	}
	for _, revocation := range own.attested {
		if !staysRevoked[revocation.Fingerprint] {
			if err := tx.Unrevoke(ctx, revocation.Fingerprint); err != nil {
				return err
			}
		}
	}
	return nil
}
