package records

import (
	"errors"
	"fmt"
	"html"
	"log/slog"
	"net"
	"net/url"
	"os"
	"path"
	"path/filepath"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/internal/cli/cmdline"
	"github.com/kedge-acdp/kedge/internal/cli/connection"
	"github.com/kedge-acdp/kedge/internal/cli/console"
	"github.com/kedge-acdp/kedge/internal/explorer"
	"github.com/kedge-acdp/kedge/internal/registry/server"
)

// ExploreCommand returns kedge explore.
func ExploreCommand(stdio *console.Console, conn *connection.Options) *cobra.Command {
	var noBrowser bool
	cmd := &cobra.Command{
		Use:   "explore [CTX_ID]",
		Short: "Look at records in the browser, your private ones too",
		Long: `Serve the explorer on this machine until Ctrl-C, and open it in the browser. It reads
--registry with your key, so it shows private records, and verifies each record here.

Its address holds a secret that is new at each start. Whoever has the address and can
reach this machine's loopback reads what you can.`,
		Example: `  kedge explore
  kedge explore CTX_ID --no-browser`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			var id acdp.ID
			if len(args) == 1 {
				if id, err = cmdline.ParseID(args[0]); err != nil {
					return err
				}
			}
			c, err := conn.Client()
			if err != nil {
				return err
			}
			defer c.Close()
			authority := c.Authority()
			if id != "" {
				authority = id.Authority()
			}
			// A passphrase is asked for now, and not behind a page that keeps loading.
			if err := c.LogIn(cmd.Context(), authority); errors.Is(err, client.ErrAnonymous) {
				stdio.Note("public records only: " + err.Error())
			} else if err != nil {
				return connection.ReadError(acdp.WithOutcome(acdp.Undecided, err))
			}
			return servePages(cmd, stdio, explorer.NewLocal(c, conn.Registry(), typedConnectionFlags(cmd)...), id, !noBrowser)
		},
	}
	cmd.Flags().BoolVar(&noBrowser, "no-browser", false, "only print the address")
	return cmd
}

// typedConnectionFlags returns the global flags that a command copied from a page needs too.
func typedConnectionFlags(cmd *cobra.Command) (words []string) {
	cmd.InheritedFlags().VisitAll(func(flag *pflag.Flag) {
		if !cmdline.IsTyped(cmd.Flags(), flag.Name) || flag.Name == "registry" || flag.Name == "json" {
			return
		}
		for _, value := range cmdline.ValuesOf(flag) {
			if kind, _ := pflag.UnquoteUsage(flag); kind == "FILE" && value != "-" {
				value, _ = filepath.Abs(value) // it has been read from there
			}
			words = append(words, "--"+flag.Name, value)
		}
	})
	return words
}

func servePages(cmd *cobra.Command, stdio *console.Console, pages *explorer.Local, first acdp.ID, useBrowser bool) error {
	listener, err := new(net.ListenConfig).Listen(cmd.Context(), "tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	defer listener.Close()
	address := "http://" + listener.Addr().String() + pages.Path(first)
	if !stdio.JSON {
		stdio.Stdout.Line("%s", address)
	} else if err := stdio.PrintJSON(map[string]string{"url": address}); err != nil {
		return err
	}
	stdio.Stderr.Line("Keep this address to yourself: it shows what your key may read. Ctrl-C stops the explorer.")
	if useBrowser {
		folder, err := os.MkdirTemp("", "kedge-explore-")
		if err != nil {
			return err
		}
		defer os.RemoveAll(folder)
		if err := openUnseen(address, filepath.Join(folder, "open.html")); err != nil {
			return err
		}
	}
	return server.Serve(cmd.Context(), listener, nil, server.RefuseForeignHosts(pages), slog.New(slog.NewTextHandler(stdio.Stderr, nil)))
}

// openUnseen goes by way of a private file, since other users can read the browser's command line.
func openUnseen(address, file string) error {
	page := fmt.Appendf(nil, `<!doctype html><meta http-equiv="refresh" content="0;url=%s"><a href="%[1]s">Open the explorer</a>`, html.EscapeString(address))
	if err := os.WriteFile(file, page, 0o600); err != nil {
		return err
	}
	go console.OpenBrowser((&url.URL{Scheme: "file", Path: path.Join("/", filepath.ToSlash(file))}).String())
	return nil
}
