package admin

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/sync/errgroup"

	"github.com/kedge-acdp/kedge/internal/cli/cmdline"
	"github.com/kedge-acdp/kedge/internal/cli/connection"
	"github.com/kedge-acdp/kedge/internal/cli/console"
	"github.com/kedge-acdp/kedge/internal/cli/exit"
	"github.com/kedge-acdp/kedge/internal/cli/identity"
	rules "github.com/kedge-acdp/kedge/internal/registry"
	"github.com/kedge-acdp/kedge/internal/registry/node"
	"github.com/kedge-acdp/kedge/internal/registry/server"
	"github.com/kedge-acdp/kedge/internal/registry/store"
	"github.com/kedge-acdp/kedge/internal/terminal"
	"github.com/kedge-acdp/kedge/registry"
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

Each flag has a variable: --tls-cert is KEDGE_SERVE_TLS_CERT. It is also a key in
the file of --config. SIGHUP reloads producers, readers, token holders, groups and the
TLS certificate.`,
		Example: `  kedge serve
  kedge serve --config kedge.toml
  kedge serve --listen :443 --authority registry.example.com --key registry.key \
      --tls-cert cert.pem --tls-key key.pem --allow-producer did:web:agents.example.com
  kedge serve --authority registry.example.com --key registry.key \
      --db postgres://kedge@db.example.com/kedge --trusted-proxy 127.0.0.1 --open`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return serve(cmd.Context(), stdio, user, conn, cmd.Flags(), &flags)
		},
	}
	cmd.Flags().AddFlagSet(flags.flagSet())
	cmdline.OwnVariables(cmd, "KEDGE_SERVE_")
	return cmd
}

func serve(ctx context.Context, stdio *console.Console, user *identity.User, conn *connection.Options, set *pflag.FlagSet, flags *serveFlags) error {
	settings := &serveSettings{command: set, overridden: func(name string) {
		serveLog(stdio).Warn("a flag or a variable overrides a setting of the file", "setting", name)
	}}
	plan, err := settings.start(flags)
	if err != nil {
		return err
	}
	log := serveLog(stdio)
	plan.config.Log = log
	if plan.config.Network, err = conn.ServerNetwork(); err != nil {
		return err
	}
	// A busy port is the likeliest failure, and should leave no store behind.
	listener, err := net.Listen("tcp", plan.address)
	if err != nil {
		return exit.WithFix(err, "if another registry is running there, use it or pass --listen with another port")
	}
	defer listener.Close()
	var monitor net.Listener
	if flags.metricsListen != "" {
		if monitor, err = net.Listen("tcp", flags.metricsListen); err != nil {
			return fmt.Errorf("--metrics-listen: %w", err)
		}
		defer monitor.Close()
	}
	reg, err := openRegistry(ctx, user, flags.keyPath, plan)
	if err != nil {
		return withServeFix(err)
	}
	defer reg.Close()

	// With nothing to reload, a registry ends with its terminal, as any command does.
	if flags.configPath != "" || plan.certificate != nil {
		defer onHangUp(ctx, log, func() error { return reload(settings, reg, plan.certificate) })()
	}
	if monitor != nil {
		log.Info("serving metrics", "url", listenerURL(monitor, nil)+"/metrics")
	}
	if err := announceServe(stdio, reg, listenerURL(listener, plan.certificate), plan.location); err != nil {
		return err
	}
	servers, ctx := errgroup.WithContext(ctx)
	servers.Go(func() error { return server.Serve(ctx, listener, plan.certificate, reg.Handler(), log) })
	if monitor != nil {
		servers.Go(func() error {
			return server.Serve(ctx, monitor, nil, server.RefuseForeignHosts(reg.Monitoring(), reg.Authority()), log)
		})
	}
	return servers.Wait()
}

func openRegistry(ctx context.Context, user *identity.User, keyPath string, plan servePlan) (_ *registry.Registry, err error) {
	if keyPath != "" {
		plan.config.Key, err = user.LoadKey(keyPath)
	} else {
		plan.config.Key, err = node.FolderKey(ctx, plan.location, plan.config.RotateKey)
	}
	switch {
	case err != nil:
		return nil, err
	case plan.location.URL != "":
		return registry.OpenPostgres(ctx, plan.location.URL, plan.config)
	}
	return registry.Open(ctx, plan.location.Dir, plan.config)
}

// reload changes all that it can, or nothing.
func reload(settings *serveSettings, reg *registry.Registry, certificate *server.Certificate) error {
	plan, err := settings.reload()
	if err != nil {
		return err
	}
	if (plan.certificate == nil) != (certificate == nil) {
		return errors.New("TLS is switched on or off only with a restart")
	}
	if err := reg.SetAccess(plan.config); err != nil {
		return err
	}
	if certificate != nil {
		certificate.Store(plan.certificate.Load())
	}
	return nil
}

func withServeFix(err error) error {
	if _, ok := errors.AsType[*node.MissingKeyError](err); ok {
		return exit.WithFix(err, "copy %s there from the old data folder, or pass it as --key; if it is lost, --rotate-key makes a new one", node.KeyFile)
	}
	if other, ok := errors.AsType[*rules.OtherAuthorityError](err); ok {
		return exit.WithFix(err, "pass --authority %s, or another --data folder for a new registry", other.Authority)
	}
	if errors.Is(err, rules.ErrOtherKey) {
		return exit.WithFix(err, "pass that key as --key, or add --rotate-key to retire it")
	}
	return err
}

func listenerURL(listener net.Listener, certificate *server.Certificate) string {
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
