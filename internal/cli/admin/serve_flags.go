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
	"github.com/kedge-acdp/kedge/internal/cli/cmdline"
	"github.com/kedge-acdp/kedge/internal/cli/exit"
	"github.com/kedge-acdp/kedge/internal/cli/userfile"
	rules "github.com/kedge-acdp/kedge/internal/registry"
	"github.com/kedge-acdp/kedge/internal/registry/server"
	"github.com/kedge-acdp/kedge/internal/registry/store"
	"github.com/kedge-acdp/kedge/registry"
)

// Requests per minute. A registry that only this machine can reach keeps out of its user's way.
const localPublishRate, localReadRate = 1_000_000, 10_000_000

type serveFlags struct {
	store                 storeFlags
	keyless               keylessFlags
	configPath            string
	listen                string
	authority             string
	keyPath               string
	rotateKey             bool
	tlsCert, tlsKey       string
	proxies               []string
	producers             []string
	tokenHolders          []string
	readers               []string
	groups                []string
	callbackHosts         []string
	metricsListen         string
	logRequests           bool
	open                  bool
	requireLogin          bool
	publishRate, readRate int
}

// flagSet gives f its defaults, and returns the flags that set it.
func (f *serveFlags) flagSet() *pflag.FlagSet {
	flags := pflag.NewFlagSet("serve", pflag.ContinueOnError)
	flags.StringVar(&f.configPath, "config", "", "read settings from this TOML `FILE`, with the flags' names as keys; SIGHUP reloads it")
	f.store.register(flags)
	flags.StringVar(&f.listen, "listen", "127.0.0.1:8420", "`ADDRESS` to listen on; port 0 takes a free one")
	flags.StringVar(&f.authority, "authority", registry.DefaultAuthority, "the `HOST` name in this registry's ctx_ids")
	// This hides the global --key, so that KEDGE_KEY, a person's key, never becomes the registry's.
	flags.StringVar(&f.keyPath, "key", "", "the registry's private key `FILE` (default for localhost: "+userfile.RegistryKeyFile+" in the data folder)")
	flags.BoolVar(&f.rotateKey, "rotate-key", false, "retire the store's current key in favour of --key")
	flags.StringVar(&f.tlsCert, "tls-cert", "", "serve HTTPS with the certificate chain in this PEM `FILE`")
	flags.StringVar(&f.tlsKey, "tls-key", "", "the certificate's private key `FILE`")
	flags.StringSliceVar(&f.proxies, "trusted-proxy", nil, "`ADDRESS` or CIDR range of a proxy that ends TLS and sets X-Forwarded-For (repeatable)")
	flags.StringSliceVar(&f.producers, "allow-producer", nil, "let only this `DID` publish (repeatable)")
	flags.BoolVar(&f.open, "open", false, "let anyone who can reach the registry publish, and log in")
	flags.BoolVar(&f.requireLogin, "require-login", false, "serve only producers, token holders and allowed readers, even with public records")
	flags.StringSliceVar(&f.readers, "allow-reader", nil, "with --require-login, also admit this `DID`, or the members of this group (repeatable)")
	flags.StringSliceVar(&f.groups, "group", nil, "let a DID read what has a group's DID in its audience: `GROUP=MEMBER` (repeatable)")
	flags.StringSliceVar(&f.tokenHolders, "token-holder", nil, "let this `DID` have static tokens (repeatable)")
	flags.StringSliceVar(&f.callbackHosts, "allow-callback-host", nil, "send subscribers' hints to this `HOST` although its address is private (repeatable)")
	f.keyless.register(flags)
	flags.StringVar(&f.metricsListen, "metrics-listen", "", "serve /metrics, /healthz and /readyz over plain HTTP at this `ADDRESS`")
	flags.BoolVar(&f.logRequests, "log-requests", false, "log each request's route, status, duration and client address")
	flags.IntVar(&f.publishRate, "publish-rate", 0,
		fmt.Sprintf("allow `N` writes per agent a minute (default %d; on loopback alone %d)", registry.DefaultPublishRate, localPublishRate))
	flags.IntVar(&f.readRate, "read-rate", 0,
		fmt.Sprintf("allow `N` reads per reader a minute (default %d; on loopback alone %d)", registry.DefaultReadRate, localReadRate))
	return flags
}

// A servePlan is a set of flags that is safe to serve with.
type servePlan struct {
	address     string
	location    store.Location
	certificate *server.Certificate // nil without TLS
	config      registry.Config     // without its key, network and log
}

func (f *serveFlags) plan() (plan servePlan, err error) {
	address, err := net.ResolveTCPAddr("tcp", f.listen)
	if err != nil {
		return plan, inSetting("listen", exit.WithFix(fmt.Errorf("--listen: %w", err), "for example: --listen 127.0.0.1:8420"))
	}
	isLoopback := address.IP.IsLoopback()
	isExposed := !isLoopback || len(f.proxies) > 0
	if err := cmp.Or(f.checkValues(), f.checkTransport(isLoopback), f.checkProducers(isExposed), f.checkReaders()); err != nil {
		return plan, err
	}
	plan.address = address.String()
	if plan.config, err = f.config(isExposed); err != nil {
		return plan, err
	}
	if plan.location, err = f.store.location(); err != nil {
		return plan, inSetting("db", err)
	}
	plan.certificate, err = loadCertificate(f.tlsCert, f.tlsKey)
	return plan, inSetting("tls-cert", err)
}

