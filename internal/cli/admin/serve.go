package admin

import (
	"context"
	"crypto"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/internal/cli/cmdline"
	"github.com/kedge-acdp/kedge/internal/cli/connection"
	"github.com/kedge-acdp/kedge/internal/cli/console"
	"github.com/kedge-acdp/kedge/internal/cli/exit"
	"github.com/kedge-acdp/kedge/internal/cli/identity"
	"github.com/kedge-acdp/kedge/internal/cli/userfile"
	"github.com/kedge-acdp/kedge/internal/registry"
	"github.com/kedge-acdp/kedge/internal/registry/server"
	"github.com/kedge-acdp/kedge/internal/registry/store"
	"github.com/kedge-acdp/kedge/internal/serverkey"
	"github.com/kedge-acdp/kedge/internal/terminal"
)

// ServeCommand returns kedge serve.
func ServeCommand(stdio *console.Console, user *identity.User, conn *connection.Options) *cobra.Command {
	var flags serveFlags
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run a registry",
		Long: `Run a registry, and print its URL.

Without flags it serves this machine only, as the authority localhost, from a
SQLite store and a key that it makes in your data folder. Any other authority
needs --key and HTTPS. To be reached from elsewhere it needs TLS or a declared
proxy, and either --allow-producer or --open.

Each flag has a variable: --tls-cert is KEDGE_SERVE_TLS_CERT.`,
		Example: `  kedge serve
  kedge serve --listen :443 --authority registry.example.com --key registry.key \
      --tls-cert cert.pem --tls-key key.pem --allow-producer did:web:agents.example.com
  kedge serve --authority registry.example.com --key registry.key \
      --db postgres://kedge@db.example.com/kedge --trusted-proxy 127.0.0.1 --open`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := cmdline.ReadEnvironment(cmd.Flags(), "KEDGE_SERVE_"); err != nil {
				return err
			}
			return serve(cmd.Context(), stdio, user, conn, &flags)
		},
	}
	flags.register(cmd.Flags())
	return cmd
}

func serve(ctx context.Context, stdio *console.Console, user *identity.User, conn *connection.Options, flags *serveFlags) error {
	plan, err := flags.plan()
	if err != nil {
		return err
	}
	network, err := conn.ServerNetwork()
	if err != nil {
		return err
	}
	if plan.config.Resolver, err = client.NewResolver(network); err != nil {
		return err
	}
	// A busy port is the likeliest failure, and should leave no store behind.
	listener, err := net.Listen("tcp", plan.address)
	if err != nil {
		return exit.WithFix(err, "if another registry is running there, use it or pass --listen with another port")
	}
	defer listener.Close()
	options := server.Options{TrustedProxies: plan.proxies, Log: serveLog(stdio), LogRequests: flags.logRequests}
	var monitor net.Listener
	if flags.metricsListen != "" {
		if monitor, err = net.Listen("tcp", flags.metricsListen); err != nil {
			return fmt.Errorf("--metrics-listen: %w", err)
		}
		defer monitor.Close()
		options.Metrics = server.NewMetrics()
		plan.config.OnCommit = options.Metrics.Committed
	}

	if plan.config.Key, err = serveKey(ctx, user, flags, plan.location); err != nil {
		return err
	}
	db, err := store.Open(ctx, plan.location)
	if err != nil {
		return err
	}
	defer db.Close()
	plan.config.Store = db
	reg, err := registry.New(ctx, plan.config)
	if err != nil {
		return withServeFix(err)
	}
	defer reg.Close()

	if monitor != nil {
		options.Log.Info("serving metrics", "url", listenerURL(monitor, nil)+"/metrics")
	}
	if err := announceServe(stdio, reg, listenerURL(listener, plan.certificate), plan.location); err != nil {
		return err
	}
	handler := server.NewHandler(reg, options)
	servers, ctx := errgroup.WithContext(ctx)
	servers.Go(func() error { return server.Serve(ctx, listener, plan.certificate, handler, options.Log) })
	if monitor != nil {
		servers.Go(func() error { return server.Serve(ctx, monitor, nil, handler.Monitoring(), options.Log) })
	}
	return servers.Wait()
}

func serveKey(ctx context.Context, user *identity.User, flags *serveFlags, at store.Location) (crypto.Signer, error) {
	if flags.keyPath != "" {
		return user.LoadKey(flags.keyPath)
	}
	path := filepath.Join(at.Dir, userfile.RegistryKeyFile)
	if _, err := os.Stat(path); os.IsNotExist(err) && !flags.rotateKey {
		if needed := keyOfStore(ctx, at); needed != "" {
			return nil, exit.WithFix(fmt.Errorf("the store needs the key %s, and there is no %s", needed, path),
				"copy %s there from the old data folder, or pass it as --key; if it is lost, --rotate-key makes a new one", userfile.RegistryKeyFile)
		}
	}
	return serverkey.LoadOrGenerate(path)
}

// keyOfStore returns the current key of a store that has been served, or else "".
// Any failure is left for the opening of the store to report.
func keyOfStore(ctx context.Context, at store.Location) string {
	db, err := store.OpenExisting(ctx, at)
	if err != nil {
		return ""
	}
	defer db.Close()
	head, _ := db.Head(ctx)
	return head.CurrentKey
}

func withServeFix(err error) error {
	if other, ok := errors.AsType[*registry.OtherAuthorityError](err); ok {
		return exit.WithFix(err, "pass --authority %s, or another --data folder for a new registry", other.Authority)
	}
	if errors.Is(err, registry.ErrOtherKey) {
		return exit.WithFix(err, "pass that key as --key, or add --rotate-key to retire it")
	}
	return err
}

func listenerURL(listener net.Listener, certificate *tls.Certificate) string {
	if certificate != nil {
		return fmt.Sprintf("https://%s", listener.Addr())
	}
	return fmt.Sprintf("http://%s", listener.Addr())
}

// announceServe prints the URL last, so that whoever waits for it has seen the rest.
func announceServe(stdio *console.Console, reg *registry.Registry, url string, at store.Location) error {
	if stdio.JSON {
		return stdio.PrintJSON(map[string]string{"url": url, "authority": reg.Authority(), "did": reg.DID(), "log_id": reg.LogID()})
	}
	stdio.Stderr.Line("Serving the registry %s from %s. Open its URL to explore it; Ctrl-C stops it.", stdio.Stderr.Paint(terminal.Strong, reg.Authority()), terminal.Safe(storeName(at)))
	stdio.Stdout.Line("%s", url)
	return stdio.Stdout.Err()
}

func serveLog(stdio *console.Console) *slog.Logger {
	if stdio.JSON {
		return slog.New(slog.NewJSONHandler(stdio.Stderr, nil))
	}
	return slog.New(slog.NewTextHandler(stdio.Stderr, nil))
}
