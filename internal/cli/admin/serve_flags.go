package admin

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strings"

	"github.com/spf13/pflag"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/cli/exit"
	"github.com/kedge-acdp/kedge/internal/cli/userfile"
	"github.com/kedge-acdp/kedge/internal/registry"
	"github.com/kedge-acdp/kedge/internal/registry/store"
)

const developmentAuthority = "localhost"

// Requests per minute. A registry that only this machine can reach keeps out of its user's way.
const (
	localPublishRate, localReadRate     = 1_000_000, 10_000_000
	exposedPublishRate, exposedReadRate = 6_000, 60_000
	maxServeRate                        = 100_000_000
)

type serveFlags struct {
	store                 storeFlags
	listen                string
	authority             string
	keyPath               string
	rotateKey             bool
	tlsCert, tlsKey       string
	proxies               []string
	producers             []string
	tokenHolders          []string
	metricsListen         string
	logRequests           bool
	open                  bool
	requireLogin          bool
	publishRate, readRate int
}

func (f *serveFlags) register(flags *pflag.FlagSet) {
	f.store.register(flags)
	flags.StringVar(&f.listen, "listen", "127.0.0.1:8420", "`ADDRESS` to listen on; port 0 takes a free one")
	flags.StringVar(&f.authority, "authority", developmentAuthority, "the `HOST` name in this registry's ctx_ids")
	// This hides the global --key, so that KEDGE_KEY, a person's key, never becomes the registry's.
	flags.StringVar(&f.keyPath, "key", "", "the registry's private key `FILE` (default for localhost: "+userfile.RegistryKeyFile+" in the data folder)")
	flags.BoolVar(&f.rotateKey, "rotate-key", false, "retire the store's current key in favour of --key")
	flags.StringVar(&f.tlsCert, "tls-cert", "", "serve HTTPS with the certificate chain in this PEM `FILE`")
	flags.StringVar(&f.tlsKey, "tls-key", "", "the certificate's private key `FILE`")
	flags.StringSliceVar(&f.proxies, "trusted-proxy", nil, "`ADDRESS` or CIDR range of a proxy that ends TLS and sets X-Forwarded-For (repeatable)")
	flags.StringSliceVar(&f.producers, "allow-producer", nil, "let only this `DID` publish (repeatable)")
	flags.BoolVar(&f.open, "open", false, "let anyone who can reach the registry publish")
	flags.BoolVar(&f.requireLogin, "require-login", false, "refuse anonymous readers, even of public records")
	flags.StringSliceVar(&f.tokenHolders, "token-holder", nil, "let this `DID` have static tokens (repeatable)")
	flags.StringVar(&f.metricsListen, "metrics-listen", "", "serve /metrics, /healthz and /readyz over plain HTTP at this `ADDRESS`")
	flags.BoolVar(&f.logRequests, "log-requests", false, "log each request's route, status, duration and client address")
	flags.IntVar(&f.publishRate, "publish-rate", 0,
		fmt.Sprintf("allow `N` writes per agent a minute (default %d; on loopback alone %d)", exposedPublishRate, localPublishRate))
	flags.IntVar(&f.readRate, "read-rate", 0,
		fmt.Sprintf("allow `N` reads per reader a minute (default %d; on loopback alone %d)", exposedReadRate, localReadRate))
}

// A servePlan is a set of flags that is safe to serve with.
type servePlan struct {
	address     string
	location    store.Location
	certificate *tls.Certificate
	proxies     []netip.Prefix
	config      registry.Config // without its store, key and resolver
}

