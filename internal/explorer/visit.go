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

// readBudget is about how many bytes of records one page reads. Each call to its
// source has a cost besides, which bounds the number of calls.
const readBudget = 16 << 20

var errBudgetSpent = errors.New("that is more than one page may read")

// A visit is the making of one page.
type visit struct {
	ctx     context.Context
	request *http.Request
	site    *site
	source  source
	// authority is where searches go: the site's, or that of the page's record.
	authority string
	cards     map[acdp.ID]*card
	relatives map[acdp.ID]relative

	mu     sync.Mutex // the decider reads in parallel
	budget int
	// cutShort is set once something went unread, and failure once the registry in
	// this process has failed. A section that gets an error only has to leave things out.
	cutShort bool
	failure  error
}

func newVisit(s *site, r *http.Request) *visit {
	v := &visit{
		ctx: did.WithOperation(r.Context(), time.Now()), request: r, site: s, authority: s.authority,
		budget: readBudget, cards: map[acdp.ID]*card{}, relatives: map[acdp.ID]relative{},
	}
	v.source = s.open(v)
	return v
}

func (v *visit) run(build func(*visit) (page, error)) (page, error) {
	p, err := build(v)
	v.mu.Lock()
	defer v.mu.Unlock()
	return p, cmp.Or(v.failure, err)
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

// charge is spend for what has been read already.
func (v *visit) charge(size int) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.budget -= size
}

func (v *visit) isCutShort() bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.cutShort
}

// fetch calls use for each id, with its record or else why there is none.
func (v *visit) fetch(ids []acdp.ID, use func(acdp.ID, entry, error)) {
	if len(ids) > 0 && v.spend(v.site.callCost) == nil {
		for found, err := range v.source.records(ids) {
			use(ids[0], found, err)
			if ids = ids[1:]; len(ids) == 0 || v.spend(0) != nil {
				break
			}
		}
	}
	for _, id := range ids {
		use(id, entry{}, errBudgetSpent)
	}
}

// get returns a record in its envelope.
func (v *visit) get(id acdp.ID) (found entry, err error) {
	v.fetch([]acdp.ID{id}, func(_ acdp.ID, e entry, failure error) { found, err = e, failure })
	return found, err
}

// search returns an empty listing beside an error.
func (v *visit) search(query registry.Query) (listing, error) {
	if err := v.spend(v.site.callCost); err != nil {
		return listing{}, err
	}
	found, err := v.source.search(v.authority, query)
	v.mu.Lock()
	defer v.mu.Unlock()
	v.cutShort = v.cutShort || err != nil
	return found, err
}

// verify runs every check on a record from get.
func (v *visit) verify(served entry) *acdp.Report {
	if served.report != nil {
		return served.report
	}
	return v.source.decider().VerifyListed(v.ctx, trust.Listing{Match: acdp.Match{ID: served.ID()}, Document: served.Unverified})
}

// named returns the record that the page's address names.
func (v *visit) named() (entry, error) {
	id := v.namedID()
	if id == "" || !v.site.reaches(id) {
		return entry{}, acdp.Errorf(acdp.NotFound, "no such record")
	}
	v.authority = id.Authority()
	return v.get(id)
}

// namedID returns "" unless the page's address names a record.
func (v *visit) namedID() acdp.ID {
	id, _ := acdp.ParseID("acdp://" + cmp.Or(v.request.PathValue("authority"), v.site.authority) + "/" + v.request.PathValue("uuid"))
	return id
}
