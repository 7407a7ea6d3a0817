package records

import (
	"github.com/spf13/cobra"

	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/internal/cli/cmdline"
	"github.com/kedge-acdp/kedge/internal/cli/console"
	"github.com/kedge-acdp/kedge/internal/cli/exit"
	"github.com/kedge-acdp/kedge/internal/terminal"
)

// CanonCommand returns kedge canon.
func CanonCommand(stdio *console.Console) *cobra.Command {
	alg := canon.RFC8785
	cmd := &cobra.Command{
		Use:   "canon [FILE]",
		Short: "Print the canonical form of a JSON document",
		Long: `Print the canonical form of a JSON document: exactly the bytes that are hashed, with
no newline. Only on a terminal, invisible characters are escaped and a newline follows.`,
		Example: `  kedge canon draft.json | sha256sum
  echo '{"b":1.0,"10":2,"9":3}' | kedge canon --alg cesteral-c14n-v1`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			path := cmdline.FileArgument(args)
			document, err := stdio.ReadJSON(path)
			if err != nil {
				return err
			}
			text, err := document.Append(nil, alg)
			if err != nil {
				return exit.InFile(path, err)
			}
			if terminal.Is(cmd.OutOrStdout()) {
				_, err = terminal.JSONWriter{To: stdio.Stdout}.Write(append(text, '\n'))
			} else {
				_, err = stdio.Stdout.Write(text)
			}
			return err
		},
	}
	cmdline.HashAlgFlag(cmd, &alg)
	return cmd
}
