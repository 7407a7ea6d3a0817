package admin

import (
	"cmp"
	"context"
	"crypto"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"path/filepath"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/cli/cmdline"
	"github.com/kedge-acdp/kedge/internal/cli/connection"
	"github.com/kedge-acdp/kedge/internal/cli/console"
	"github.com/kedge-acdp/kedge/internal/cli/exit"
	"github.com/kedge-acdp/kedge/internal/cli/identity"
	"github.com/kedge-acdp/kedge/internal/cli/userfile"
	"github.com/kedge-acdp/kedge/internal/registry/server"
	"github.com/kedge-acdp/kedge/internal/serverkey"
	"github.com/kedge-acdp/kedge/internal/terminal"
	"github.com/kedge-acdp/kedge/internal/witness"
)

const witnessKeyFile = "witness.key"

type witnessFlags struct {
	listen, folder, keyPath, did string
	tlsCert, tlsKey              string
	behindProxy                  bool
	interval                     time.Duration
}

// WitnessCommand returns kedge witness.
func WitnessCommand(stdio *console.Console, user *identity.User, conn *connection.Options) *cobra.Command {
	var flags witnessFlags
	cmd := &cobra.Command{
		Use:   "witness REGISTRY_URL...",
		Short: "Watch registries' logs, and cosign them while they only grow",
		Long: `Watch the log of each registry, and cosign each checkpoint that extends the last.
A registry that rewrites its history gets no cosignature, and the evidence is kept.

It prints DID=URL, which is what kedge verify --witness takes. Without flags it serves
this machine only, with a key that it makes in its data folder. To be reached from
elsewhere it needs TLS or a declared proxy.

Each flag has a variable: --tls-cert is KEDGE_WITNESS_TLS_CERT.`,
		Example: `  kedge witness http://localhost:8420
  kedge witness https://registry.example.com --listen :443 --did did:web:witness.example.org \
      --tls-cert cert.pem --tls-key key.pem`,
		Args: cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, urls []string) error {
			flags.folder = cmp.Or(flags.folder, filepath.Join(userfile.DataFolder(), "witness"))
			return runWitness(cmd.Context(), stdio, user, conn, flags, urls)
		},
	}
	cmdline.OwnVariables(cmd, "KEDGE_WITNESS_")
	set := cmd.Flags()
	set.StringVar(&flags.listen, "listen", "127.0.0.1:8421", "`ADDRESS` to listen on; port 0 takes a free one")
	set.StringVar(&flags.folder, "data", "", "keep what was seen in this `DIR` (default: witness in your data folder)")
	// These two hide the global flags, so that a person's identity never becomes the witness's.
	set.StringVar(&flags.keyPath, "key", "", "the witness's private key `FILE` (default: "+witnessKeyFile+" in --data)")
	set.StringVar(&flags.did, "did", "", "cosign as this did:web `DID`, and serve its document (default: the key's did:key)")
	set.DurationVar(&flags.interval, "interval", 10*time.Second, "look at each log once in this `DURATION`")
	set.StringVar(&flags.tlsCert, "tls-cert", "", "serve HTTPS with the certificate chain in this PEM `FILE`")
	set.StringVar(&flags.tlsKey, "tls-key", "", "the certificate's private key `FILE`")
	set.BoolVar(&flags.behindProxy, "behind-proxy", false, "a proxy in front ends TLS")
	return cmd
}

func runWitness(ctx context.Context, stdio *console.Console, user *identity.User, conn *connection.Options, flags witnessFlags, urls []string) error {
	registries, err := witnessedRegistries(conn, urls)
	if err != nil {
		return err
	}
	listener, err := flags.listener()
	if err != nil {
		return err
	}
	defer listener.Close()
	certificate, err := loadCertificate(flags.tlsCert, flags.tlsKey)
	if err != nil {
		return err
	}
	signer, err := witnessSigner(user, flags)
	if err != nil {
		return err
	}
	log := serveLog(stdio)
	w, err := witness.Open(witness.Config{Folder: flags.folder, Signer: signer, Notify: func(message string) { log.Warn(message) }})
	if err != nil {
		return err
	}
	defer w.Close()
	handler, err := w.Handler()
	if err != nil {
		return err
	}
	if !flags.behindProxy {
		handler = server.RefuseForeignHosts(handler, hostsOf(signer.DID())...)
	}

	defer followRegistries(ctx, w, registries, flags.interval, log)()
	if err := announceWitness(stdio, signer.DID(), listenerURL(listener, certificate), flags.folder); err != nil {
		return err
	}
	return server.Serve(ctx, listener, certificate, handler, log)
}

