package feed

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/google/uuid"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/registry/store"
)

// Anyone can make a DID, so those whom the operator has not listed get only a share of the room.
const (
	maxActive            = 10_000
	maxActiveForUnlisted = 1_000
)

var (
	errNoSubscription = acdp.Errorf(acdp.NotFound, "no such subscription")
	// It does not say which, or it would tell strangers the names of an intranet.
	errCallback = &acdp.Error{
		Code: acdp.SchemaViolation, Field: "callback_url",
		Message: "callback_url must be an https:// URL without a password, whose host has only public addresses or is allowed by the registry's operator",
	}
)

// Subscribe answers POST /subscriptions. mayCommit has the last word, under the log's lock.
func (f *Feed) Subscribe(ctx context.Context, owner store.Signer, request []byte, mayCommit func(*store.Tx) error) ([]byte, error) {
	asked, err := acdp.ParseSubscriptionRequest(request)
	if err = cmp.Or(f.Access.CheckReader(owner.DID), err, checkFilter(asked.Filter)); err != nil {
		return nil, err
	}
	if f.Callbacks.Check(ctx, asked.CallbackURL) != nil {
		return nil, errCallback
	}
	stored := store.Subscription{ID: uuid.NewString(), Owner: owner, CreatedAt: f.Now().UnixMicro()}
	if stored.Request, err = json.Marshal(asked); err != nil {
		return nil, err
	}
	err = f.Store.Update(ctx, func(tx *store.Tx) error {
		head, err := tx.FeedHead(ctx)
		if err = cmp.Or(err, mayCommit(tx), f.checkRoom(ctx, tx, owner.DID)); err != nil {
			return err
		}
		stored.Place = head.Place
		return tx.AddSubscription(ctx, stored)
	})
	if err != nil {
		return nil, err
	}
	return describe(stored, f.secretOf(stored.ID))
}

func (f *Feed) checkRoom(ctx context.Context, tx *store.Tx, owner string) error {
	refusal := &acdp.Error{Code: acdp.SchemaViolation, Field: "max_subscriptions_per_requester"}
	switch own, active, err := tx.CountSubscriptions(ctx, owner); {
	case err != nil:
		return err
	case own >= MaxSubscriptions:
		refusal.Message = fmt.Sprintf("a DID can have %d subscriptions: delete one first", MaxSubscriptions)
	case active >= maxActive || active >= maxActiveForUnlisted && !f.Access.IsListed(owner):
		refusal.Message = "the registry has no room for more subscriptions: read /changes instead"
	default:
		return nil
	}
	return refusal
}

// secretOf derives a subscription's secret, so that none is stored.
func (f *Feed) secretOf(id string) string {
	mac := hmac.New(sha256.New, f.HintKey)
	mac.Write([]byte(id))
	return base64.StdEncoding.EncodeToString(mac.Sum(nil))
}

func requestOf(stored store.Subscription) (acdp.Subscription, error) {
	request, err := acdp.ParseSubscriptionRequest(stored.Request)
	if err != nil {
		return request, fmt.Errorf("%w: the subscription %s cannot be read", errDamaged, stored.ID)
	}
	return request, nil
}

func describe(stored store.Subscription, secret string) ([]byte, error) {
	subscription, err := requestOf(stored)
	if err != nil {
		return nil, err
	}
	subscription.ID, subscription.Secret, subscription.Status = stored.ID, secret, "active"
	subscription.CreatedAt = acdp.FormatTime(time.UnixMicro(stored.CreatedAt))
	if stored.Disabled {
		subscription.Status = "disabled"
	}
	return json.Marshal(subscription)
}

// Subscription answers GET /subscriptions/{id}. Another's is as good as missing.
func (f *Feed) Subscription(ctx context.Context, owner, id string) ([]byte, error) {
	stored, err := f.owned(ctx, owner, id)
	if err != nil {
		return nil, err
	}
	return describe(stored, "")
}

// Unsubscribe answers DELETE /subscriptions/{id}.
func (f *Feed) Unsubscribe(ctx context.Context, owner, id string) error {
	if _, err := f.owned(ctx, owner, id); err != nil {
		return err
	}
	return f.Store.Update(ctx, func(tx *store.Tx) error { return tx.DeleteSubscription(ctx, id) })
}

func (f *Feed) owned(ctx context.Context, owner, id string) (store.Subscription, error) {
	if uuid.Validate(id) != nil {
		return store.Subscription{}, errNoSubscription
	}
	stored, err := f.Store.Subscription(ctx, id)
	if errors.Is(err, store.ErrNotFound) || err == nil && stored.Owner.DID != owner {
		err = errNoSubscription
	}
	return stored, err
}
