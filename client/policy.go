package client

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/textfile"
	"github.com/kedge-acdp/kedge/trust"
)

// ReadPolicy reads a policy file of at most 1 MiB, for Gate once you have set its Artifacts.
func (c *Client) ReadPolicy(path string) (trust.Policy, error) {
	return readSettings(path, func(text []byte) (trust.Policy, error) {
		return trust.ParsePolicy(text, trust.PolicyHost{Decider: c.decider, Witnesses: c.quorumOf, ReadList: listsBeside(path)})
	})
}

// ReadTrustLists reads a file of at most 1 MiB that pins trust lists.
func ReadTrustLists(decider *trust.Decider, path string) (*trust.Lists, error) {
	return readSettings(path, func(text []byte) (*trust.Lists, error) {
		pins, err := trust.ParseListPins(text, listsBeside(path))
		if err != nil {
			return nil, err
		}
		return decider.TrustLists(pins...)
	})
}

func readSettings[T any](path string, parse func([]byte) (T, error)) (settings T, err error) {
	text, err := textfile.ReadSmall(path)
	if err != nil {
		return settings, err
	}
	if settings, err = parse(text); err != nil {
		return settings, fmt.Errorf("%s: %w", path, err)
	}
	return settings, nil
}

// listsBeside starts a relative path at the folder of the file that names it.
func listsBeside(settings string) trust.ListReader {
	return func(path string) (*acdp.Unverified, error) {
		if !filepath.IsAbs(path) {
			path = filepath.Join(filepath.Dir(settings), path)
		}
		return readSettings(path, acdp.Parse)
	}
}

func (c *Client) quorumOf(urls map[string]string, needed int) (trust.Witnesses, error) {
	var witnesses []Witness
	for _, id := range slices.Sorted(maps.Keys(urls)) {
		witnesses = append(witnesses, Witness{id, urls[id]})
	}
	return c.NewQuorum(witnesses, needed)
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
