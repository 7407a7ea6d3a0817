package admin

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/internal/cli/cmdline"
	"github.com/kedge-acdp/kedge/internal/cli/connection"
	"github.com/kedge-acdp/kedge/internal/cli/console"
	"github.com/kedge-acdp/kedge/internal/cli/identity"
	"github.com/kedge-acdp/kedge/internal/terminal"
)

// TokenCommand returns kedge token.
func TokenCommand(stdio *console.Console, user *identity.User, conn *connection.Options) *cobra.Command {
	return cmdline.ParentCommand("token", "Manage static tokens, which read as your DID without your key",
		tokenIssueCommand(stdio, user, conn), tokenListCommand(stdio, user, conn), tokenRevokeCommand(stdio, user, conn))
}

// withTokenClient runs a subcommand on a client that logs in with the key.
func withTokenClient(user *identity.User, conn *connection.Options, run func(ctx context.Context, c *client.Client, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		if _, err := user.Signer(); err != nil {
			return err
		}
		c, err := conn.Client()
		if err != nil {
			return err
		}
		defer c.Close()
		return run(cmd.Context(), c, args)
	}
}

func tokenIssueCommand(stdio *console.Console, user *identity.User, conn *connection.Options) *cobra.Command {
	var expiresAt time.Time
	cmd := &cobra.Command{
		Use:   "issue NAME",
		Short: "Print a new token",
		Long: `Print a new token, this once. Whoever holds it can read at --registry all that your
DID can, with --token-file. It cannot publish. The registry's operator must have
listed your DID with kedge serve --token-holder.`,
		Example: `  (umask 077; kedge token issue dashboard --expires 2030-01-01 > dashboard.token)
  kedge search --token-file dashboard.token`,
		Args: cobra.ExactArgs(1),
		RunE: withTokenClient(user, conn, func(ctx context.Context, c *client.Client, args []string) error {
			token, err := c.IssueToken(ctx, args[0], expiresAt)
			if err != nil {
				return connection.WriteError(err)
			}
			if stdio.JSON {
				return stdio.PrintJSON(map[string]string{"name": args[0], "token": token})
			}
			stdio.Stdout.Line("%s", terminal.Safe(token))
			return nil
		}),
	}
	cmd.Flags().Var(cmdline.Time(&expiresAt), "expires", "when the token ends, as a `TIME` (default: when it is revoked)")
	return cmd
}

func tokenListCommand(stdio *console.Console, user *identity.User, conn *connection.Options) *cobra.Command {
	return &cobra.Command{
		Use: "list", Short: "List your tokens by name", Example: "  kedge token list", Args: cobra.NoArgs,
		RunE: withTokenClient(user, conn, func(ctx context.Context, c *client.Client, _ []string) error {
			tokens, err := c.Tokens(ctx)
			for _, token := range tokens {
				if stdio.JSON {
					_ = stdio.PrintJSON(token) // Stdout keeps the error
					continue
				}
				end := "never"
				if !token.ExpiresAt.IsZero() {
					end = acdp.FormatTime(token.ExpiresAt)
				}
				stdio.Stdout.Line("%s  issued %s  expires %s", terminal.Safe(token.Name), acdp.FormatTime(token.CreatedAt), end)
			}
			return connection.ReadError(err)
		}),
	}
}

func tokenRevokeCommand(stdio *console.Console, user *identity.User, conn *connection.Options) *cobra.Command {
	return &cobra.Command{
		Use: "revoke NAME", Short: "End a token at once", Example: "  kedge token revoke dashboard", Args: cobra.ExactArgs(1),
		RunE: withTokenClient(user, conn, func(ctx context.Context, c *client.Client, args []string) error {
			if err := c.RevokeToken(ctx, args[0]); err != nil {
				return connection.WriteError(err)
			}
			if stdio.JSON {
				return stdio.PrintJSON(map[string]string{"revoked": args[0]})
			}
			stdio.Stderr.Line("Revoked the token %s.", terminal.Safe(args[0]))
			return nil
		}),
	}
}
