package explorer

import (
	"errors"
	"iter"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/registry"
	"github.com/kedge-acdp/kedge/trust"
)

// A source is where one visit reads: a registry in this process, or a client. It
// charges what it reads to the visit's budget.
type source interface {
	// decider has nothing cached from an earlier page.
	decider() *trust.Decider
	// records yields an entry for each id, in order.
	records(ids []acdp.ID) iter.Seq2[entry, error]
	search(authority string, query registry.Query) (listing, error)
	hasPrefixSearch() bool
	// authenticate also returns a record that no longer stands.
	authenticate(e entry) (*acdp.Record, error)
	checkpoint() (*acdp.Checkpoint, error)
	// changes returns the last entries of the feed, newest first.
	changes(limit int) ([]*acdp.Change, error)
}

// An entry is a record, with the status that its registry gives it.
type entry struct {
	*acdp.Unverified
	Status acdp.Status
	report *acdp.Report // nil for one that this process verified when it stored it
}

// A listing is one page of a search.
type listing struct {
	Matches []entry
	Next    string
}

// explain words an error for a stranger. The cause of a protocol error may quote
// anything, the registry's own network included.
func explain(err error) string {
	if coded, ok := errors.AsType[*acdp.Error](err); ok {
		return coded.Message
	}
	return err.Error()
}
