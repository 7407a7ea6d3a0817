package explorer

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/registry"
	"github.com/kedge-acdp/kedge/trust"
)

const (
	// readBudget is about how many bytes of records one page reads. Each call to the
	// registry costs callCost besides, which bounds the number of calls.
	readBudget = 16 << 20
	callCost   = 16 << 10
	// A search that stops short of its limit has done all the work that one may.
	shortPageCost = 2 << 20
)

var (
	errBudgetSpent = errors.New("that is more than one page may read")
	errOwnFailure  = errors.New("the registry failed")
)

// A visit is the making of one page. All its reads pass through read.
type visit struct {
	ctx      context.Context
	request  *http.Request
	registry *registry.Registry
	verifier acdp.Verifier // to authenticate
	decider  *trust.Decider
	cards    map[acdp.ID]*card

	mu     sync.Mutex // the decider reads in parallel
	budget int
	// cutShort is set once a read was refused for the budget, and failure once the
	// registry has failed. A section that gets an error only has to leave things out.
	cutShort bool
	failure  error
}

func newVisit(reg *registry.Registry, r *http.Request) *visit {
	v := &visit{
		ctx: did.WithOperation(r.Context(), time.Now()), request: r, registry: reg, verifier: reg.Verifier(),
		budget: readBudget, cards: map[acdp.ID]*card{},
	}
	v.verifier.Resolver = newPageResolver(v.verifier.Resolver, reg.DID())
	v.decider = trust.New(trust.Config{
		Source: meteredSource{reg.Source(registry.Anonymous), v.verifier.Resolver, v}, Default: reg.Authority(), Now: v.verifier.Now,
	})
	return v
}

func (v *visit) run(build func(*visit) (page, error)) (page, error) {
	p, err := build(v)
	v.mu.Lock()
	defer v.mu.Unlock()
	return p, cmp.Or(v.failure, err)
}

// read makes one call to the registry, which returns how many bytes it got.
func (v *visit) read(call func() (size int, err error)) error {
	if err := v.spend(callCost); err != nil {
		return err
	}
	size, err := call()
	v.mu.Lock()
	v.budget -= size
	v.mu.Unlock()
	return v.noteFailure(err)
}

func (v *visit) spend(cost int) error {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.budget <= 0 {
		v.cutShort = true
		return errBudgetSpent
	}
	v.budget -= cost
	return nil
}

func (v *visit) isCutShort() bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.cutShort
}

// noteFailure keeps a failure of the registry itself off the page.
func (v *visit) noteFailure(err error) error {
	if err == nil || acdp.CodeOf(err) != "" {
		return err
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	v.failure = cmp.Or(v.failure, err)
	return errOwnFailure
}

// An entry is a stored record, with the status that the registry gives it.
type entry = registry.Match

// get returns a record in its envelope.
func (v *visit) get(id acdp.ID) (found entry, err error) {
	err = v.read(func() (int, error) {
		envelope, err := v.registry.Get(v.ctx, registry.Anonymous, id)
		if err != nil {
			return 0, err
		}
		text := envelope.JSON()
		found.Status = envelope.Status
		found.Unverified, err = acdp.Parse(text)
		return len(text), err
	})
	return found, err
}

// search returns an empty page beside an error.
func (v *visit) search(query registry.Query) (*registry.Page, error) {
	found := new(registry.Page)
	err := v.read(func() (size int, err error) {
		page, err := v.registry.Search(v.ctx, registry.Anonymous, query)
		if err != nil {
			return 0, err
		}
		for _, match := range page.Matches {
			size += len(match.Body().Raw())
		}
		if page.Next != "" && len(page.Matches) < query.Limit {
			size = max(size, shortPageCost)
		}
		found = page
		return size, nil
	})
	return found, err
}

// verify runs every check on a record from get.
func (v *visit) verify(served entry) *acdp.Report {
	return v.decider.VerifyListed(v.ctx, trust.Listing{Match: acdp.Match{ID: served.ID()}, Document: served.Unverified})
}
