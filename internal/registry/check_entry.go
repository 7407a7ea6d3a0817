package registry

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/cache"
	"github.com/kedge-acdp/kedge/internal/registry/store"
)

// examined is an entry after the checks that need no other entry's result.
type examined struct {
	*store.Entry
	derived     *derivedRow // nil if its documents cannot be read
	predecessor int64       // the Seq of the record that it supersedes, or -1
	isAuthentic bool        // its documents verify, whatever else is wrong
	unchecked   int
	faults      []string
}

func (e *examined) fault(format string, args ...any) {
	e.faults = append(e.faults, fmt.Sprintf(format, args...))
}

func (e *examined) name(authority string) string {
	if e.derived != nil && e.derived.body.ID() != "" {
		return entryName(e.Seq, e.derived.body.ID())
	}
	return nameOfRow(e.Entry, authority)
}

// nameOfRow names a record without reading its body.
func nameOfRow(entry *store.Entry, authority string) string {
	id, err := uuid.FromBytes(entry.ID)
	if err != nil {
		return entryName(entry.Seq, "")
	}
	return entryName(entry.Seq, acdp.ID("acdp://"+authority+"/"+id.String()))
}

// indexedTerms returns what the index should list the record under.
func (e *examined) indexedTerms() store.Terms {
	if e.Unreadable.Row && e.derived != nil {
		return e.derived.Terms
	}
	return e.Terms
}

func (c *checker) examineAll(ctx context.Context) iter.Seq2[*examined, error] {
	return inParallel(c.snapshot.Entries(ctx), func(entry *store.Entry) (*examined, error) { return c.examine(ctx, entry) })
}

func (c *checker) examine(ctx context.Context, entry *store.Entry) (*examined, error) {
	e := &examined{Entry: entry, predecessor: -1}
	if entry.Unreadable != (store.Parts{}) {
		e.fault("%s", describeUnreadable(entry.Unreadable))
	}
	var malformed error
	if entry.Body == nil && !entry.Unreadable.Documents {
		e.fault("its body is missing")
	} else if e.derived, malformed = c.terms.derive(documentsOf(entry)); malformed != nil && !entry.Unreadable.Documents {
		e.fault("%v", malformed)
	}
	if e.derived == nil {
		return e, nil
	}
	c.audit(ctx, e)
	c.checkReceiptKeys(e)
	if !entry.Unreadable.Row {
		e.compareEvents()
		e.compareColumns()
	}
	return e, errors.Join(c.checkLineage(ctx, e), c.checkRevokedKey(ctx, e), ctx.Err())
}

func describeUnreadable(parts store.Parts) string {
	switch {
	case parts.Documents:
		return "its body is on a damaged page"
	case parts.Events:
		return "its events are on a damaged page"
	}
	return "its status and its leaf are on a damaged page"
}

// audit verifies the envelope that the registry would serve.
func (c *checker) audit(ctx context.Context, e *examined) {
	text := (&Envelope{Body: e.Body, Receipt: e.Receipt, Events: e.Events, Status: statusOf(&e.Row, time.Time{})}).JSON()
	envelope, err := acdp.Parse(text)
	if err == nil && e.derived.Withheld {
		err = c.verifier.AuditReceipt(ctx, envelope)
	} else if err == nil {
		e.unchecked, err = c.verifier.Audit(ctx, envelope)
	}
	switch {
	case err != nil:
		e.fault("%v", err)
	case envelope.ID().Authority() != c.authority():
		e.fault("it is a record of another registry")
	case !bytes.Equal(envelope.JSON(), text):
		e.fault("one of its documents is not in canonical form")
	default:
		e.isAuthentic = true
	}
}

func (c *checker) checkReceiptKeys(e *examined) {
	if c.dropped == nil {
		return
	}
	receipts := [][]byte{e.Receipt}
	for _, event := range e.Events {
		receipts = append(receipts, event.Receipt)
	}
	for _, text := range receipts {
		if receipt, _ := canon.Parse(text); slices.Contains(c.dropped, keyIDOf(receipt)) {
			e.fault("a receipt is still by a dropped key: run kedge drop-key again")
		}
	}
}

