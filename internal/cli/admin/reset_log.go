package admin

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/kedge-acdp/kedge/internal/cli/console"
	"github.com/kedge-acdp/kedge/internal/cli/exit"
	"github.com/kedge-acdp/kedge/internal/registry"
	"github.com/kedge-acdp/kedge/internal/terminal"
)

// ResetLogCommand returns kedge reset-log.
func ResetLogCommand(stdio *console.Console) *cobra.Command {
	var flags storeFlags
	var confirmed bool
	cmd := &cobra.Command{
		Use:   "reset-log",
		Short: "Give a registry's log a new id, after its database lost commits",
		Long: `Give a registry's log a new id, and print it.

Run it when the database went back in time without kedge restore: after a failover
to a standby that was behind, or a return to a snapshot. Under its old id the log
would contradict checkpoints that readers hold. No record changes. Readers and
witnesses see that the log's history was broken.` + storeHelp,
		Example: "  kedge reset-log --db postgres://kedge@db.example.com/kedge --yes",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if !confirmed {
				return exit.WithFix(errors.New("a new log id cannot be taken back, and every reader and witness will notice it"), "to go ahead, pass --yes")
			}
			db, err := flags.openExisting(cmd.Context())
			if err != nil {
				return err
			}
			defer db.Close()
			logID, err := registry.ResetLog(cmd.Context(), db)
			if err != nil {
				return err
			}
			if stdio.JSON {
				return stdio.PrintJSON(map[string]string{"log_id": logID})
			}
			stdio.Stderr.Line("The log has a new id. Restart every node.")
			stdio.Stdout.Line("%s", terminal.Safe(logID))
			return nil
		},
	}
	flags.register(cmd.Flags())
	cmd.Flags().BoolVar(&confirmed, "yes", false, "confirm it")
	return cmd
}
