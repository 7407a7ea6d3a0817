package client

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
)

// ErrNotOffered reports a registry that lacks one of Kedge's own endpoints.
var ErrNotOffered = errors.New("the registry does not offer this")

// KeyUsers says who has signed with one key at a registry. It is the registry's word.
type KeyUsers struct {
	// ByDID has each DID that has ever signed a record or an event with the key.
	ByDID map[string]KeyUse
	// Unresolved are the DIDs that may have too: they have an event in the time asked
	// about whose key the registry cannot tell while their document is out of reach.
	Unresolved []string
}

// A KeyUse counts what one DID has signed with a key in the time asked about.
type KeyUse struct {
	Records int `json:"records"`
	Events  int `json:"events"`
}

// KeyUsers asks the configured registry who has used a key, and how often since a
// time. It is for the operator: [Config.Login] must sign as the registry.
func (c *Client) KeyUsers(ctx context.Context, fingerprint string, since time.Time) (*KeyUsers, error) {
	if err := c.requireOffer(ctx, c.home, "kedge_key_lookup"); err != nil {
		return nil, err
	}
	if c.config.Login == nil {
		return nil, ErrAnonymous
	}
	users := &KeyUsers{ByDID: map[string]KeyUse{}}
	for query := (url.Values{"since": {acdp.FormatTime(since)}}); ; {
		token, err := c.token(ctx, c.home)
		if err != nil {
			return nil, err
		}
		path := "/keys/" + segment(fingerprint) + "/users?" + query.Encode()
		result, err := c.send(ctx, call{authority: c.home, path: path, token: token, limit: lineageAnswer})
		if err != nil {
			return nil, err
		}
		page, err := canon.Parse(result.body)
		if err != nil || !page.Get("users").Exists() {
			return nil, fmt.Errorf("the registry %s did not answer with a list of DIDs", c.home)
		}
		users.add(page)
		if !page.Get("next_cursor").Exists() {
			return users, nil
		}
		query.Set("cursor", page.Get("next_cursor").Text())
	}
}

func (u *KeyUsers) add(page canon.Value) {
	for _, user := range page.Get("users").Elements() {
		id := user.Get("did").Text()
		records, _ := user.Get("records").Int()
		events, _ := user.Get("events").Int()
		u.ByDID[id] = KeyUse{u.ByDID[id].Records + int(records), u.ByDID[id].Events + int(events)}
	}
	for _, id := range page.Get("unresolved").Elements() {
		if !slices.Contains(u.Unresolved, id.Text()) {
			u.Unresolved = append(u.Unresolved, id.Text())
		}
	}
}

// requireOffer fails with ErrNotOffered unless a registry's capabilities announce an endpoint.
func (c *Client) requireOffer(ctx context.Context, authority, capability string) error {
	capabilities, err := c.Capabilities(ctx, authority)
	if err == nil && !capabilities.Get(capability).Bool() {
		return fmt.Errorf("%w: %s lacks %s", ErrNotOffered, authority, capability)
	}
	return err
}
