// Package registry holds the rules of an ACDP registry: who may write and read
// what, and in which order writes commit. It speaks no HTTP.
//
// A [Registry] keeps nothing in memory that another node needs, so any number of
// them can share one store. A refusal is an *acdp.Error; any other error is a
// failure of the registry itself. A reader is a DID that has logged in, or
// [Anonymous].
package registry

import (
	"cmp"
	"context"
	"crypto"
	"crypto/rand"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/mod/sumdb/tlog"
	"golang.org/x/sync/singleflight"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/issuer"
	"github.com/kedge-acdp/kedge/internal/registry/feed"
	"github.com/kedge-acdp/kedge/internal/registry/store"
	"github.com/kedge-acdp/kedge/internal/registry/workload"
)

// Anonymous is the reader who has not logged in.
const Anonymous = ""

// Store is what a registry needs of a *store.Store.
type Store interface {
	feed.Store

	Claim(ctx context.Context, proposed store.Identity) (store.Identity, error)
	Scrub(ctx context.Context) error
	SpendNonce(ctx context.Context, nonce string, expires, now time.Time) (bool, error)

	Keys(ctx context.Context) ([]store.Key, error)
	Tree(ctx context.Context) tlog.HashReader
	Token(ctx context.Context, hash []byte) (store.Token, error)
	Tokens(ctx context.Context, did string) ([]store.Token, error)
	Revoked(ctx context.Context, signers ...store.Signer) ([]store.Signer, error)
	RevocationsListed(ctx context.Context) (bool, error)

	ByID(ctx context.Context, id []byte) (*store.Record, error)
	Indexed(ctx context.Context, id []byte) (readers string, terms store.Terms, err error)
	ByIdempotency(ctx context.Context, keys [][]byte, after int64) (map[string]int64, error)
	Withdrawn(ctx context.Context, contentHashes []string) (map[string]bool, error)
	Copies(ctx context.Context, contentHash string, onlyChanged bool, from int64, limit int) ([]store.Row, error)
	EachReceipt(ctx context.Context, start, end int64, visit func(store.Record)) error
	Find(ctx context.Context, q store.Query) (store.Found, error)
	All(ctx context.Context, term store.Term) ([]store.Row, error)
}

// Config describes a registry. Store, Authority and Key are required.
type Config struct {
	Store     Store
	Authority string
	Key       crypto.Signer
	// RotateKey lets Key replace the key that the store has used so far.
	RotateKey bool

	// Resolver finds did:web documents. Without one only did:key works.
	Resolver did.Resolver
	// Callbacks delivers hints. A registry that takes subscriptions needs it.
	Callbacks feed.Callbacks
	Access    Access
	// Issuers, if set, are those for whose tokens the registry attests keys.
	Issuers *workload.Issuers
	// RequireLogin hides public records, too, from all but the readers that Access admits.
	RequireLogin bool
	// PublishRate and ReadRate are requests per minute. Zero means no limit.
	PublishRate, ReadRate int

	// BatchSize is the most writes in one commit, QueueSize the most that wait for
	// one, and ScanBudget the most rows that a page of a search or of the feed examines. Zero
	// means the default.
	BatchSize, QueueSize, ScanBudget int
	// Now is the clock, by default time.Now.
	Now func() time.Time
	// OnCommit, if set, hears of each commit. Writes wait for it.
	OnCommit func(Commit)
}

// A Commit is one transaction of the sequencer.
type Commit struct {
	Writes int
	Took   time.Duration
	Failed bool
}

const (
	defaultBatchSize  = 128
	defaultQueueSize  = 4096
	defaultScanBudget = 4096
)

// A Registry is one node of a registry. It is safe for concurrent use.
type Registry struct {
	store        Store
	authority    string
	logID        string
	now          func() time.Time
	policy       atomic.Pointer[policy]
	publishRate  int
	requireLogin bool
	scanBudget   int

	signer    *did.Signer
	publicKey string // as a did:key
	issuer    *issuer.Issuer
	verifier  *acdp.Verifier
	issuers   *workload.Issuers // or nil
	secrets   secrets
	budgets   *budgets
	keyRounds keyRounds
	sequencer *sequencer
	feed      *feed.Feed

	scrubs         singleflight.Group
	guard          logGuard
	lastCheckpoint atomic.Pointer[checkpoint]
	treeHashes     hashCache
}

// New starts a registry on a store. The caller closes both, the registry first.
func New(ctx context.Context, config Config) (*Registry, error) {
	r := &Registry{
		store:        config.Store,
		authority:    config.Authority,
		now:          config.Now,
		issuers:      config.Issuers,
		publishRate:  config.PublishRate,
		requireLogin: config.RequireLogin,
		scanBudget:   cmp.Or(config.ScanBudget, defaultScanBudget),
	}
	if r.now == nil {
		r.now = time.Now
	}
	if err := r.takeKey(config.Key); err != nil {
		return nil, err
	}
	if err := r.SetAccess(config.Access); err != nil {
		return nil, err
	}
	if err := r.claimStore(ctx); err != nil {
		return nil, err
	}
	if err := r.announceKey(ctx, config.RotateKey); err != nil {
		return nil, err
	}
	if err := r.listRevocations(ctx); err != nil {
		return nil, err
	}
	if err := r.startFeed(ctx, config.Callbacks); err != nil {
		return nil, err
	}
	r.verifier = &acdp.Verifier{Resolver: newSelfResolver(r, config.Resolver), Now: r.now, KeyAttesters: []string{r.DID()}, KeyAttestations: r.keyAttestation}
	r.budgets = newBudgets(config.PublishRate, config.ReadRate, r.now)
	r.sequencer = startSequencer(r, cmp.Or(config.BatchSize, defaultBatchSize), cmp.Or(config.QueueSize, defaultQueueSize), config.OnCommit)
	return r, nil
}

// claimStore binds a new store to this authority, and refuses the store of another.
func (r *Registry) claimStore(ctx context.Context) error {
	identity, err := r.store.Claim(ctx, newIdentity(r.authority))
	if err != nil {
		return err
	}
	if identity.Authority != r.authority {
		return &OtherAuthorityError{identity.Authority}
	}
	r.logID, r.guard.instance = logIDOf(identity), identity.LogInstance
	r.secrets, err = deriveSecrets(identity.Secret)
	return err
}

func newIdentity(authority string) store.Identity {
	secret := make([]byte, 32)
	rand.Read(secret)
	return store.Identity{Authority: authority, LogInstance: strings.ToLower(rand.Text()), Secret: secret}
}

func logIDOf(identity store.Identity) string {
	return issuer.LogID(identity.Authority, identity.LogInstance)
}

// An OtherAuthorityError reports a store that belongs to another registry.
type OtherAuthorityError struct{ Authority string }

func (e *OtherAuthorityError) Error() string {
	return "the store belongs to the authority " + e.Authority
}

// Close waits for the commit in progress, and refuses writes from then on.
func (r *Registry) Close() {
	r.sequencer.stop()
}

// Authority returns the host name in this registry's ctx_ids.
func (r *Registry) Authority() string { return r.authority }

// DID returns the registry's own DID.
func (r *Registry) DID() string { return acdp.RegistryDID(r.authority) }

// LogID returns the log_id of the transparency log.
func (r *Registry) LogID() string { return r.logID }

// Verifier returns a verifier with the registry's clock and resolver.
func (r *Registry) Verifier() acdp.Verifier { return *r.verifier }

// RequiresLogin reports whether anonymous readers are refused.
func (r *Registry) RequiresLogin() bool { return r.requireLogin }

type object = map[string]any