func (f *serveFlags) config(isExposed bool) (config registry.Config, err error) {
	config = registry.Config{
		Authority: f.authority, RotateKey: f.rotateKey, LogRequests: f.logRequests, Metrics: f.metricsListen != "",
		Producers: f.producers, AnyoneMayPublish: len(f.producers) == 0, TokenHolders: f.tokenHolders, CallbackHosts: f.callbackHosts,
		RequireLogin: f.requireLogin, Readers: f.readers, AnyoneMayLogIn: f.open,
		PublishRate: f.publishRate, ReadRate: f.readRate,
	}
	if !isExposed {
		config.PublishRate, config.ReadRate = cmp.Or(f.publishRate, localPublishRate), cmp.Or(f.readRate, localReadRate)
	}
	if err := f.keyless.configure(&config); err != nil {
		return config, err
	}
	if config.Groups, err = parseGroups(f.groups); err != nil {
		return config, err
	}
	config.TrustedProxies, err = parseProxies(f.proxies)
	return config, inSetting("trusted-proxy", err)
}

func (f *serveFlags) checkValues() error {
	return cmp.Or(
		checkDIDs("allow-producer", f.producers), checkDIDs("token-holder", f.tokenHolders), checkDIDs("allow-reader", f.readers),
		checkRate("publish-rate", f.publishRate), checkRate("read-rate", f.readRate),
		inSetting("authority", acdp.CheckAuthority(f.authority)))
}

func checkDIDs(flag string, dids []string) error {
	return inSetting(flag, cmdline.CheckDIDs(flag, dids...))
}

func checkRate(flag string, rate int) error {
	if rate < 0 || rate > registry.MaxRate {
		return inSetting(flag, fmt.Errorf("--%s must be from 1 to %d", flag, registry.MaxRate))
	}
	return nil
}

func (f *serveFlags) checkTransport(isLoopback bool) error {
	const fix = "pass --tls-cert and --tls-key, or --trusted-proxy if a proxy in front ends TLS"
	isEncrypted := f.tlsCert != "" || len(f.proxies) > 0
	switch {
	case (f.tlsCert == "") != (f.tlsKey == ""):
		return inSetting("tls-cert", errors.New("--tls-cert and --tls-key go together"))
	case f.authority != registry.DefaultAuthority && f.keyPath == "":
		return inSetting("authority", exit.WithFix(fmt.Errorf("the authority %s needs a key", f.authority),
			"make one with kedge keygen -o FILE, and pass it as --key"))
	case f.authority != registry.DefaultAuthority && !isEncrypted:
		return inSetting("authority", exit.WithFix(fmt.Errorf("the authority %s needs HTTPS", f.authority), fix))
	case !isLoopback && !isEncrypted:
		return inSetting("listen", exit.WithFix(fmt.Errorf("listening on %s, beyond this machine, needs HTTPS", f.listen), fix))
	}
	return nil
}

func (f *serveFlags) checkProducers(isExposed bool) error {
	switch {
	case f.open && len(f.producers) > 0:
		return inSetting("open", errors.New("--open and --allow-producer contradict each other"))
	case isExposed && !f.open && len(f.producers) == 0:
		return exit.WithFix(errors.New("others can reach this registry, and records are permanent: say who may publish"),
			"pass --allow-producer DID for each producer, or --open for anyone")
	}
	return nil
}

func (f *serveFlags) checkReaders() error {
	switch {
	case len(f.readers) > 0 && !f.requireLogin:
		return inSetting("allow-reader", errors.New("--allow-reader needs --require-login: without it, anyone reads public records"))
	case len(f.readers) > 0 && f.open:
		return inSetting("open", errors.New("--open and --allow-reader contradict each other"))
	case f.requireLogin && !f.open && len(f.producers)+len(f.tokenHolders)+len(f.readers) == 0:
		return inSetting("require-login", exit.WithFix(errors.New("anyone can make a key and log in, so --require-login needs to know whom to admit"),
			"pass --allow-reader, --allow-producer or --token-holder for each DID, or --open for anyone"))
	}
	return nil
}

func loadCertificate(chainPath, keyPath string) (*server.Certificate, error) {
	if chainPath == "" {
		return nil, nil
	}
	loaded, err := tls.LoadX509KeyPair(chainPath, keyPath)
	if err != nil {
		return nil, fmt.Errorf("--tls-cert and --tls-key: %w", err)
	}
	certificate := new(server.Certificate)
	certificate.Store(&loaded)
	return certificate, nil
}

// parseGroups reads GROUP=MEMBER pairs. A group without members ends in the sign.
func parseGroups(pairs []string) (map[string][]string, error) {
	groups := map[string][]string{}
	for _, pair := range pairs {
		group, member, isPair := strings.Cut(pair, "=")
		if !isPair {
			return nil, inSetting("group", fmt.Errorf("--group: %q is not of the form GROUP=MEMBER", pair))
		}
		members := groups[group]
		if member != "" {
			members = append(members, member)
		}
		groups[group] = members
	}
	_, err := rules.GroupsByMember(groups)
	if fault, ok := errors.AsType[*rules.GroupError](err); ok {
		return nil, inSetting("group "+fault.Group, err)
	}
	return groups, err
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
