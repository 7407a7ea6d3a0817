package mcp

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/kedge-acdp/kedge/internal/cli/connection"
	"github.com/kedge-acdp/kedge/internal/cli/console"
	"github.com/kedge-acdp/kedge/internal/cli/exit"
	"github.com/kedge-acdp/kedge/internal/mcp"
	"github.com/kedge-acdp/kedge/internal/mcp/oauth"
	"github.com/kedge-acdp/kedge/internal/mcp/survey"
	"github.com/kedge-acdp/kedge/internal/terminal"
)

func loginCommand(stdio *console.Console, conn *connection.Options) *cobra.Command {
	var (
		flags     loginFlags
		remote    remoteFlags
		noBrowser bool
		timeout   time.Duration
	)
	cmd := &cobra.Command{
		Use:   "login NAME",
		Short: "Log in to a remote server with OAuth",
		Long: `Log in to a remote server in the browser, and keep its token for pin, check and guard.
Guards that are running use it at once.

NAME is enough if the server has refused one of those commands, or is in a configuration
that kedge mcp status finds. Else say where it is with --url or --config.`,
		Example: `  kedge mcp login tracker
  kedge mcp login tracker --url https://mcp.example.com/mcp
  kedge mcp login tracker --config .mcp.json`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, names []string) error {
			target, err := loginTarget(stdio, &flags, &remote, names[0])
			if err == nil {
				target, err = onThisMachine(conn, target)
			}
			if err != nil {
				return err
			}
			ctx, cancel := context.WithTimeoutCause(cmd.Context(), timeout, fmt.Errorf("no login within %s", timeout))
			defer cancel()
			provokeChallenge(ctx, target)
			return logIn(ctx, stdio, target, !noBrowser)
		},
	}
	flags.register(cmd)
	remote.register(cmd.Flags())
	cmd.Flags().BoolVar(&noBrowser, "no-browser", false, "only print the address to open")
	cmd.Flags().DurationVar(&timeout, "timeout", 10*time.Minute, "how long to wait for the login")
	return cmd
}

// provokeChallenge has the server say what login it wants. The connection stores
// that, and any other failure shows again in the login.
func provokeChallenge(ctx context.Context, target mcp.Target) {
	target.OAuth = mcp.OAuth{}
	_, _ = survey.Run(ctx, target, 30*time.Second)
}

func logIn(ctx context.Context, stdio *console.Console, target mcp.Target, useBrowser bool) error {
	summary, err := oauth.LogIn(ctx, target, func(address string) {
		stdio.Stderr.Line("To log in to %s, open:\n\n  %s\n", terminal.Safe(target.Name), terminal.Safe(address))
		if useBrowser {
			go console.OpenBrowser(address)
		}
	})
	switch {
	case err != nil:
		return exit.Undecided.Because(connection.WithFix(err))
	case stdio.JSON:
		return stdio.PrintJSON(summary)
	}
	stdio.Stdout.Line("%s: logged in to %s", terminal.Safe(target.Name), terminal.Safe(summary.URL))
	return nil
}
