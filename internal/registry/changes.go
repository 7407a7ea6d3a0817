package registry

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/registry/feed"
	"github.com/kedge-acdp/kedge/internal/registry/store"
)

func (r *Registry) startFeed(ctx context.Context, callbacks feed.Callbacks) error {
	r.feed = &feed.Feed{
		Store: r.store, Access: feedAccess{r}, Callbacks: callbacks, Now: r.now, ScanBudget: r.scanBudget,
		Authority: r.authority, LogID: r.logID, CursorKey: r.secrets.cursors, HintKey: r.secrets.hints,
	}
	return r.feed.ListPast(ctx)
}

// Changes returns one page of the feed of changes, which acdp.ParseChanges reads.
func (r *Registry) Changes(ctx context.Context, reader string, q acdp.ChangeQuery) ([]byte, error) {
	return r.feed.Page(ctx, reader, q)
}

// RecentChanges returns up to limit of the latest changes that the reader may see, newest first.
func (r *Registry) RecentChanges(ctx context.Context, reader string, limit int) ([]*acdp.Change, error) {
	text, err := r.feed.Recent(ctx, reader, limit)
	if err != nil {
		return nil, err
	}
	page, err := acdp.ParseChanges(text)
	if err != nil {
		return nil, damaged("a change: %v", err)
	}
	return page.Changes, nil
}

// Subscribe answers POST /subscriptions. A subscription outlasts its login, so it takes
// one by a key, and ends when that key is revoked.
func (r *Registry) Subscribe(ctx context.Context, request TokenRequest) ([]byte, error) {
	owner, err := r.admitSubscriber(ctx, request)
	if err != nil {
		return nil, err
	}
	return r.feed.Subscribe(ctx, owner, request.Body, func(tx *store.Tx) error {
		if tx.Head.Sealed {
			return errSealed
		}
		return refuseRevoked(ctx, tx, owner, errRevokedLogin)
	})
}

// Subscription answers GET /subscriptions/{id}.
func (r *Registry) Subscription(ctx context.Context, request TokenRequest, id string) ([]byte, error) {
	owner, err := r.admitSubscriber(ctx, request)
	if err != nil {
		return nil, err
	}
	return r.feed.Subscription(ctx, owner.DID, id)
}

// Unsubscribe answers DELETE /subscriptions/{id}.
func (r *Registry) Unsubscribe(ctx context.Context, request TokenRequest, id string) error {
	owner, err := r.admitSubscriber(ctx, request)
	if err != nil {
		return err
	}
	return r.feed.Unsubscribe(ctx, owner.DID, id)
}

func (r *Registry) admitSubscriber(ctx context.Context, request TokenRequest) (store.Signer, error) {
	if err := r.budgets.logins.spend(Anonymous, request.Source); err != nil {
		return store.Signer{}, err
	}
	if strings.HasPrefix(request.Login, staticTokenPrefix) {
		return store.Signer{}, acdp.Errorf(acdp.NotAuthorized, "a static token only reads records: log in with a key to manage subscriptions")
	}
	return r.authenticateLogin(ctx, request.Login)
}

// SendHints makes one round of the subscriptions, and reports whether another is due at once.
func (r *Registry) SendHints(ctx context.Context) (bool, error) { return r.feed.SendHints(ctx) }

// feedAccess is the registry as a feed.Access.
type feedAccess struct{ *Registry }

func (a feedAccess) CheckReader(reader string) error { return a.checkReader(reader) }

func (a feedAccess) IsListed(reader string) bool { return a.policy.Load().readers[reader] }

func (a feedAccess) MayRead(reader, readers string) bool {
	return a.mayRead(reader, &store.Record{Readers: readers})
}

// SignersOf asks the index, which spares the bodies and has no producer for a withheld record.
func (a feedAccess) SignersOf(ctx context.Context, reader string, ids []acdp.ID) (func(string) bool, error) {
	var indexed []store.Terms
	for _, id := range ids {
		readers, terms, err := a.store.Indexed(ctx, storeID(id))
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return nil, err
		}
		if id.Authority() == a.authority && a.MayRead(reader, readers) {
			indexed = append(indexed, terms)
		}
	}
	return func(agent string) bool {
		public, hidden := a.secrets.terms.term(scopePublic, fieldAgent, agent), a.secrets.terms.term(scopeHidden, fieldAgent, agent)
		return slices.ContainsFunc(indexed, func(terms store.Terms) bool { return terms.Has(public) || terms.Has(hidden) })
	}, nil
}
