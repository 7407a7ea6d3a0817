package cli

import (
	"context"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/did"
)

func (a *app) retractCommand() *cobra.Command {
	return a.eventCommand((*client.Client).Retract, &cobra.Command{
		Use:   "retract CTX_ID",
		Short: "Withdraw a record from reliance",
		Long: `Withdraw a record from reliance, with a signed event. It no longer verifies or counts,
but it stays readable: a retraction erases nothing.`,
		Example: `  kedge retract CTX_ID --reason "The input was wrong"
  kedge retract CTX_ID --as-registry --key registry.key --reason "Against policy"`,
	})
}

func (a *app) republishCommand() *cobra.Command {
	return a.eventCommand((*client.Client).Republish, &cobra.Command{
		Use:     "republish CTX_ID",
		Short:   "Undo a retraction",
		Long:    "Undo a retraction, with a signed event. Both events stay on the record.",
		Example: `  kedge republish CTX_ID --reason "Retracted by mistake"`,
	})
}

type eventSender func(*client.Client, context.Context, *did.Signer, acdp.ID, string) (*acdp.Record, error)

func (a *app) eventCommand(send eventSender, cmd *cobra.Command) *cobra.Command {
	reason := cmd.Flags().String("reason", "", "why, for whoever reads the record")
	asRegistry := asRegistryFlag(cmd)
	cmd.Args = cobra.ExactArgs(1)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		id, err := parseIDArgument(args[0])
		if err != nil {
			return err
		}
		if *asRegistry {
			a.actAsRegistry(id.Authority())
		}
		signer, err := a.signer()
		if err != nil {
			return err
		}
		c, err := a.newClient(a.signer)
		if err != nil {
			return err
		}
		record, err := send(c, cmd.Context(), signer, id, *reason)
		if err != nil {
			return a.writeError(err)
		}
		if err := sendEventToMCPParts(cmd.Context(), send, c, signer, record, *reason); err != nil {
			return a.writeError(err)
		}
		if a.json {
			return a.printJSON(summarize(record))
		}
		a.out.Line("%s is %s", record.ID(), record.Status())
		return nil
	}
	return cmd
}

func asRegistryFlag(cmd *cobra.Command) *bool {
	return cmd.Flags().Bool("as-registry", false, "sign as the registry, with its key: for its operator")
}

// actAsRegistry makes the user's identity that of the registry at authority.
func (a *app) actAsRegistry(authority string) {
	a.identity.did = acdp.RegistryDID(authority)
	if authority == "localhost" && a.identity.keyPath == "" {
		a.identity.keyPath = filepath.Join(dataFolder(), registryKeyFile)
	}
}
