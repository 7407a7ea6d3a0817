package mcp

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/kedge-acdp/kedge/internal/cli/connection"
	"github.com/kedge-acdp/kedge/internal/cli/console"
	"github.com/kedge-acdp/kedge/internal/mcp"
	"github.com/kedge-acdp/kedge/internal/mcp/oauth"
	"github.com/kedge-acdp/kedge/internal/terminal"
)

func logoutCommand(stdio *console.Console, conn *connection.Options) *cobra.Command {
	var flags loginFlags
	cmd := &cobra.Command{
		Use:   "logout NAME",
		Short: "Delete the login to a remote server",
		Long: `Delete the tokens of each server of that name, and ask their issuers to revoke them.
Guards that are running lose access at once.`,
		Example: "  kedge mcp logout tracker",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, names []string) error {
			targets, err := flags.targets(stdio, names[0], mcp.Target{})
			if err != nil {
				return err
			}
			if len(targets) == 0 {
				return fmt.Errorf("no server named %q has asked for a login", names[0])
			}
			wasLoggedIn := false
			for _, target := range targets {
				ended, failure := logOut(cmd.Context(), stdio, conn, target)
				wasLoggedIn, err = wasLoggedIn || ended, errors.Join(err, failure)
			}
			if err != nil {
				return err
			}
			return printLogout(stdio, names[0], wasLoggedIn)
		},
	}
	flags.register(cmd)
	return cmd
}

func logOut(ctx context.Context, stdio *console.Console, conn *connection.Options, target mcp.Target) (wasLoggedIn bool, err error) {
	if target, err = onThisMachine(conn, target); err != nil {
		return false, err
	}
	logout, err := oauth.LogOut(ctx, target)
	if logout.RevokeErr != nil {
		stdio.Note("the token is deleted here, but not revoked: " + logout.RevokeErr.Error())
	}
	return logout.WasLoggedIn, err
}

func printLogout(stdio *console.Console, name string, wasLoggedIn bool) error {
	switch {
	case stdio.JSON:
		return stdio.PrintJSON(map[string]any{"server": name, "wasLoggedIn": wasLoggedIn})
	case wasLoggedIn:
		stdio.Stdout.Line("%s: logged out", terminal.Safe(name))
	default:
		stdio.Stdout.Line("%s: was not logged in", terminal.Safe(name))
	}
	return nil
}
