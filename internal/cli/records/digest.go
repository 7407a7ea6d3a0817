package records

import (
	"github.com/spf13/cobra"

	"github.com/kedge-acdp/kedge/internal/cli/console"
)

// DigestCommand returns kedge digest.
func DigestCommand(stdio *console.Console) *cobra.Command {
	return &cobra.Command{
		Use:   "digest ARTIFACT",
		Short: "Print the digest that an anchor for an artifact carries",
		Long:  "Print the digest that an anchor for an artifact carries; with --json, the whole anchor.\n\n" + artifactHelp,
		Example: `  kedge digest report.pdf
  kedge digest kedge.json=config.json
  kedge digest --json 'kedge.mcp-tool=tools.json#read_file'`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			digest, err := readArtifact(cmd.Context(), stdio, args[0])
			if err != nil {
				return err
			}
			if stdio.JSON {
				return stdio.PrintJSON(digest.Anchor())
			}
			stdio.Stdout.Line("%s", digest.Hash)
			return nil
		},
	}
}
