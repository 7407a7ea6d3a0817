package cli

import (
	"github.com/spf13/cobra"

	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/internal/terminal"
)

func (a *app) canonCommand() *cobra.Command {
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
			path := fileArgument(args)
			document, err := a.readJSON(path)
			if err != nil {
				return err
			}
			text, err := document.Append(nil, alg)
			if err != nil {
				return inFile(path, err)
			}
			if terminal.Is(cmd.OutOrStdout()) {
				_, err = terminal.JSONWriter{To: a.out}.Write(append(text, '\n'))
			} else {
				_, err = a.out.Write(text)
			}
			return err
		},
	}
	hashAlgFlag(cmd, &alg)
	return cmd
}
