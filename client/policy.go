package client

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/kedge-acdp/kedge/internal/textfile"
	"github.com/kedge-acdp/kedge/trust"
)

// ReadPolicy reads a policy file of at most 1 MiB, for Gate. Set its Artifacts first.
func (c *Client) ReadPolicy(path string) (trust.Policy, error) {
	text, err := textfile.ReadSmall(path)
	if err != nil {
		return trust.Policy{}, err
	}
	policy, err := c.parsePolicy(text)
	if err != nil {
		return trust.Policy{}, fmt.Errorf("%s: %w", path, err)
	}
	return policy, nil
}

func (c *Client) parsePolicy(text []byte) (trust.Policy, error) {
	file, err := trust.ParsePolicy(text)
	if err != nil {
		return trust.Policy{}, err
	}
	if len(file.Witnesses) == 0 {
		return file.Policy(nil)
	}
	var witnesses []Witness
	for _, id := range slices.Sorted(maps.Keys(file.Witnesses)) {
		witnesses = append(witnesses, Witness{id, file.Witnesses[id]})
	}
	quorum, err := c.NewQuorum(witnesses, file.Quorum)
	if err != nil {
		return trust.Policy{}, err
	}
	return file.Policy(quorum)
}

// logInToSeeAll is logInToList for a search in which a hidden record would give a yes.
func (c *Client) logInToSeeAll(ctx context.Context, authority string) error {
	c.recallLogin(ctx, authority)
	switch err := c.LogIn(ctx, authority); {
	case err == nil:
		return nil
	case errors.Is(err, ErrAnonymous):
		return fmt.Errorf("%w: %w", trust.ErrNeedsLogin, err)
	default:
		return loginError(err)
	}
}
