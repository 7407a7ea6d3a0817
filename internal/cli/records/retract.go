package records

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/cli/cmdline"
	"github.com/kedge-acdp/kedge/internal/cli/connection"
	"github.com/kedge-acdp/kedge/internal/cli/console"
	"github.com/kedge-acdp/kedge/internal/cli/identity"
	"github.com/kedge-acdp/kedge/internal/mcp/attestation"
)

// RetractCommand returns kedge retract.
func RetractCommand(stdio *console.Console, user *identity.User, conn *connection.Options) *cobra.Command {
	return eventCommand(stdio, user, conn, (*client.Client).Retract, &cobra.Command{
		Use:   "retract CTX_ID",
		Short: "Withdraw a record from reliance",
		Long: `Withdraw a record from reliance, with a signed event. It no longer verifies or counts,
but it stays readable: a retraction erases nothing.`,
		Example: `  kedge retract CTX_ID --reason "The input was wrong"
  kedge retract CTX_ID --as-registry --key registry.key --reason "Against policy"`,
	})
}

// RepublishCommand returns kedge republish.
func RepublishCommand(stdio *console.Console, user *identity.User, conn *connection.Options) *cobra.Command {
	return eventCommand(stdio, user, conn, (*client.Client).Republish, &cobra.Command{
		Use:     "republish CTX_ID",
		Short:   "Undo a retraction",
		Long:    "Undo a retraction, with a signed event. Both events stay on the record.",
		Example: `  kedge republish CTX_ID --reason "Retracted by mistake"`,
	})
}

type eventSender func(*client.Client, context.Context, *did.Signer, acdp.ID, string) (*acdp.Record, error)

func eventCommand(stdio *console.Console, user *identity.User, conn *connection.Options, send eventSender, cmd *cobra.Command) *cobra.Command {
	reason := cmd.Flags().String("reason", "", "why, for whoever reads the record")
	asRegistry := asRegistryFlag(cmd)
	cmd.Args = cobra.ExactArgs(1)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		id, err := cmdline.ParseID(args[0])
		if err != nil {
			return err
		}
		if *asRegistry {
			user.ActAsRegistry(id.Authority())
		}
		signer, err := user.Signer()
		if err != nil {
			return err
		}
		c, err := conn.Client()
		if err != nil {
			return err
		}
		record, err := send(c, cmd.Context(), signer, id, *reason)
		if err != nil {
			return connection.WriteError(err)
		}
		if err := sendEventToParts(cmd.Context(), send, c, signer, record, *reason); err != nil {
			return connection.WriteError(err)
		}
		if stdio.JSON {
			return stdio.PrintJSON(summarize(record))
		}
		stdio.Stdout.Line("%s is %s", record.ID(), record.Status())
		return nil
	}
	return cmd
}

func asRegistryFlag(cmd *cobra.Command) *bool {
	return cmd.Flags().Bool("as-registry", false, "sign as the registry, with its key: for its operator")
}

// sendEventToParts makes the parts of a split attestation follow their root,
// which has just been retracted or republished. Other records have no parts.
func sendEventToParts(ctx context.Context, send eventSender, c *client.Client, signer *did.Signer, root *acdp.Record, reason string) error {
	if root.Status() == acdp.Superseded {
		return nil // its parts were retired with it
	}
	return attestation.SendToParts(root, func(part acdp.ID) (*acdp.Record, error) { return send(c, ctx, signer, part, reason) })
}
