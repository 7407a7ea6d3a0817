package records

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/cli/cmdline"
	"github.com/kedge-acdp/kedge/internal/cli/connection"
	"github.com/kedge-acdp/kedge/internal/cli/console"
	"github.com/kedge-acdp/kedge/internal/cli/exit"
	"github.com/kedge-acdp/kedge/internal/cli/identity"
)

// RevokeCommand returns kedge revoke.
func RevokeCommand(stdio *console.Console, user *identity.User, conn *connection.Options) *cobra.Command {
	var since time.Time
	var controller, reason string
	cmd := &cobra.Command{
		Use:   "revoke FINGERPRINT --since TIME",
		Short: "Declare a key stolen",
		Long: `Publish that a key has been in other hands since a time. From then on, a record by that
key stands only where a receipt dates it before that time. Nothing undoes this, and a
later revocation can only move the time earlier.

A did:web signs with another key of its DID document. For a did:key, or a producer who
has lost every key, the registry's operator attests it with --as-registry.

FINGERPRINT is sha256:HEX, as kedge did and every receipt give it, or the key's did:key.`,
		Example: `  kedge revoke sha256:HEX --since 2026-03-01 --did did:web:example.com --key new.key
  kedge revoke did:key:z6Mk... --since 2026-03-01T09:00:00Z --as-registry --key registry.key`,
		Args: cobra.ExactArgs(1),
	}
	cmd.Flags().Var(cmdline.Time(&since), "since", "the earliest time at which someone else may have had the key")
	cmd.Flags().StringVar(&controller, "controller", "", "with --as-registry, the `DID` whose key it is (default: the did:key given)")
	cmd.Flags().StringVar(&reason, "reason", "", "what happened")
	_ = cmd.MarkFlagRequired("since")
	asRegistry := asRegistryFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		fingerprint, keyDID, err := parseRevokedKey(args[0])
		if err != nil {
			return err
		}
		if since.After(time.Now()) {
			return exit.WithFix(errors.New("--since is in the future, which would leave the key valid until then"), "if in doubt, choose an earlier time")
		}
		c, err := conn.QuietClient()
		if err != nil {
			return err
		}
		if *asRegistry {
			user.ActAsRegistry(c.Authority())
		}
		signer, err := user.Signer()
		if err != nil {
			return err
		}
		switch attested := signer.DID() == acdp.RegistryDID(c.Authority()); {
		case did.IsKey(signer.DID()):
			return exit.WithFix(errors.New("a did:key cannot revoke: it has one key, and nobody revokes another's"),
				"sign as a did:web with --did, or have the registry's operator run this with --as-registry")
		case attested && controller == "" && keyDID == "":
			return exit.WithFix(errors.New("the registry must say whose key it is"), "pass --controller DID")
		case attested && controller == "":
			controller = keyDID
		}
		if owner, err := did.ParseKey(controller); err == nil && owner.Fingerprint() != fingerprint {
			return fmt.Errorf("the key of %s has the fingerprint %s, so this would revoke nothing", controller, owner.Fingerprint())
		}
		noteIfUnlisted(cmd.Context(), stdio, conn, cmp.Or(controller, signer.DID()), fingerprint)
		request, err := acdp.RevocationDraft(fingerprint, since, controller, reason).Sign(signer)
		if err != nil {
			return err
		}
		return publish(cmd.Context(), stdio, conn, request)
	}
	return cmd
}

// noteIfUnlisted catches a mistyped fingerprint, which would leave the stolen key standing.
func noteIfUnlisted(ctx context.Context, stdio *console.Console, conn *connection.Options, controller, fingerprint string) {
	network, err := conn.Network()
	if err != nil || !did.IsWeb(controller) {
		return
	}
	resolver, err := client.NewResolver(network)
	if err != nil {
		return
	}
	document, err := resolver.Resolve(ctx, controller)
	if err == nil && !slices.ContainsFunc(document.Methods(), func(m did.Method) bool { return m.Key.Fingerprint() == fingerprint }) {
		stdio.Note("the DID document of " + controller + " lists no key with this fingerprint: check that it is the right one")
	}
}

func parseRevokedKey(argument string) (fingerprint, keyDID string, err error) {
	if acdp.IsHash(argument) {
		return argument, "", nil
	}
	key, err := did.ParseKey(argument)
	if err != nil {
		return "", "", exit.WithFix(fmt.Errorf("%q is neither a fingerprint nor a did:key", argument),
			"a fingerprint is sha256: and 64 lower-case hex digits; kedge did --fingerprint prints a key's")
	}
	return key.Fingerprint(), argument, nil
}
