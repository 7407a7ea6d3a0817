package records

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/internal/cli/connection"
	"github.com/kedge-acdp/kedge/internal/cli/exit"
)

var errOwnRegistryKey = exit.WithFix(errors.New("this is a key of the registry itself, which a revocation would not stop"),
	"rotate to a new key with kedge serve --rotate-key, and then run kedge drop-key")

// revokeAsRegistry publishes a revocation for each DID that has used the key, since one
// holds for a single DID.
func (r *revoker) revokeAsRegistry(ctx context.Context) error {
	if err := r.refuseOwnKey(ctx); err != nil {
		return err
	}
	users, err := r.client.KeyUsers(ctx, r.fingerprint, r.since)
	if errors.Is(err, client.ErrNotOffered) {
		return r.revokeWithoutLookUp(ctx)
	}
	if err != nil {
		return connection.WriteError(err)
	}
	controllers := r.controllers(users)
	switch {
	case slices.Contains(controllers, r.signer.DID()):
		return errOwnRegistryKey
	case len(controllers) == 0 && len(users.Unresolved) > 0:
		return unresolvedError(users)
	case len(controllers) == 0:
		return exit.WithFix(errors.New("nothing at this registry is signed with this key"),
			"check the fingerprint; to revoke the key all the same, give its did:key or pass --controller DID")
	}
	// The first revocation shuts the key out under every DID, so only a look-up after it is final.
	first, err := r.revokeFor(ctx, controllers[0])
	if err != nil {
		return err
	}
	if !first.Replayed {
		if users, err = r.client.KeyUsers(ctx, r.fingerprint, r.since); err != nil {
			return exit.WithFix(connection.WriteError(err), "the key is revoked for %s only: run the same command again", first.Controller)
		}
	}
	return r.revokeForAll(ctx, users, first)
}

func (r *revoker) revokeForAll(ctx context.Context, users *client.KeyUsers, first *revocationResult) (err error) {
	for _, controller := range r.controllers(users) {
		result := first
		if controller != first.Controller {
			if result, err = r.revokeFor(ctx, controller); err != nil {
				return err
			}
		}
		hit, hasUsed := users.ByDID[controller]
		if !hasUsed {
			r.noteIfUnlisted(ctx, controller)
		}
		result.Hit = &hit
		if err := r.print(result); err != nil {
			return err
		}
	}
	return unresolvedError(users, r.controllers(users)...)
}

func (r *revoker) refuseOwnKey(ctx context.Context) error {
	isOwn, err := r.isKeyOf(ctx, r.signer.DID())
	switch {
	case isOwn || r.controller == r.signer.DID():
		return errOwnRegistryKey
	case err != nil:
		return exit.Undecided.Because(connection.WithFix(fmt.Errorf("the registry's own keys: %w", err)))
	}
	return nil
}

// controllers returns the DIDs that the user named, and those that have used the key.
func (r *revoker) controllers(users *client.KeyUsers) []string {
	all := slices.AppendSeq([]string{r.controller, r.keyDID}, maps.Keys(users.ByDID))
	slices.Sort(all)
	return slices.DeleteFunc(slices.Compact(all), func(id string) bool { return id == "" })
}

// unresolvedError reports the DIDs that may have used the key and are not covered, if any.
func unresolvedError(users *client.KeyUsers, covered ...string) error {
	open := slices.DeleteFunc(slices.Clone(users.Unresolved), func(id string) bool { return slices.Contains(covered, id) })
	if len(open) == 0 {
		return nil
	}
	return exit.Undecided.Because(exit.WithFix(
		fmt.Errorf("the key may also have signed events of DIDs whose documents the registry cannot reach: %s", strings.Join(open, ", ")),
		"run this again when they are back, or cover one with --controller DID"))
}

// revokeWithoutLookUp is for a registry that cannot say who has used a key.
func (r *revoker) revokeWithoutLookUp(ctx context.Context) error {
	const unknown = "this registry cannot say which DIDs have used a key"
	if r.controller == "" {
		return exit.WithFix(errors.New(unknown), "run this with --controller DID for each of them")
	}
	r.stdio.Note(unknown + ": only the DIDs that you named are covered")
	for _, controller := range r.controllers(&client.KeyUsers{}) {
		r.noteIfUnlisted(ctx, controller)
		result, err := r.revokeFor(ctx, controller)
		if err == nil {
			err = r.print(result)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
