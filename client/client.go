// Package client publishes ACDP records to registries and reads them back. All
// that it returns has been verified.
//
// # The first calls
//
// [New] with an empty [Config] talks to a registry on this machine, as started by
// "kedge serve". Sign an [acdp.Draft] and hand it to [Client.Publish]. Later,
// anyone can call [Client.Get] with the ctx_id: it returns the record only if it is
// authentic and still stands. [Client.Verify] does the same work, and returns each
// verdict instead.
//
// [Client.Search] finds records by their words and fields, and [Client.Who] by an
// artifact that they anchor.
//
// To act on an answer, state a [trust.Policy]: [Client.Decide] holds named records
// to it, and [Client.Gate] finds enough signers for an artifact.
//
// # Where requests go
//
// A ctx_id is fetched from its own authority, over HTTPS. Since such names come
// from strangers' records, only public addresses are dialled unless a [Network]
// says otherwise. An anchor's URI is never fetched.
//
// # Logging in
//
// Public records need no identity. If a registry refuses or hides a record, the
// client logs in once with [Config.Login] and asks again. It logs in before a search,
// which gives no sign of what it hides. A token goes only to the registry that issued it.
//
// # Errors
//
// [acdp.OutcomeOf] tells a record that is wrong from one that could not be checked.
// Requests that fail for a passing reason are retried, and a publish is never
// repeated in a way that could store it twice.
package client

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/cache"
	"github.com/kedge-acdp/kedge/internal/safehttp"
	"github.com/kedge-acdp/kedge/trust"
)

// DefaultRegistry is where "kedge serve" listens unless told otherwise.
const DefaultRegistry = "http://localhost:8420"

// Config sets up a Client. Its zero value is strict, and reads public records.
type Config struct {
	// Registry is the URL to publish to and to search, by default DefaultRegistry.
	// If it is set, what is withdrawn or revoked there counts for records elsewhere too.
	Registry string
	// Login supplies the identity to read as. It is called at most once, when it is
	// first needed. An error that is ErrAnonymous means that there is none. See As.
	Login func() (*did.Signer, error)
	// Token is a static bearer token of Registry. It goes with every read there, in
	// place of a login, and nowhere else.
	Token   string
	Network Network
	// Documents are used for their DIDs in place of what the network serves.
	Documents did.Documents
	// KeyAttesters are the DIDs of the registries that may vouch for a keyless record's
	// key. Without any, no keyless record verifies.
	KeyAttesters []string
	// LogFolder keeps the last checkpoint of each registry's log, so that a
	// rewritten history is noticed across runs. Without it, the Client remembers
	// for its own lifetime.
	LogFolder string
	// CacheFolder keeps what saves a later run a request: capabilities, DID documents
	// for as long as their hosts allow up to five minutes, and logins, encrypted. It
	// never holds a status or a revocation, and can be removed at any time.
	CacheFolder string
	// Memory keeps the retractions and revocations that were seen, so that they hold
	// across runs although a registry loses them. See MemoryIn.
	Memory trust.Memory
	// Notify receives what a person should know although nothing failed.
	Notify func(message string)
	// Now is the clock, by default time.Now.
	Now func() time.Time
}

// As returns the Config.Login of a signer that is already at hand.
func As(signer *did.Signer) func() (*did.Signer, error) {
	return func() (*did.Signer, error) { return signer, nil }
}

// A Client is safe for concurrent use. Keep it: it caches keys, tokens and
// revocations.
type Client struct {
	config   Config
	home     string // the authority of config.Registry
	http     *safehttp.Client
	hosts    *hosts
	saved    savedAnswers
	resolver *Resolver
	source   source
	decider  *trust.Decider
	verifier *acdp.Verifier // for checkpoints and cosignatures, and to authenticate
	logs     *logMemory
	notified sync.Map // of each message that is given only once

	capabilities  *cache.Memo[string, *acdp.Capabilities]
	tokens        *cache.Memo[string, string]
	recalls       *cache.Memo[string, struct{}] // the registries whose saved login has been looked for
	carriedProofs *cache.Memo[treePair, []byte]
	pinnedTrees   *cache.Memo[string, pinnedTree]
	scans         *cache.Memo[scan, scanned]
	ownKeys       *cache.Memo[acdp.ID, *acdp.Unverified] // the attestations that Keyless got
}