func (f *serveFlags) plan() (plan servePlan, err error) {
	address, err := net.ResolveTCPAddr("tcp", f.listen)
	if err != nil {
		return plan, exit.WithFix(fmt.Errorf("--listen: %w", err), "for example: --listen 127.0.0.1:8420")
	}
	isLoopback := address.IP.IsLoopback()
	isExposed := !isLoopback || len(f.proxies) > 0
	if err := cmp.Or(f.checkValues(), f.checkTransport(isLoopback), f.checkProducers(isExposed)); err != nil {
		return plan, err
	}
	plan.address = address.String()
	plan.config = registry.Config{
		Authority: f.authority, RotateKey: f.rotateKey, Producers: f.producers, TokenHolders: f.tokenHolders, RequireLogin: f.requireLogin,
		PublishRate: cmp.Or(f.publishRate, localPublishRate), ReadRate: cmp.Or(f.readRate, localReadRate),
	}
	if isExposed {
		plan.config.PublishRate, plan.config.ReadRate = cmp.Or(f.publishRate, exposedPublishRate), cmp.Or(f.readRate, exposedReadRate)
	}
	if plan.location, err = f.store.location(); err != nil {
		return plan, err
	}
	if plan.proxies, err = parseProxies(f.proxies); err != nil {
		return plan, err
	}
	plan.certificate, err = f.certificate()
	return plan, err
}

func (f *serveFlags) checkValues() error {
	if err := cmp.Or(checkServeDIDs("--allow-producer", f.producers), checkServeDIDs("--token-holder", f.tokenHolders)); err != nil {
		return err
	}
	if min(f.publishRate, f.readRate) < 0 || max(f.publishRate, f.readRate) > maxServeRate {
		return fmt.Errorf("--publish-rate and --read-rate must be from 1 to %d", maxServeRate)
	}
	return acdp.CheckAuthority(f.authority)
}

func checkServeDIDs(flag string, dids []string) error {
	for _, id := range dids {
		if !acdp.IsDID(id) {
			return exit.WithFix(fmt.Errorf("%s: %q is not a DID", flag, id), "a producer prints its own with: kedge did")
		}
	}
	return nil
}

func (f *serveFlags) checkTransport(isLoopback bool) error {
	const fix = "pass --tls-cert and --tls-key, or --trusted-proxy if a proxy in front ends TLS"
	isEncrypted := f.tlsCert != "" || len(f.proxies) > 0
	switch {
	case (f.tlsCert == "") != (f.tlsKey == ""):
		return errors.New("--tls-cert and --tls-key go together")
	case f.authority != developmentAuthority && f.keyPath == "":
		return exit.WithFix(fmt.Errorf("the authority %s needs a key", f.authority), "make one with kedge keygen -o FILE, and pass it as --key")
	case f.authority != developmentAuthority && !isEncrypted:
		return exit.WithFix(fmt.Errorf("the authority %s needs HTTPS", f.authority), fix)
	case !isLoopback && !isEncrypted:
		return exit.WithFix(fmt.Errorf("listening on %s, beyond this machine, needs HTTPS", f.listen), fix)
	}
	return nil
}

func (f *serveFlags) checkProducers(isExposed bool) error {
	switch {
	case f.open && len(f.producers) > 0:
		return errors.New("--open and --allow-producer contradict each other")
	case isExposed && !f.open && len(f.producers) == 0:
		return exit.WithFix(errors.New("others can reach this registry, and records are permanent: say who may publish"),
			"pass --allow-producer DID for each producer, or --open for anyone")
	}
	return nil
}

func (f *serveFlags) certificate() (*tls.Certificate, error) {
	if f.tlsCert == "" {
		return nil, nil
	}
	certificate, err := tls.LoadX509KeyPair(f.tlsCert, f.tlsKey)
	if err != nil {
		return nil, fmt.Errorf("--tls-cert and --tls-key: %w", err)
	}
	return &certificate, nil
}

func parseProxies(texts []string) ([]netip.Prefix, error) {
	var proxies []netip.Prefix
	for _, text := range texts {
		proxy, err := netip.ParsePrefix(strings.TrimSpace(text))
		if address, notAddress := netip.ParseAddr(strings.TrimSpace(text)); notAddress == nil {
			proxy, err = address.Prefix(address.BitLen())
		}
		if err != nil {
			return nil, fmt.Errorf("--trusted-proxy: %q is neither an IP address nor a range such as 10.0.0.0/8", text)
		}
		proxies = append(proxies, proxy)
	}
	return proxies, nil
}
