package client

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	"github.com/kedge-acdp/kedge/acdp"
)

// Subscribe has Config.Registry send a hint to a URL whenever its feed has new entries that
// fit a filter. Keep the Secret of the result for acdp.VerifyHint: it is not shown again.
func (c *Client) Subscribe(ctx context.Context, filter acdp.ChangeFilter, callbackURL string) (*acdp.Subscription, error) {
	request, err := json.Marshal(acdp.Subscription{Filter: filter, CallbackURL: callbackURL})
	if err != nil {
		return nil, err
	}
	return subscriptionIn(c.sendAsOwner(ctx, call{path: "/subscriptions", body: request, unrepeatable: true}))
}

// Subscription returns one of the reader's subscriptions.
func (c *Client) Subscription(ctx context.Context, id string) (*acdp.Subscription, error) {
	return subscriptionIn(c.sendAsOwner(ctx, call{path: "/subscriptions/" + segment(id)}))
}

// Unsubscribe ends one of the reader's subscriptions.
func (c *Client) Unsubscribe(ctx context.Context, id string) error {
	_, err := c.sendAsOwner(ctx, call{method: http.MethodDelete, path: "/subscriptions/" + segment(id)})
	return err
}

func (c *Client) sendAsOwner(ctx context.Context, request call) (response, error) {
	request.authority, request.limit = c.home, smallAnswer
	return c.sendAsReader(ctx, request)
}

func subscriptionIn(answer response, err error) (*acdp.Subscription, error) {
	if err != nil {
		return nil, err
	}
	subscription := new(acdp.Subscription)
	if err := json.Unmarshal(answer.body, subscription); err != nil {
		return nil, fmt.Errorf("the registry's answer is no subscription: %w", err)
	}
	return subscription, nil
}
