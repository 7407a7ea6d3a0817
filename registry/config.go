package registry

import (
	"cmp"
	"crypto"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/client"
	rules "github.com/kedge-acdp/kedge/internal/registry"
	"github.com/kedge-acdp/kedge/internal/registry/node"
	"github.com/kedge-acdp/kedge/internal/registry/server"
	"github.com/kedge-acdp/kedge/internal/registry/store"
	"github.com/kedge-acdp/kedge/internal/registry/workload"
	"github.com/kedge-acdp/kedge/internal/safehttp"
)

// The defaults of a Config.
const (
	DefaultAuthority   = "localhost"
	DefaultPublishRate = 6_000
	DefaultReadRate    = 60_000
)

// MaxRate is the highest Config.PublishRate or Config.ReadRate.
const MaxRate = 100_000_000

// Config sets up a registry. Its zero value is a registry for localhost in which
// nobody may publish, since records are permanent.
type Config struct {
	// Authority is the host name in the registry's ctx_ids.
	Authority string
	// Key signs receipts. Without one, the authority localhost uses registry.key in
	// its folder, which it makes on first use.
	Key crypto.Signer
	// RotateKey lets Key replace the key that the store has used so far.
	RotateKey bool

	// Producers lists the DIDs that may publish.
	Producers []string
	// AnyoneMayPublish takes the place of Producers.
	AnyoneMayPublish bool
	// RequireLogin hides public records, too, from all but Producers, TokenHolders and
	// Readers.
	RequireLogin bool
	// Readers lists the further DIDs and groups that RequireLogin admits.
	Readers []string
	// AnyoneMayLogIn takes the place of Readers. Anyone can make a key, so it keeps nobody out.
	AnyoneMayLogIn bool
	// Groups maps a DID to its members, who read and find what has that DID in its audience.
	Groups map[string][]string
	// TokenHolders lists the DIDs that may have static tokens.
	TokenHolders []string
	// PublishRate and ReadRate are the requests a minute that one caller may make.
	PublishRate, ReadRate int
	// TrustedProxies may name the caller in X-Forwarded-For.
	TrustedProxies []netip.Prefix

	// OIDCIssuers turns keyless signing on: the registry attests keys for workloads with a
	// token of one of these. Each is a URL, exactly as its tokens' iss has it.
	OIDCIssuers []string
	// SPIFFEDomains does the same for the JWT-SVIDs of each trust domain. It has the URL of
	// their issuer, which must offer OIDC discovery.
	SPIFFEDomains map[string]string

	// Network says how to reach the documents of did:web producers and readers.
	Network client.Network
	// CallbackHosts (HOST or HOST:PORT) may receive subscribers' hints although their
	// addresses are private. The Routes and AllowedHosts of Network do not count for that.
	CallbackHosts []string
	// Log gets the registry's own failures, never a request's content. By default it is slog's.
	Log *slog.Logger
	// LogRequests adds a line for each request.
	LogRequests bool
	// Metrics counts requests and commits, for Registry.Monitoring.
	Metrics bool
	// Now is the clock, by default time.Now.
	Now func() time.Time
}

// settle checks the configuration before anything is created, and fills in its defaults.
func (c Config) settle(at store.Location) (node.Config, error) {
	c.Authority = cmp.Or(c.Authority, DefaultAuthority)
	if err := cmp.Or(acdp.CheckAuthority(c.Authority), c.check(at)); err != nil {
		return node.Config{}, err
	}
	resolver, err := client.NewResolver(c.Network)
	if err != nil {
		return node.Config{}, err
	}
	issuers, err := workload.New(workload.Config{OIDC: c.OIDCIssuers, SPIFFE: c.SPIFFEDomains}, safehttp.Config(c.Network))
	if err != nil {
		return node.Config{}, fmt.Errorf("Config.OIDCIssuers and Config.SPIFFEDomains: %w", err)
	}
	settings := node.Config{
		At: at,
		Rules: rules.Config{
			Authority: c.Authority, Key: c.Key, RotateKey: c.RotateKey, Resolver: resolver, Now: c.Now,
			Access: c.access(), RequireLogin: c.RequireLogin, Issuers: issuers,
			PublishRate: cmp.Or(c.PublishRate, DefaultPublishRate), ReadRate: cmp.Or(c.ReadRate, DefaultReadRate),
		},
		Callbacks: safehttp.Config{AllowedHosts: c.CallbackHosts, RootCAs: c.Network.RootCAs, LookupIP: c.Network.LookupIP, Dial: c.Network.Dial},
		HTTP:      server.Options{TrustedProxies: c.TrustedProxies, Log: c.Log, LogRequests: c.LogRequests},
	}
	if c.Metrics {
		settings.HTTP.Metrics = server.NewMetrics()
	}
	return settings, nil
}

func (c Config) access() rules.Access {
	if len(c.Producers) == 0 && !c.AnyoneMayPublish {
		c.Producers = []string{acdp.RegistryDID(c.Authority)} // the rules read an empty list as anyone
	}
	return rules.Access{
		Producers: c.Producers, TokenHolders: c.TokenHolders, Readers: c.Readers, Groups: c.Groups,
		AnyReader: c.AnyoneMayLogIn,
	}
}

func (c Config) check(at store.Location) error {
	switch {
	case c.Key == nil && at.URL != "":
		return errors.New("a registry on PostgreSQL needs Config.Key, the same on every node")
	case c.Key == nil && c.Authority != DefaultAuthority:
		return fmt.Errorf("the authority %s needs Config.Key", c.Authority)
	case min(c.PublishRate, c.ReadRate) < 0 || max(c.PublishRate, c.ReadRate) > MaxRate:
		return fmt.Errorf("Config.PublishRate and Config.ReadRate must be from 1 to %d", MaxRate)
	}
	return c.checkAccess()
}

func (c Config) checkAccess() error {
	switch {
	case c.AnyoneMayPublish && len(c.Producers) > 0:
		return errors.New("Config.AnyoneMayPublish and Config.Producers contradict each other")
	case len(c.Readers) > 0 && !c.RequireLogin:
		return errors.New("Config.Readers needs Config.RequireLogin")
	case c.RequireLogin && !c.AnyoneMayLogIn && len(c.Producers)+len(c.TokenHolders)+len(c.Readers) == 0:
		return errors.New("Config.RequireLogin admits nobody: set Producers, TokenHolders, Readers or AnyoneMayLogIn")
	case c.AnyoneMayLogIn && len(c.Readers) > 0:
		return errors.New("Config.AnyoneMayLogIn and Config.Readers contradict each other")
	}
	_, groupErr := rules.GroupsByMember(c.Groups)
	return cmp.Or(checkDIDs("Config.Producers", c.Producers), checkDIDs("Config.TokenHolders", c.TokenHolders),
		checkDIDs("Config.Readers", c.Readers), groupErr)
}

func checkDIDs(field string, dids []string) error {
	for _, id := range dids {
		if !acdp.IsDID(id) {
			return fmt.Errorf("%s: %q is not a DID", field, id)
		}
	}
	return nil
}
