package trust

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"sync"

	"github.com/kedge-acdp/kedge/acdp"
)

// DefaultImpactLimit is how many records an impact lists, unless it is told otherwise.
const DefaultImpactLimit = 250_000

// parentsPerQuery is how many records' descendants are asked for at once.
const parentsPerQuery = 200

// ErrImpactLimit marks an impact that has more records than its limit.
var ErrImpactLimit = errors.New("the limit was reached")

// A Dependent is a record that rests on an Origin, or is one of its own records.
//
// A record that is not authentic, or could not be read, is listed and followed too:
// its key may have been dropped because it was stolen. StandingOf tells them apart.
type Dependent struct {
	Result
	// Depth is 0 for the origin's own records, and else the fewest steps to one of them.
	Depth int
	// Via is its source on such a path. It is "" at depth 0, and if the record could not be read.
	Via acdp.ID
}

// Impact yields all that rests on an origin: the origin's own records, and then their
// descendants by derived_from, level by level, each once, in any status and verified.
// It searches the Decider's registries, and so covers only what the reader may find there.
//
// An error comes last, and means that some records may be missing. A limit of 0 is
// DefaultImpactLimit. It keeps the id of each record in memory, and no more of it.
func (d *Decider) Impact(ctx context.Context, origin Origin, limit int) iter.Seq2[Dependent, error] {
	return func(yield func(Dependent, error) bool) {
		ctx, cancel := context.WithCancel(operation(ctx))
		defer cancel()
		w := &impactWalk{
			Decider: d, authorities: d.authoritiesAround(origin), limit: cmp.Or(limit, DefaultImpactLimit),
			yield: yield, seen: map[acdp.ID]struct{}{},
		}
		if err := origin.Validate(); err != nil || d.isOffline() || len(w.authorities) == 0 {
			yield(Dependent{}, cmp.Or(err, errOffline))
			return
		}
		w.start(ctx, origin)
		for len(w.level) > 0 && !w.hasEnded {
			w.descend(ctx)
		}
		if err := cmp.Or(ctx.Err(), w.gap()); err != nil && !w.isStopped {
			yield(Dependent{}, acdp.WithOutcome(acdp.Undecided, err))
		}
	}
}

func (d *Decider) authoritiesAround(origin Origin) []string {
	authorities := d.config.Registries
	if len(authorities) == 0 && d.config.Default != "" {
		authorities = []string{d.config.Default}
	}
	if origin.ID != "" {
		return sortedSet(append([]string{origin.ID.Authority()}, authorities...))
	}
	return authorities
}

// An impactWalk is one run of Impact. Searches run ahead of it on other goroutines.
type impactWalk struct {
	*Decider
	authorities []string
	limit       int
	yield       func(Dependent, error) bool

	depth int
	level []acdp.ID // the records found at depth
	// The walk ends at its limit, or when the caller stops it.
	hasEnded, isStopped bool

	mu         sync.Mutex
	seen       map[acdp.ID]struct{}
	incomplete error
}

// A claim says whether a record belongs in the walk, and through which source.
type claim func(ctx context.Context, served *acdp.Unverified) (via acdp.ID, belongs bool)

func (w *impactWalk) descend(ctx context.Context) {
	parents := slices.Sorted(slices.Values(w.level))
	w.depth, w.level = w.depth+1, nil
	var queries []Query
	for chunk := range slices.Chunk(parents, parentsPerQuery) {
		queries = append(queries, Query{DerivedFrom: chunk, WithDocuments: true})
	}
	w.admit(ctx, w.listings(ctx, queries...), func(_ context.Context, served *acdp.Unverified) (acdp.ID, bool) {
		for _, source := range served.DerivedFrom() {
			if i, found := slices.BinarySearch(parents, source); found {
				return parents[i], true
			}
		}
		return "", false
	})
}

// listings yields what each registry lists for each query, apart from what the walk has.
func (w *impactWalk) listings(ctx context.Context, queries ...Query) iter.Seq[Listing] {
	return func(yield func(Listing) bool) {
		for _, authority := range w.authorities {
			for _, query := range queries {
				for listed, err := range w.config.Source.Find(ctx, authority, query) {
					if w.note(err); ctx.Err() != nil || err == nil && !w.hasSeen(listed.ID) && !yield(listed) {
						return
					}
				}
			}
		}
	}
}

// admit verifies the listings that belong, and adds them to the level.
func (w *impactWalk) admit(ctx context.Context, listings iter.Seq[Listing], belongs claim) {
	for dependent := range Each(ctx, w.Decider, listings, itself, func(_, listed Listing) Dependent {
		var via acdp.ID
		if listed.Document, listed.Err = w.envelope(ctx, listed); listed.Err == nil {
			var isIn bool
			if via, isIn = belongs(ctx, listed.Document); !isIn {
				return Dependent{}
			}
		}
		return Dependent{Result{listed.ID, w.VerifyListed(ctx, listed)}, w.depth, via}
	}) {
		if dependent.Report != nil && !w.add(dependent) {
			return
		}
	}
}

// add reports whether the walk goes on.
func (w *impactWalk) add(dependent Dependent) bool {
	id := acdp.ID(strings.Clone(string(dependent.ID)))
	switch {
	case w.hasEnded || w.hasSeen(id):
		return !w.hasEnded
	case len(w.seen) == w.limit:
		w.note(fmt.Errorf("%w: there are more than %d records", ErrImpactLimit, w.limit))
		w.hasEnded = true
		return false
	case StandingOf(dependent.Report) == Unknown:
		w.note(fmt.Errorf("%s could not be verified: %w", id, dependent.Err()))
	}
	w.mu.Lock()
	w.seen[id] = struct{}{}
	w.mu.Unlock()
	w.level = append(w.level, id)
	w.isStopped = !w.yield(dependent, nil)
	w.hasEnded = w.isStopped
	return !w.hasEnded
}

func (w *impactWalk) hasSeen(id acdp.ID) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	_, seen := w.seen[id]
	return seen
}

// note keeps the first reason why records may be missing.
func (w *impactWalk) note(err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.incomplete = cmp.Or(w.incomplete, err)
}

func (w *impactWalk) gap() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.incomplete
}
