package trust

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/cache"
)

// Config sets up a Decider. Its zero value works offline, on records of did:key signers.
type Config struct {
	// Source is nil offline. What only a registry can tell is then unchecked.
	Source Source
	// SearchedAt is set if the Source replays saved answers. None is older than this.
	SearchedAt time.Time
	// Documents are used for their DIDs in place of what the Source serves.
	Documents did.Documents

	// Registries are the authorities that the caller has chosen. A gate searches them,
	// and a withdrawal or a revocation at any of them counts for every record.
	Registries []string
	// Default stands in where none was chosen and a question names no registry.
	Default string
	// KeyAttesters are the DIDs of the registries that may vouch for a keyless record's
	// key. Such a registry can speak for any did:web, so there is none by default.
	KeyAttesters []string

	// Memory keeps withdrawals across runs. Without one, the Decider keeps
	// retractions and revocations for its own lifetime.
	Memory Memory
	// Notify receives what a person should know although nothing failed.
	Notify func(message string)
	// Now is the clock, by default time.Now.
	Now func() time.Time
}

// Parallelism is how many searches, versions or copies a Decider works on at once in one call.
const Parallelism = 16

// freshness is how long "no revocation" is believed: five minutes from when it was asked.
const freshness = 5*time.Minute - findingsLifetime

// A Decider verifies records and applies policies. It is safe for concurrent use.
// Keep it: it caches revocations.
type Decider struct {
	config   Config
	resolver did.Resolver
	memory   *memory
	atHand   Listing // see With
	// acceptAttester is nil unless trust lists name key attesters: see Trusting.
	acceptAttester attesterCheck

	revocations *cache.Memo[revocationSearch, revocationCandidates]
	successors  *cache.Memo[lineageAt, map[acdp.ID]successor]
	// These hold only within one operation.
	copies       *cache.Memo[copySearch, []changedCopy]
	attestations *cache.Memo[acdp.ID, struct{}]
	sources      knownSources

	keyAttestations *cache.Memo[acdp.ID, *acdp.Unverified]
}

// New returns a Decider. It makes no request.
func New(config Config) *Decider {
	if config.Now == nil {
		config.Now = time.Now
	}
	if config.Notify == nil {
		config.Notify = func(string) {}
	}
	config.Registries = sortedSet(config.Registries)
	return &Decider{
		config:       config,
		resolver:     config.Documents.Or(config.Source),
		memory:       newMemory(config.Memory, config.Notify),
		revocations:  cache.NewMemo[revocationSearch, revocationCandidates](freshness, config.Now),
		successors:   cache.NewMemo[lineageAt, map[acdp.ID]successor](freshness, config.Now),
		copies:       cache.NewMemo[copySearch, []changedCopy](freshness, config.Now),
		attestations: cache.NewMemo[acdp.ID, struct{}](freshness, config.Now),
		sources:      newKnownSources(config.Now),

		keyAttestations: cache.NewMemo[acdp.ID, *acdp.Unverified](freshness, config.Now),
	}
}

// Also returns a Decider that has further Config.Registries, and shares all else.
func (d *Decider) Also(authorities ...string) *Decider {
	wider := *d
	wider.config.Registries = sortedSet(slices.Concat(d.config.Registries, authorities))
	return &wider
}

// Fresh returns a Decider of the same Config that has nothing cached, so it sees a
// revocation of a moment ago.
func (d *Decider) Fresh() *Decider { return New(d.config) }

var errOffline = errors.New("offline, no registry can be asked")

func (d *Decider) isOffline() bool { return d.config.Source == nil }

// registriesFor returns where to look for withdrawals of a record of the given
// authority, which is "" for a record that no registry has accepted.
func (d *Decider) registriesFor(ctx context.Context, authority string) []string {
	switch {
	case d.isOffline():
		return nil
	case authority != "":
		return sortedSet(append([]string{authority}, d.config.Registries...))
	case len(d.config.Registries) > 0 || d.config.Default == "":
		return d.config.Registries
	}
	// Nobody said that the default registry runs.
	if _, err := d.config.Source.Capabilities(ctx, d.config.Default); err != nil {
		return nil
	}
	return []string{d.config.Default}
}

// operation marks the start of one question. Within it, an answer is fetched once.
func operation(ctx context.Context) context.Context { return did.WithOperation(ctx, time.Now()) }

func operationStart(ctx context.Context) time.Time {
	start, _ := did.OperationStart(operation(ctx))
	return start
}

func sortedSet(words []string) []string { return slices.Compact(slices.Sorted(slices.Values(words))) }
