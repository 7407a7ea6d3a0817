package mcp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/pkg/browser"
	"github.com/spf13/cobra"

	"github.com/kedge-acdp/kedge/internal/cli/connection"
	"github.com/kedge-acdp/kedge/internal/cli/console"
	"github.com/kedge-acdp/kedge/internal/cli/exit"
	"github.com/kedge-acdp/kedge/internal/mcp"
	"github.com/kedge-acdp/kedge/internal/mcp/oauth"
	"github.com/kedge-acdp/kedge/internal/mcp/survey"
	"github.com/kedge-acdp/kedge/internal/terminal"
)

// loginFlags choose the server that login and logout are about.
type loginFlags struct {
	url, config string
}

func (f *loginFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.url, "url", "", "the server's `URL`, if NAME alone does not tell")
	cmd.Flags().StringVar(&f.config, "config", "", "take the server from an MCP client's configuration `FILE`")
	cmd.MarkFlagsMutuallyExclusive("url", "config")
}

// targets returns the server that the flags name, or else each that has asked for a login under name.
func (f *loginFlags) targets(stdio *console.Console, name string, given mcp.Target) (targets []mcp.Target, err error) {
	if f.config != "" {
		target, err := configuredTarget(stdio, f.config, name)
		if err == nil && target.URL == "" {
			err = fmt.Errorf("%s is started by a command, and only a server with a URL has a login", name)
		}
		return []mcp.Target{target}, err
	}
	urls := []string{f.url}
	if f.url == "" {
		urls, err = oauth.Known(loginFolder(), name)
	}
	for _, url := range urls {
		given.Name, given.URL = name, url
		targets = append(targets, given)
	}
	return targets, err
}

func configuredTarget(stdio *console.Console, path, name string) (mcp.Target, error) {
	servers, err := configuredServers(stdio, &serverFlags{config: path}, []string{name}, false)
	if err != nil {
		return mcp.Target{}, err
	}
	target := servers[0].source.target
	target.Name = servers[0].name
	return target, servers[0].err
}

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

NAME is enough once the server has refused one of those commands. Before that, say where
the server is with --url or --config.`,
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
			if flags.url != "" || flags.config != "" || remote.given() != "" {
				provokeChallenge(ctx, target)
			}
			return logIn(ctx, stdio, target, !noBrowser)
		},
	}
	flags.register(cmd)
	remote.register(cmd.Flags())
	cmd.Flags().BoolVar(&noBrowser, "no-browser", false, "only print the address to open")
	cmd.Flags().DurationVar(&timeout, "timeout", 10*time.Minute, "how long to wait for the login")
	return cmd
}

func loginTarget(stdio *console.Console, flags *loginFlags, remote *remoteFlags, name string) (mcp.Target, error) {
	if flag := remote.given(); flag != "" && flags.config != "" {
		return mcp.Target{}, fmt.Errorf("--config says how to reach its servers: leave out %s", flag)
	}
	given, err := remote.target("")
	if err != nil {
		return given, err
	}
	targets, err := flags.targets(stdio, name, given)
	switch {
	case err != nil:
		return given, err
	case len(targets) == 0:
		return given, exit.WithFix(fmt.Errorf("no server named %q has asked for a login", name), "say where it is with --url URL or --config FILE")
	case len(targets) > 1:
		urls, _ := oauth.Known(loginFolder(), name)
		return given, exit.WithFix(fmt.Errorf("several servers are named %q: %s", name, strings.Join(urls, ", ")), "choose one with --url URL or --config FILE")
	}
	_, err = targets[0].Address()
	return targets[0], err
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
			go openBrowser(address)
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

// openBrowser may fail, since the address has been printed.
func openBrowser(address string) {
	if words := strings.Fields(os.Getenv("BROWSER")); len(words) > 0 {
		_ = exec.Command(words[0], append(words[1:], address)...).Run() //nolint:gosec // the user's own choice
		return
	}
	browser.Stdout, browser.Stderr = io.Discard, io.Discard
	_ = browser.OpenURL(address)
}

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
