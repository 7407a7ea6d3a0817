package admin

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/internal/cli/cmdline"
	"github.com/kedge-acdp/kedge/internal/cli/connection"
	"github.com/kedge-acdp/kedge/internal/cli/console"
	"github.com/kedge-acdp/kedge/internal/cli/exit"
	"github.com/kedge-acdp/kedge/internal/cli/identity"
)

// WithholdCommand returns kedge withhold.
func WithholdCommand(stdio *console.Console, user *identity.User, conn *connection.Options) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "withhold CTX_ID --reason TEXT",
		Short: "Erase a record that should never have been published",
		Long: `Erase the body of a record and of each copy, when it holds a secret or personal data.
This is for the registry's operator, and is signed with the registry's key. Nothing undoes it.

The record's receipt and its place in the log stay. Those who could read it are told
that it was removed by policy, and the reason. Whatever derives from it can no longer be
traced in full. Earlier backups, caches and readers keep what they have, so a leaked
secret must still be changed.`,
		Example: `  kedge withhold CTX_ID --reason "It held an access token"
  kedge withhold CTX_ID --key registry.key --reason "Erasure request 114"`,
		Args: cobra.ExactArgs(1),
	}
	reason := cmd.Flags().String("reason", "", "why, for whoever could read the record; it is kept for good")
	_ = cmd.MarkFlagRequired("reason")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		id, err := cmdline.ParseID(args[0])
		if err != nil {
			return err
		}
		if strings.TrimSpace(*reason) == "" {
			return errors.New("--reason is empty, and readers must be told why the record is gone")
		}
		user.ActAsRegistry(id.Authority())
		signer, err := user.Signer()
		if err != nil {
			return err
		}
		c, err := conn.QuietClient()
		if err != nil {
			return err
		}
		result, err := c.Withhold(cmd.Context(), signer, id, *reason)
		if err != nil {
			return withholdError(err)
		}
		return printWithholding(stdio, id, result)
	}
	return cmd
}

func withholdError(err error) error {
	err = connection.WriteError(err)
	if exit.CodeOf(err) == exit.Undecided && exit.FixOf(err) == "" && !errors.Is(err, client.ErrNotOffered) {
		return exit.WithFix(err, "run the same command again: it finishes the job")
	}
	return err
}

func printWithholding(stdio *console.Console, id acdp.ID, result *client.Withholding) error {
	for _, version := range result.OtherVersions {
		stdio.Note("another version is still served, and may say the same: " + string(version))
	}
	if !result.Scrubbed {
		stdio.Note(`PostgreSQL keeps the old bytes in its files until you remove them: see "Withholding a record" in docs/registry.md`)
	}
	if stdio.JSON {
		return stdio.PrintJSON(struct {
			ID acdp.ID `json:"ctx_id"`
			*client.Withholding
		}{id, result})
	}
	stdio.Stdout.Line("%s is withheld: %s with this content erased", id, console.Counted(result.Records, "record"))
	return nil
}
