package cli

import "github.com/spf13/cobra"

func (a *app) digestCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "digest ARTIFACT",
		Short: "Print the digest that an anchor for an artifact carries",
		Long:  "Print the digest that an anchor for an artifact carries; with --json, the whole anchor.\n\n" + artifactHelp,
		Example: `  kedge digest report.pdf
  kedge digest kedge.json=config.json
  kedge digest --json 'kedge.mcp-tool=tools.json#read_file'`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			digest, err := a.readArtifact(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			if a.json {
				return a.printJSON(digest.Anchor())
			}
			a.out.Line("%s", digest.Hash)
			return nil
		},
	}
}
