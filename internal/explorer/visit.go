package explorer

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/registry"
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
	verifier acdp.Verifier

	budget int
	// cutShort is set once a read was refused for the budget, and failure once the
	// registry has failed. A section that gets an error only has to leave things out.
	cutShort bool
	failure  error

	cards       map[acdp.ID]*card
	revocations map[string]foundRevocations // by signer
}

func newVisit(reg *registry.Registry, r *http.Request) *visit {
	v := &visit{
		ctx: did.WithOperation(r.Context(), time.Now()), request: r, registry: reg, verifier: reg.Verifier(),
		budget: readBudget, cards: map[acdp.ID]*card{}, revocations: map[string]foundRevocations{},
	}
	v.verifier.Resolver = newPageResolver(v.verifier.Resolver, reg.DID())
	v.verifier.Registries = ownRegistry{v}
	return v
}

func (v *visit) run(build func(*visit) (page, error)) (page, error) {
	p, err := build(v)
	return p, cmp.Or(v.failure, err)
}

// read makes one call to the registry, which returns how many bytes it got.
func (v *visit) read(call func() (size int, err error)) error {
	if v.budget <= 0 {
		v.cutShort = true
		return errBudgetSpent
	}
	size, err := call()
	v.budget -= callCost + size
	if err != nil && acdp.CodeOf(err) == "" {
		v.failure = cmp.Or(v.failure, err)
		return errOwnFailure
	}
	return err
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
	return v.verifier.VerifyServed(v.ctx, served.Unverified, acdp.Asked{Authority: v.registry.Authority(), ID: served.ID()})
}

// verifyID fetches a record and runs every check on it.
func (v *visit) verifyID(id acdp.ID) *acdp.Report {
	served, err := v.get(id)
	if err != nil {
		report := new(acdp.Report)
		report.Add(acdp.StageSchema, err, "")
		return report
	}
	return v.verify(served)
}
