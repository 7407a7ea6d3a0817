package client

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/bundle"
	"github.com/kedge-acdp/kedge/trust"
)

// A vantage is a producer as one registry sees it.
type vantage struct{ producer, authority string }

type vantageSearch struct {
	revocations []*acdp.Revocation
	err         error
	completedAt time.Time
}

type vantageOutcome struct {
	outcome     bundle.Discovery
	completedAt time.Time
}

// searchOnce searches afresh, since the bundle will say when the search was made.
func (t *tracer) searchOnce(ctx context.Context, decider *trust.Decider, at vantage) vantageSearch {
	search, _ := t.searches.LoadOrStore(at, sync.OnceValue(func() vantageSearch {
		revocations, err := decider.Revocations(ctx, at.authority, at.producer)
		return vantageSearch{revocations, err, t.config.Now()}
	}))
	return search.(func() vantageSearch)()
}

// fileSearch notes what a search says of one record's key. A vantage's outcome is
// "revoked" only if that holds for every key of the producer in the chain: for the
// revoked ones among several, the revocations themselves speak.
func (t *tracer) fileSearch(record *acdp.Record, search vantageSearch) {
	at := vantage{record.Agent(), record.ID().Authority()}
	earlier, seen := t.outcomes[at]
	outcome, fingerprint := bundle.DiscoveryNotRevoked, record.Key().Key.Fingerprint()
	for _, revocation := range search.revocations {
		if revocation.Fingerprint() == fingerprint && earlier.outcome != bundle.DiscoveryNotRevoked {
			outcome = bundle.DiscoveryRevoked
		}
		if !seen {
			t.relate(revocation.Record())
		}
	}
	if search.err != nil {
		outcome = bundle.DiscoveryUnknown
	}
	t.outcomes[at] = vantageOutcome{outcome, search.completedAt}
}

// fileOutcomes leaves out the searches that would be misread. A verifier takes any
// search to speak for its producer at every registry, so a finished one would hide
// an outage at another, and a revoked key would put a sound one in doubt.
func (t *tracer) fileOutcomes() {
	weight := map[bundle.Discovery]int{bundle.DiscoveryRevoked: 1, bundle.DiscoveryNotRevoked: 2, bundle.DiscoveryUnknown: 3}
	heaviest := map[string]int{}
	for at, search := range t.outcomes {
		heaviest[at.producer] = max(heaviest[at.producer], weight[search.outcome])
	}
	for _, at := range slices.SortedFunc(maps.Keys(t.outcomes), func(a, b vantage) int { return cmp.Compare(a.authority, b.authority) }) {
		if search := t.outcomes[at]; weight[search.outcome] == heaviest[at.producer] {
			t.collector.addDiscovery(at.producer, at.authority, search.outcome, search.completedAt)
		}
	}
}