// New checks the configuration. It makes no request.
func New(config Config) (*Client, error) {
	network, home, err := config.Network.WithRegistry(cmp.Or(config.Registry, DefaultRegistry))
	if err != nil {
		return nil, err
	}
	httpClient, err := network.httpClient()
	if err := cmp.Or(err, trust.CheckKeyAttesters(config.KeyAttesters)); err != nil {
		return nil, err
	}
	if config.Now == nil {
		config.Now = time.Now
	}
	if config.Notify == nil {
		config.Notify = func(string) {}
	}
	if config.Login != nil {
		config.Login = sync.OnceValues(config.Login)
	}
	c := &Client{
		config:        config,
		home:          home,
		http:          httpClient,
		hosts:         newHosts(config.Notify),
		saved:         savedAnswers{config.CacheFolder, network.Routes},
		resolver:      newResolver(httpClient, time.Now),
		logs:          newLogMemory(config.LogFolder, config.Notify),
		capabilities:  cache.NewMemo[string, *acdp.Capabilities](time.Hour, config.Now),
		tokens:        cache.NewMemo[string, string](time.Hour, config.Now),
		recalls:       cache.NewMemo[string, struct{}](time.Hour, config.Now),
		carriedProofs: cache.NewMemo[treePair, []byte](freshness, config.Now),
		pinnedTrees:   cache.NewMemo[string, pinnedTree](freshness, config.Now),
		scans:         cache.NewMemo[scan, scanned](freshness, config.Now),
		ownKeys:       cache.NewMemo[acdp.ID, *acdp.Unverified](acdp.MaxKeyLifetime, config.Now),
	}
	c.resolver.hosts, c.resolver.saved = c.hosts, c.saved
	c.source = source{c, c.resolver}
	c.verifier = &acdp.Verifier{Resolver: config.Documents.Or(c.source), Now: config.Now}
	deciding := trust.Config{Source: c.source, Documents: config.Documents, Default: home, Memory: config.Memory, Notify: config.Notify, Now: config.Now}
	if config.Registry != "" {
		deciding.Registries = []string{home}
	}
	c.decider = trust.New(deciding).Accepting(config.KeyAttesters...)
	c.verifier.KeyAttesters, c.verifier.KeyAttestations = config.KeyAttesters, c.decider.KeyAttestation
	return c, nil
}

// freshness is how long a log's size is believed.
const freshness = 5 * time.Minute

func (c *Client) notifyOnce(message string) {
	if _, given := c.notified.LoadOrStore(message, true); !given {
		c.config.Notify(message)
	}
}

// Authority returns the name of the configured registry, as it stands in ctx_ids.
func (c *Client) Authority() string { return c.home }

// Close closes idle connections. The Client stays usable.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// Capabilities returns what the registry at authority advertises.
func (c *Client) Capabilities(ctx context.Context, authority string) (*acdp.Capabilities, error) {
	return c.capabilities.Get(ctx, authority, func(ctx context.Context) (*acdp.Capabilities, error) {
		// Its key will be needed next, and costs no round trip now.
		if id := acdp.RegistryDID(authority); c.config.Documents[id] == nil {
			c.resolver.prefetch(ctx, id)
		}
		answer, err := c.send(ctx, call{authority: authority, path: "/.well-known/acdp.json", limit: smallAnswer})
		if err != nil {
			return nil, err
		}
		c.saved.save(savedCapabilities, answer.body, maxAge(answer.header), authority)
		return acdp.ParseCapabilities(answer.body, authority)
	})
}
