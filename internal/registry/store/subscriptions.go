package store

import "context"

// A Subscription is a request for hints, with how far they have got.
type Subscription struct {
	ID        string
	Owner     Signer
	Request   []byte
	CreatedAt int64
	Delivery
}

// A Delivery is the part of a Subscription that changes.
type Delivery struct {
	Place        int64 // its owner has been told of the changes up to here
	DueAt        int64 // no hint is sent before
	FailingSince int64 // or 0
	Disabled     bool
}

const (
	subscriptionColumns = `id, owner, key_fingerprint, request, created_at, place, due_at, failing_since, disabled`

	selectSubscription  query = `SELECT ` + subscriptionColumns + ` FROM subscriptions WHERE id = $1`
	selectSubscriptions query = `SELECT ` + subscriptionColumns + ` FROM subscriptions ORDER BY id`
	selectDue           query = `SELECT ` + subscriptionColumns + ` FROM subscriptions
		WHERE NOT disabled AND due_at <= $1 AND place < (SELECT max(place) FROM changes) ORDER BY due_at, id LIMIT $2`

	countSubscriptions query = `SELECT (SELECT count(*) FROM subscriptions WHERE owner = $1), (SELECT count(*) FROM subscriptions WHERE NOT disabled)`
	insertSubscription query = `INSERT INTO subscriptions (` + subscriptionColumns + `) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)`
	deleteSubscription query = `DELETE FROM subscriptions WHERE id = $1`
	updateDelivery     query = `UPDATE subscriptions SET place = $4, due_at = $5, failing_since = $6, disabled = $7
		WHERE id = $1 AND place = $2 AND due_at = $3`
	deleteRevokedSubscriptions query = `DELETE FROM subscriptions WHERE key_fingerprint = $1 AND (owner = $2 OR $3)`
)

func (s *Subscription) targets() []any {
	return []any{&s.ID, &s.Owner.DID, &s.Owner.Fingerprint, &s.Request, &s.CreatedAt, &s.Place, &s.DueAt, &s.FailingSince, &s.Disabled}
}

// Subscription returns a subscription, or ErrNotFound.
func (r reader) Subscription(ctx context.Context, id string) (s Subscription, err error) {
	err = r.one(ctx, selectSubscription, []any{id}, s.targets()...)
	return s, err
}

// Subscriptions returns them all.
func (r reader) Subscriptions(ctx context.Context) ([]Subscription, error) {
	var s Subscription
	return collect(ctx, r, selectSubscriptions, nil, &s, s.targets()...)
}

// DueSubscriptions returns up to limit of those that are behind the feed and due, the longest due first.
func (r reader) DueSubscriptions(ctx context.Context, now int64, limit int) ([]Subscription, error) {
	var s Subscription
	return collect(ctx, r, selectDue, []any{now, limit}, &s, s.targets()...)
}

// CountSubscriptions returns how many an owner has, and how many of anyone's are not disabled.
func (tx *Tx) CountSubscriptions(ctx context.Context, owner string) (own, active int, err error) {
	err = tx.one(ctx, countSubscriptions, []any{owner}, &own, &active)
	return own, active, err
}

// AddSubscription stores a subscription.
func (tx *Tx) AddSubscription(ctx context.Context, s Subscription) error {
	_, err := tx.exec(ctx, insertSubscription, s.ID, s.Owner.DID, s.Owner.Fingerprint, s.Request, s.CreatedAt, s.Place, s.DueAt, s.FailingSince, s.Disabled)
	return err
}

// DeleteSubscription deletes a subscription, if it is still there.
func (tx *Tx) DeleteSubscription(ctx context.Context, id string) error {
	_, err := tx.exec(ctx, deleteSubscription, id)
	return err
}

// MoveDelivery reports whether a subscription was still as it was read, and has moved on.
func (tx *Tx) MoveDelivery(ctx context.Context, read Subscription, to Delivery) (bool, error) {
	return changedOneRow(tx.exec(ctx, updateDelivery, read.ID, read.Place, read.DueAt, to.Place, to.DueAt, to.FailingSince, to.Disabled))
}
