package mcp

import (
	"bufio"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/kedge-acdp/kedge/contracthash"
	"github.com/kedge-acdp/kedge/internal/cli/cmdline"
	"github.com/kedge-acdp/kedge/internal/cli/console"
	"github.com/kedge-acdp/kedge/internal/cli/exit"
	"github.com/kedge-acdp/kedge/internal/terminal"
)

func hashCommand(stdio *console.Console) *cobra.Command {
	alg := contracthash.Default
	cmd := &cobra.Command{
		Use:   "hash [FILE]",
		Short: "Print the definition hash of each tool",
		Long: `Print the definition hash of each tool, as @cesteral/contract-hash computes it. FILE
holds a tool, an array of tools, a tools/list result or the whole JSON-RPC response.

The hash covers name, description, inputSchema, outputSchema and annotations. To notice
a change in any other field, such as title, use kedge mcp pin.`,
		Example: `  kedge mcp hash tools.json
  kedge mcp hash --alg rfc8785 --json < tools.json`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			path := cmdline.FileArgument(args)
			document, err := stdio.ReadJSON(path)
			if err != nil {
				return err
			}
			hashes, err := contracthash.DefinitionHashes(document, alg)
			if err != nil {
				return exit.InFile(path, err)
			}
			return printToolHashes(stdio, hashes)
		},
	}
	cmdline.HashAlgFlag(cmd, &alg)
	return cmd
}

func printToolHashes(stdio *console.Console, hashes []contracthash.ToolHash) error {
	if len(hashes) == 0 {
		stdio.Stderr.Line("The list has no tools.")
	}
	if stdio.JSON {
		return stdio.PrintJSON(hashes)
	}
	out := bufio.NewWriter(stdio.Stdout)
	for _, tool := range hashes {
		fmt.Fprintf(out, "%s  %s\n", tool.DefinitionHash, terminal.Safe(tool.Name))
	}
	return out.Flush()
}
