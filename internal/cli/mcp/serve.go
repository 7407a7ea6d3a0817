package mcp

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"path/filepath"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/spf13/cobra"

	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/cli/cmdline"
	"github.com/kedge-acdp/kedge/internal/cli/connection"
	"github.com/kedge-acdp/kedge/internal/cli/console"
	"github.com/kedge-acdp/kedge/internal/cli/identity"
	"github.com/kedge-acdp/kedge/internal/cli/userfile"
	"github.com/kedge-acdp/kedge/internal/mcp/serve"
	"github.com/kedge-acdp/kedge/keyfile"
)

func serveCommand(stdio *console.Console, user *identity.User, conn *connection.Options) *cobra.Command {
	var config serve.Config
	var folders []string
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Give an agent tools to publish, verify and find records",
		Long: `Run an MCP server on standard input and output, with the tools publish, get, verify, search,
who, trace and impact. The agent signs and reads as you, so give it a key of its own with --key.

Without flags, all that it publishes is private, and it reads no file.`,
		Example: `  kedge mcp serve --key agent.key --folder ./reports
  kedge mcp serve --key agent.key --allow-audience $REVIEWER`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			// Taken first, so that no key is read from it.
			requests, err := stdio.Open("-")
			if err := cmp.Or(err, checkLimit(config.Limit)); err != nil {
				return err
			}
			if config.Signer, err = servingSigner(stdio, user); err != nil {
				return err
			}
			if config.Client, err = conn.QuietClient(); err != nil {
				return err
			}
			secrets := append(user.SecretPaths(), filepath.Dir(keyfile.DefaultPath()), userfile.DataFolder())
			if config.Folders, err = serve.OpenFolders(folders, secrets); err != nil {
				return fmt.Errorf("--folder: %w", err)
			}
			defer config.Folders.Close()
			config.Version = cmd.Root().Version
			err = serve.New(config).Run(cmd.Context(), &sdk.IOTransport{Reader: requests, Writer: keptOpen{stdio.Stdout}})
			if cmd.Context().Err() != nil {
				return nil // a signal is how a client stops its server
			}
			return err
		},
	}
	cmd.Flags().StringArrayVar(&folders, "folder", nil, "let the tools read the files under `FOLDER`; relative paths start at the first (repeatable)")
	cmd.Flags().StringArrayVar(&config.Limit.Audience, "allow-audience", nil, "let the agent name this `DID` as a reader (repeatable)")
	cmd.Flags().BoolVar(&config.Limit.Public, "allow-public", false, "let the agent publish for any readers")
	return cmd
}

func checkLimit(limit serve.Limit) error {
	if limit.Public && len(limit.Audience) > 0 {
		return errors.New("--allow-public allows every reader, so --allow-audience would limit nothing")
	}
	return cmdline.CheckDIDs("allow-audience", limit.Audience...)
}

// servingSigner lets a user who named no key serve the tools that only read.
func servingSigner(stdio *console.Console, user *identity.User) (func() (*did.Signer, error), error) {
	signer, err := user.QuietSigner()
	if err != nil && user.NamesKey() {
		return nil, err
	} else if err != nil {
		stdio.Note("publish will fail: " + err.Error())
	}
	return func() (*did.Signer, error) { return signer, err }, nil
}

type keptOpen struct{ io.Writer }

func (keptOpen) Close() error { return nil }