// hostsOf returns the host of a did:web, and none for another DID.
func hostsOf(id string) []string {
	address, err := did.WebURL(id)
	if err != nil {
		return nil
	}
	return []string{address.Host}
}

func witnessedRegistries(conn *connection.Options, urls []string) ([]*client.Client, error) {
	network, err := conn.ServerNetwork()
	if err != nil {
		return nil, err
	}
	registries := make([]*client.Client, len(urls))
	for i, url := range urls {
		if url == "" {
			return nil, errors.New("a registry's URL is empty")
		}
		if registries[i], err = client.New(client.Config{Registry: url, Network: network}); err != nil {
			return nil, err
		}
	}
	return registries, nil
}

func (f witnessFlags) listener() (net.Listener, error) {
	address, err := net.ResolveTCPAddr("tcp", f.listen)
	switch {
	case err != nil:
		return nil, exit.WithFix(fmt.Errorf("--listen: %w", err), "for example: --listen 127.0.0.1:8421")
	case f.interval <= 0:
		return nil, errors.New("--interval must be longer than zero")
	case (f.tlsCert == "") != (f.tlsKey == ""):
		return nil, errors.New("--tls-cert and --tls-key go together")
	case !address.IP.IsLoopback() && f.tlsCert == "" && !f.behindProxy:
		return nil, exit.WithFix(fmt.Errorf("listening on %s, beyond this machine, needs HTTPS", f.listen),
			"pass --tls-cert and --tls-key, or --behind-proxy if a proxy in front ends TLS")
	}
	listener, err := net.Listen("tcp", address.String())
	if err != nil {
		return nil, exit.WithFix(err, "pass --listen with another port")
	}
	return listener, nil
}

func witnessSigner(user *identity.User, flags witnessFlags) (*did.Signer, error) {
	var key crypto.Signer
	var err error
	if flags.keyPath != "" {
		key, err = user.LoadKey(flags.keyPath)
	} else {
		key, err = serverkey.LoadOrGenerate(filepath.Join(flags.folder, witnessKeyFile))
	}
	if err != nil {
		return nil, err
	}
	signer, err := did.NewSigner(key)
	if err != nil || flags.did == "" {
		return signer, err
	}
	return signer.As(flags.did, user.KeyID())
}

// followRegistries returns once each has been looked at, or has had a while to answer.
func followRegistries(ctx context.Context, w *witness.Witness, registries []*client.Client, interval time.Duration, log *slog.Logger) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var following sync.WaitGroup
	ready := make(chan struct{}, len(registries))
	for _, registry := range registries {
		following.Go(func() {
			w.Follow(ctx, registry, interval, func() { ready <- struct{}{} }, func(err error) {
				if err != nil {
					log.Error("not cosigning", "registry", registry.Authority(), "error", err)
				} else {
					log.Info("cosigning again", "registry", registry.Authority())
				}
			})
		})
	}
	patience, giveUp := context.WithTimeout(ctx, 5*time.Second)
	defer giveUp()
	for range registries {
		select {
		case <-ready:
		case <-patience.Done():
		}
	}
	return func() {
		cancel()
		following.Wait()
	}
}

func announceWitness(stdio *console.Console, id, url, folder string) error {
	if stdio.JSON {
		return stdio.PrintJSON(map[string]string{"url": url, "did": id})
	}
	stdio.Stderr.Line("Witnessing from %s. Ctrl-C stops it. Give this to kedge verify --witness:", terminal.Safe(folder))
	stdio.Stdout.Line("%s=%s", id, url)
	return stdio.Stdout.Err()
}
