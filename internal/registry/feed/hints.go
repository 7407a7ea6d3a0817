package feed

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/registry/store"
)

const (
	// hintsPerRound are sent at once, so a silent receiver costs the others one timeout at most.
	hintsPerRound = 256
	// claimLifetime is how long other nodes leave a hint to the one that is sending it.
	claimLifetime = 30 * time.Second

	firstRetry, slowestRetry = time.Second, time.Hour
	patience                 = 72 * time.Hour
)

// Callbacks reach the URLs that subscribers chose. A *safehttp.Callbacks is one.
type Callbacks interface {
	Check(ctx context.Context, url string) error
	Post(ctx context.Context, url string, header map[string]string, body []byte) error
}

// A turn is one subscription's part in a round.
type turn struct {
	store.Subscription
	next store.Delivery
	url  string // set if it is to get a hint
}

// SendHints makes one round of the subscriptions that are due, and reports whether
// there may be more. Any number of nodes can call it: a hint is claimed in the store
// before it is sent, and counts only once its receiver has taken it.
func (f *Feed) SendHints(ctx context.Context) (hasMore bool, err error) {
	due, err := f.Store.DueSubscriptions(ctx, f.Now().UnixMicro(), hintsPerRound)
	if err != nil || len(due) == 0 {
		return false, err
	}
	head, err := f.Store.FeedHead(ctx)
	if err != nil {
		return false, err
	}
	turns := make([]*turn, len(due))
	var damage error
	for i, subscription := range due {
		turns[i], err = f.plan(ctx, subscription, head)
		damage = errors.Join(damage, err)
	}
	claimed, err := f.move(ctx, turns)
	if err == nil && len(claimed) > 0 {
		var sending sync.WaitGroup
		for _, t := range claimed {
			sending.Go(func() { f.send(ctx, t, head) })
		}
		sending.Wait()
		_, err = f.move(ctx, claimed)
	}
	return len(due) == hintsPerRound && err == nil, errors.Join(err, damage)
}

// plan looks at the new entries as the subscription's owner would. After an error the
// subscription waits, so that it holds up no other.
func (f *Feed) plan(ctx context.Context, subscription store.Subscription, head store.Position) (*turn, error) {
	t := &turn{Subscription: subscription, next: subscription.Delivery}
	t.next.DueAt = f.Now().Add(claimLifetime).UnixMicro()
	request, err := requestOf(subscription)
	if err != nil {
		return t, err
	}
	shown, end, err := f.scan(ctx, f.viewOf(t.Owner.DID, request.Filter), store.Position{Place: t.Place}, head, 1)
	switch {
	case err != nil:
	case len(shown) > 0 && f.Access.CheckReader(t.Owner.DID) == nil:
		t.url = request.CallbackURL
	default:
		t.next = store.Delivery{Place: end.Place, DueAt: f.Now().UnixMicro()}
	}
	return t, err
}

// move stores each turn's next state, and returns those with a hint that no other node has moved.
func (f *Feed) move(ctx context.Context, turns []*turn) (claimed []*turn, err error) {
	ctx, cancel := context.WithTimeout(ctx, claimLifetime)
	defer cancel()
	err = f.Store.Update(ctx, func(tx *store.Tx) error {
		for _, t := range turns {
			isOurs, err := tx.MoveDelivery(ctx, t.Subscription, t.next)
			if err != nil {
				return err
			}
			if t.Delivery = t.next; isOurs && t.url != "" {
				claimed = append(claimed, t)
			}
		}
		return nil
	})
	return claimed, err
}

// send waits after a failure for as long as the failures have lasted, which doubles the wait.
func (f *Feed) send(ctx context.Context, t *turn, head store.Position) {
	body, signature, err := acdp.Hint{Subscription: t.ID, Authority: f.Authority}.Sign(f.secretOf(t.ID), f.cursorAt(head), f.Now())
	if err == nil {
		err = f.Callbacks.Post(ctx, t.url, map[string]string{"Content-Type": acdp.MediaType, acdp.HintHeader: signature}, body)
	}
	now := f.Now()
	if err == nil {
		t.next = store.Delivery{Place: head.Place, DueAt: now.UnixMicro()}
		return
	}
	if t.next.FailingSince == 0 {
		t.next.FailingSince = now.UnixMicro()
	}
	failing := now.Sub(time.UnixMicro(t.next.FailingSince))
	t.next.DueAt, t.next.Disabled = now.Add(min(max(failing, firstRetry), slowestRetry)).UnixMicro(), failing >= patience
}