func (e *examined) compareColumns() {
	want := e.derived
	for _, column := range []struct {
		name    string
		matches bool
	}{
		{"id", bytes.Equal(e.ID, want.ID)},
		{"content hash", e.ContentHash == want.ContentHash},
		{"list of readers", e.Readers == want.Readers},
		{"time of creation", e.CreatedAt == want.CreatedAt},
		{"expiry", e.ExpiresAt.Valid == want.ExpiresAt.Valid && e.ExpiresAt.Int64 == want.ExpiresAt.Int64},
		{"data period", e.PeriodStart == want.PeriodStart && e.PeriodEnd == want.PeriodEnd},
		{"list of search terms", bytes.Equal(e.Terms, want.Terms)},
		{"mark of being withheld", e.Withheld == want.Withheld},
	} {
		if !column.matches {
			e.fault("the stored %s is not the one that its body gives", column.name)
		}
	}
	if isChanged := len(e.Events) > 0 || e.Superseded || want.Withheld; isChanged && e.ChangedContent != want.ContentHash {
		e.fault("it is missing from the changed copies of its content")
	}
}

func (e *examined) compareEvents() {
	var state store.Row
	for i, want := range e.derived.events {
		// A receipt has its time in milliseconds.
		if stored := e.Events[i]; e.EventOrdinals[i] != int64(i) || stored.ID != want.ID || stored.AcceptedAt/1000 != want.AcceptedAt/1000 {
			e.fault("event %d is stored under another number, id or time than its own", i)
		}
		if want.retracts == state.Retracted {
			e.fault("event %d does not change the record's status", i)
		}
		state.Retracted, state.EventCount = want.retracts, i+1
	}
	if e.EventCount != state.EventCount {
		e.fault("it should have %d events, and has %d", e.EventCount, state.EventCount)
	}
	if e.Retracted != state.Retracted {
		e.fault("whether it is retracted does not follow from its events")
	}
}

// checkLineage reads the predecessor outside the snapshot, since bodies never change.
func (c *checker) checkLineage(ctx context.Context, e *examined) error {
	body := e.derived.body
	if body.Supersedes() == "" {
		if body.Version() != 1 || body.Lineage() != body.ID().Lineage() {
			e.fault("it supersedes nothing, and does not begin a lineage")
		}
		return nil
	}
	stored, err := c.db.ByID(ctx, storeID(body.Supersedes()))
	switch {
	case errors.Is(err, store.ErrNotFound), store.IsCorrupt(err):
		return nil // which its own entry reports, unless a salvage has left it out
	case err != nil:
		return err
	case stored.Seq >= e.Seq || stored.Seq < 0:
		e.fault("the record that it supersedes is not before it in the log")
		return nil
	}
	e.predecessor = stored.Seq
	if previous, unreadable := acdp.Parse(stored.Body); unreadable == nil { // which its own entry reports
		if err := checkSuccession(previous, body); err != nil {
			e.fault("it cannot follow entry %d: %v", stored.Seq, err)
		}
	}
	return nil
}

// A checkResolver knows the registry from its store, and asks for any other DID
// only until that fails once: a dead host must not cost a timeout for each record.
type checkResolver struct {
	own    *did.Document // may be nil
	others did.Resolver
	failed cache.Cache[string, error]
}

func newCheckResolver(own *did.Document, others did.Resolver) checkResolver {
	if others == nil {
		others = did.Documents(nil)
	}
	return checkResolver{own, others, cache.New[string, error](cache.Limits{Weight: 10_000})}
}

func (r checkResolver) Resolve(ctx context.Context, id string) (*did.Document, error) {
	if r.own != nil && id == r.own.ID() {
		return r.own, nil
	}
	if err := r.failed.Get(id); err != nil {
		return nil, err
	}
	document, err := r.others.Resolve(ctx, id)
	if err != nil {
		r.failed.Set(id, err)
	}
	return document, err
}

func (r checkResolver) Refresh(ctx context.Context, id string) (*did.Document, error) {
	return r.Resolve(ctx, id)
}
