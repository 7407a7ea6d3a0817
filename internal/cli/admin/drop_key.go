package admin

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/cli/cmdline"
	"github.com/kedge-acdp/kedge/internal/cli/console"
	"github.com/kedge-acdp/kedge/internal/cli/exit"
	"github.com/kedge-acdp/kedge/internal/cli/identity"
	"github.com/kedge-acdp/kedge/internal/registry"
	"github.com/kedge-acdp/kedge/internal/registry/store"
	"github.com/kedge-acdp/kedge/internal/terminal"
)

type dropKeyFlags struct {
	store storeFlags
	theft registry.Theft
	keep  []string
}

// DropKeyCommand returns kedge drop-key.
func DropKeyCommand(stdio *console.Console, user *identity.User) *cobra.Command {
	var flags dropKeyFlags
	cmd := &cobra.Command{
		Use:   "drop-key STOLEN --since TIME --key FILE",
		Short: "Recover a registry from the theft of its key",
		Long: `Sign a registry's receipts again with its new key, and then take the stolen key out
of its did.json. The log, its id and the records stay. The registry may be running,
and if the command is interrupted, run it again.

First restart the registry with --key new.key --rotate-key. STOLEN is the old key's
did:key or fingerprint, as kedge did prints them, and --key is the new key.

What the stolen key retracted stays retracted, and what it republished after --since
is retracted again. The revocations that it attested before --since are published
again. If there are later ones, the command lists them and changes nothing until you
have said which are yours.` + storeHelp,
		Example: `  kedge drop-key did:key:z6Mk... --since 2026-03-01 --key new.key
  kedge drop-key did:key:z6Mk... --since 2026-03-01 --key new.key --keep CTX_ID --disown-rest`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := flags.parse(args[0]); err != nil {
				return err
			}
			return dropKey(cmd.Context(), stdio, user, &flags)
		},
	}
	flags.store.register(cmd.Flags())
	cmd.Flags().Var(cmdline.Time(&flags.theft.Since), "since", "the earliest time at which someone else may have had the key")
	cmd.Flags().StringArrayVar(&flags.keep, "keep", nil, "the revocation `CTX_ID` since then is yours: publish it again (repeatable)")
	cmd.Flags().BoolVar(&flags.theft.DisownRest, "disown-rest", false, "the other revocations since then are the thief's: let them lapse")
	_ = cmd.MarkFlagRequired("since")
	return cmd
}

func (f *dropKeyFlags) parse(stolen string) (err error) {
	if f.theft.Fingerprint, _, err = cmdline.ParseKey(stolen); err != nil {
		return err
	}
	if f.theft.Since.After(time.Now()) {
		return exit.WithFix(errors.New("--since is in the future, which would vouch for all that the thief did"), "if in doubt, choose an earlier time")
	}
	for _, argument := range f.keep {
		id, err := cmdline.ParseID(argument)
		if err != nil {
			return err
		}
		f.theft.Keep = append(f.theft.Keep, id)
	}
	return nil
}

func dropKey(ctx context.Context, stdio *console.Console, user *identity.User, flags *dropKeyFlags) error {
	db, err := flags.store.openExisting(ctx)
	if err != nil {
		return err
	}
	defer db.Close()
	reg, err := openForRecovery(ctx, db, user, flags.theft)
	if err != nil {
		return err
	}
	defer reg.Close()
	var clearProgress func()
	flags.theft.Progress, clearProgress = recordProgress(stdio, "Signing")
	recovery, err := reg.DropKey(ctx, flags.theft)
	clearProgress()
	if dispute, ok := errors.AsType[*registry.DisputeError](err); ok {
		return errors.Join(printDispute(stdio, dispute), exit.WithFix(err, "pass --keep CTX_ID for each that is yours, and --disown-rest if any is not"))
	}
	if err != nil {
		return withDamageFix(err)
	}
	return printRecovery(stdio, recovery)
}

func openForRecovery(ctx context.Context, db *store.Store, user *identity.User, theft registry.Theft) (*registry.Registry, error) {
	keys, err := db.Keys(ctx)
	if err != nil {
		return nil, err
	}
	if _, err = registry.CheckTheft(keys, theft); errors.Is(err, registry.ErrKeyInUse) {
		err = exit.WithFix(err, "make a key with kedge keygen -o new.key, and restart every node with --key new.key, the first with --rotate-key")
	}
	if err != nil {
		return nil, err
	}
	own, err := db.Identity(ctx)
	if err != nil {
		return nil, err
	}
	user.ActAsRegistry(own.Authority)
	key, err := user.LoadKey(user.KeyPath())
	if err != nil {
		return nil, err
	}
	reg, err := registry.New(ctx, registry.Config{Store: db, Authority: own.Authority, Key: key})
	if errors.Is(err, registry.ErrOtherKey) {
		err = exit.WithFix(err, "pass that key as --key")
	}
	return reg, err
}

func printDispute(stdio *console.Console, dispute *registry.DisputeError) error {
	if stdio.JSON {
		return stdio.PrintJSON(map[string]any{"disputed": dispute.Revocations})
	}
	for _, r := range dispute.Revocations {
		stdio.Stdout.Line("%s  %s  revokes %s of %s since %s  %s", terminal.Safe(string(r.ID)), acdp.FormatTime(r.CreatedAt),
			terminal.Safe(r.Fingerprint), terminal.Safe(r.Controller), terminal.Safe(r.Since), terminal.Safe(r.Reason))
	}
	return nil
}

func printRecovery(stdio *console.Console, recovery *registry.Recovery) error {
	if stdio.JSON {
		return stdio.PrintJSON(recovery)
	}
	for _, old := range slices.Sorted(maps.Keys(recovery.Reissued)) {
		stdio.Stdout.Line("reissued   %s as %s", terminal.Safe(string(old)), recovery.Reissued[old])
	}
	for _, id := range recovery.Void {
		stdio.Stdout.Line("void       %s", terminal.Safe(string(id)))
	}
	for _, id := range recovery.Retracted {
		stdio.Stdout.Line("retracted  %s", terminal.Safe(string(id)))
	}
	stdio.Stderr.Line("Signed %s and %s again. The stolen key has left did.json.",
		console.Counted(int(recovery.Receipts), "receipt"), console.Counted(int(recovery.Events), "event"))
	if len(recovery.Void) > 0 {
		stdio.Hint("the stolen key signed the void records or attested their keys, so they verify no more: publish again those that are yours")
	}
	if len(recovery.Retracted) > 0 {
		stdio.Hint("the retractions are from after the theft: kedge republish CTX_ID --as-registry undoes one that is not meant")
	}
	return nil
}
