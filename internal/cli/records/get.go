package records

import (
	"bytes"
	"encoding/json"

	"github.com/spf13/cobra"

	"github.com/kedge-acdp/kedge/internal/cli/cmdline"
	"github.com/kedge-acdp/kedge/internal/cli/connection"
	"github.com/kedge-acdp/kedge/internal/cli/console"
	"github.com/kedge-acdp/kedge/internal/terminal"
	"github.com/kedge-acdp/kedge/trust"
)

// GetCommand returns kedge get.
func GetCommand(stdio *console.Console, conn *connection.Options) *cobra.Command {
	return &cobra.Command{
		Use:   "get CTX_ID",
		Short: "Print a record's verified envelope",
		Long: `Fetch a record, verify it, and print it with its status, its receipt and its proof
of inclusion. Given a lineage_id, print the current version at --registry.

A retracted record is still printed, with exit code 1.`,
		Example: `  kedge get CTX_ID > record.json
  kedge get CTX_ID | jq .body.metadata`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			ref, err := cmdline.ParseReference(args[0])
			if err != nil {
				return err
			}
			c, err := conn.Client()
			if err != nil {
				return err
			}
			report := ref.Verify(cmd.Context(), c)
			if err := trust.FlawOf(report); err != nil {
				return connection.ReadError(err)
			}
			if err := printSigned(stdio, report.Authentic().JSON()); err != nil {
				return err
			}
			return connection.ReadError(report.Err())
		},
	}
}

// printSigned prints canonical JSON: indented for a terminal, and otherwise on one
// line, so that appending to a file makes JSON Lines.
func printSigned(stdio *console.Console, text []byte) error {
	if stdio.Stdout.IsTerminal() && !stdio.JSON {
		var indented bytes.Buffer
		if err := json.Indent(&indented, text, "", "  "); err != nil {
			return err
		}
		text = indented.Bytes()
	}
	_, err := terminal.JSONWriter{To: stdio.Stdout}.Write(append(text, '\n'))
	return err
}
