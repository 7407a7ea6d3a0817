package cli

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/internal/terminal"
	"github.com/kedge-acdp/kedge/internal/textfile"
)

func (a *app) tokenCommand() *cobra.Command {
	return parentCommand("token", "Manage static tokens, which read as your DID without your key",
		a.tokenIssueCommand(), a.tokenListCommand(), a.tokenRevokeCommand())
}

// readStaticToken takes a file and never a variable, which every child process would inherit.
func readStaticToken(path string) (string, error) {
	if path == "" {
		return "", nil
	}
	text, err := textfile.ReadSmall(path)
	if err != nil {
		return "", fmt.Errorf("--token-file: %w", err)
	}
	token := strings.TrimSpace(string(text))
	if token == "" || strings.ContainsFunc(token, func(c rune) bool { return c <= ' ' || c > '~' }) {
		return "", fmt.Errorf("--token-file: %s must hold one token and nothing else", path)
	}
	return token, nil
}

// withTokenClient runs a subcommand on a client that logs in with the key.
func (a *app) withTokenClient(run func(ctx context.Context, c *client.Client, args []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		if _, err := a.signer(); err != nil {
			return err
		}
		c, err := a.newClient(a.signer)
		if err != nil {
			return err
		}
		defer c.Close()
		return run(cmd.Context(), c, args)
	}
}

func (a *app) tokenIssueCommand() *cobra.Command {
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
		RunE: a.withTokenClient(func(ctx context.Context, c *client.Client, args []string) error {
			token, err := c.IssueToken(ctx, args[0], expiresAt)
			if err != nil {
				return a.writeError(err)
			}
			if a.json {
				return a.printJSON(map[string]string{"name": args[0], "token": token})
			}
			a.out.Line("%s", terminal.Safe(token))
			return nil
		}),
	}
	cmd.Flags().Var(timeFlag{&expiresAt}, "expires", "when the token ends, as a `TIME` (default: when it is revoked)")
	return cmd
}

func (a *app) tokenListCommand() *cobra.Command {
	return &cobra.Command{
		Use: "list", Short: "List your tokens by name", Example: "  kedge token list", Args: cobra.NoArgs,
		RunE: a.withTokenClient(func(ctx context.Context, c *client.Client, _ []string) error {
			tokens, err := c.Tokens(ctx)
			for _, token := range tokens {
				if a.json {
					_ = a.printJSON(token) // a.out keeps the error
					continue
				}
				end := "never"
				if !token.ExpiresAt.IsZero() {
					end = acdp.FormatTime(token.ExpiresAt)
				}
				a.out.Line("%s  issued %s  expires %s", terminal.Safe(token.Name), acdp.FormatTime(token.CreatedAt), end)
			}
			return a.readError(err)
		}),
	}
}

func (a *app) tokenRevokeCommand() *cobra.Command {
	return &cobra.Command{
		Use: "revoke NAME", Short: "End a token at once", Example: "  kedge token revoke dashboard", Args: cobra.ExactArgs(1),
		RunE: a.withTokenClient(func(ctx context.Context, c *client.Client, args []string) error {
			if err := c.RevokeToken(ctx, args[0]); err != nil {
				return a.writeError(err)
			}
			if a.json {
				return a.printJSON(map[string]string{"revoked": args[0]})
			}
			a.talk.Line("Revoked the token %s.", terminal.Safe(args[0]))
			return nil
		}),
	}
}
