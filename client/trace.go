package client

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/bundle"
	"github.com/kedge-acdp/kedge/internal/parallel"
	"github.com/kedge-acdp/kedge/trust"
)

// DefaultTraceTimeout is how long a trace gathers evidence (RFC-ACDP-0006 §4.1).
const DefaultTraceTimeout = 30 * time.Second

// TraceOptions are the choices in a trace. The zero value is strict.
type TraceOptions struct {
	acdp.ChainOptions
	// Timeout cuts the gathering short, by default after DefaultTraceTimeout.
	Timeout time.Duration
	// TrustLists, if set, must trust the registry of every record. The evidence carries them.
	TrustLists *trust.Lists
}

// A Trace is the verdict on a chain of records, and the evidence that it rests on.
// With that evidence, acdp.VerifyChain repeats the verdict offline.
type Trace struct {
	*trust.Chain
	Evidence *acdp.Evidence
	// TrustReports are those of trust.Lists.CheckChain.
	TrustReports [][]byte
}

// Trace gathers the evidence on some records and all that they derive from, each from
// its own registry, and verifies it as acdp.VerifyChain does. What is out of reach
// makes the verdict unknown. The error is for bad options, or the end of ctx.
func (c *Client) Trace(ctx context.Context, roots []acdp.ID, options TraceOptions) (*Trace, error) {
	options.KeyAttesters = slices.Concat(options.KeyAttesters, c.config.KeyAttesters)
	collector, err := newCollector(roots, options.ChainOptions)
	if err != nil {
		return nil, err
	}
	ctx = operation(ctx)
	budget, cancel := context.WithTimeout(ctx, cmp.Or(options.Timeout, DefaultTraceTimeout))
	defer cancel()
	t := &tracer{
		Client: c, collector: collector, problems: map[acdp.ID][]error{},
		documents: did.Documents{}, outcomes: map[vantage]vantageOutcome{}, related: map[acdp.ID]*acdp.Unverified{},
	}
	t.verifier, t.decider = *c.verifier, c.decider.Accepting(collector.keyAttesters...)
	t.verifier.KeyAttesters = collector.keyAttesters
	scouted := t.scout(budget)
	fetch := func(id acdp.ID) *fetchedRecord {
		if wait := scouted[id]; wait != nil {
			return wait()
		}
		return t.fetch(budget, id)
	}
	for wanted := collector.wanted(); len(wanted) > 0; wanted = collector.wanted() {
		for fetched := range parallel.Map(slices.Values(wanted), trust.Parallelism, fetch) {
			if t.file(fetched); fetched.record != nil {
				t.authentic = append(t.authentic, fetched)
			}
		}
	}
	t.addWithdrawnCopies(budget)
	if options.TrustLists != nil {
		for _, id := range options.TrustLists.Records(ctx, options.AsOf) {
			t.file(t.fetch(budget, id))
		}
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	options.TimedOut = options.TimedOut || budget.Err() != nil

	trace := new(Trace)
	if trace.Evidence, err = t.finish(); err != nil {
		return nil, err
	}
	trace.Chain, err = c.decider.VerifyChain(ctx, roots, trace.Evidence, options.ChainOptions, t.problems)
	if err == nil && options.TrustLists != nil {
		trace.TrustReports = options.TrustLists.CheckChain(ctx, trace.Chain, trace.Evidence, options.ChainOptions)
	}
	return trace, err
}

// A tracer is one run of Trace. Only complete and what it calls run in parallel.
type tracer struct {
	*Client
	// These two are the Client's, with the key attesters of this trace.
	verifier acdp.Verifier
	decider  *trust.Decider
	searches sync.Map // of a vantage to the function that searches it once

	collector *collector
	problems  map[acdp.ID][]error
	documents did.Documents
	outcomes  map[vantage]vantageOutcome
	related   map[acdp.ID]*acdp.Unverified // revocations, successors and key attestations
	authentic []*fetchedRecord
}

// A fetchedRecord is all that the network has to say of one record.
type fetchedRecord struct {
	id       acdp.ID
	omission acdp.Omission
	problems []error

	served    *acdp.Unverified
	documents []*did.Document
	decider   *trust.Decider // knows the look-ups that came with it

	// These are only for a record that is authentic.
	record    *acdp.Record
	proof     []byte
	successor *acdp.Record
	search    vantageSearch
}

func (f *fetchedRecord) note(doing string, err error) {
	if err != nil {
		f.problems = append(f.problems, fmt.Errorf("%s: %w", doing, err))
	}
}

// complete fetches what goes with an envelope.
func (t *tracer) complete(ctx context.Context, listed trust.Listing) *fetchedRecord {
	f := &fetchedRecord{id: listed.ID, served: listed.Document, decider: t.decider.With(listed)}
	err := listed.Err
	if err == nil {
		err = t.authenticate(ctx, f)
	}
	switch {
	case err != nil && ctx.Err() != nil:
		f.omission = acdp.OverLimit
	case errors.Is(err, acdp.ErrWithheld):
		f.omission, f.problems = acdp.Withheld, append(f.problems, err)
	case err != nil:
		f.omission, f.problems = acdp.NotRetrievable, append(f.problems, err)
	case f.record != nil:
		f.note("its place in the log", t.fetchProof(ctx, f))
		f.note("its next version", t.fetchSuccessor(ctx, f))
		f.search = t.searchOnce(ctx, f.decider, vantage{f.record.Agent(), f.id.Authority()})
		f.note("the search for revocations", f.search.err)
	}
	return f
}

func (t *tracer) authenticate(ctx context.Context, f *fetchedRecord) error {
	// In a bundle, a key without a document reads as a forgery. An outage is none.
	report := t.verifier.Authenticate(ctx, f.served)
	if report.Authentic() == nil && acdp.OutcomeOf(report.Err()) == acdp.Undecided {
		return report.Err()
	}
	if f.served.ID() == f.id {
		f.record = report.Authentic()
	}
	if report.Err() != nil {
		f.problems = append(f.problems, report.Err())
	}
	for _, id := range []string{f.served.Agent(), acdp.RegistryDID(f.id.Authority())} {
		if !did.IsWeb(id) {
			continue
		}
		// The bundle will say that the document was seen now.
		if err := t.resolver.confirm(ctx, id); err != nil {
			f.record = nil
			return err
		}
		// The report has said what it means if this fails, unless the key is attested.
		if document, err := t.verifier.Resolver.Resolve(ctx, id); err == nil {
			f.documents = append(f.documents, document)
		} else if f.record != nil && f.record.KeyAttestation() != nil {
			f.record = nil
			return acdp.WithOutcome(acdp.Undecided, err)
		}
	}
	return nil
}

// fetchProof also holds the log to what the client saw of it before.
func (t *tracer) fetchProof(ctx context.Context, f *fetchedRecord) error {
	authority := f.id.Authority()
	capabilities, err := t.Capabilities(ctx, authority)
	if err != nil || !capabilities.Has(acdp.ProfileLog) {
		return err
	}
	envelope, _ := canon.Parse(f.served.JSON()) // it is canonical
	text := bytes.Clone(envelope.Get("log_inclusion").Raw())
	if text == nil {
		if text, err = t.source.InclusionProof(ctx, f.record); err != nil {
			return err
		}
	}
	proof, err := canon.Parse(text)
	if err != nil {
		return err
	}
	f.proof = text
	checkpoint, err := t.verifier.VerifyCheckpoint(ctx, proof.Get("log_checkpoint").Raw(), authority)
	if err == nil {
		_, err = t.follow(ctx, authority, checkpoint)
	}
	return err
}

// fetchSuccessor gets the only evidence of being superseded that a bundle can hold.
func (t *tracer) fetchSuccessor(ctx context.Context, f *fetchedRecord) error {
	if f.served.Status() != acdp.Superseded {
		return nil
	}
	versions, err := t.source.Versions(ctx, f.id.Authority(), f.record.Lineage())
	for _, version := range versions {
		if version.Supersedes() != f.id {
			continue
		}
		if next := t.verifier.Authenticate(ctx, version).Authentic(); next != nil && next.Succeeds(f.record) {
			f.successor = next
			return nil
		}
	}
	return cmp.Or(err, errors.New("the registry says that there is one, and does not show it"))
}

// addWithdrawnCopies lets the bundle show which records are copies of withdrawn content.
func (t *tracer) addWithdrawnCopies(ctx context.Context) {
	type copySearch struct {
		of        *acdp.Record
		withdrawn *fetchedRecord
		failed    bool
	}
	for search := range parallel.Map(slices.Values(t.authentic), trust.Parallelism, func(f *fetchedRecord) copySearch {
		copies, err := f.decider.WithdrawnCopies(ctx, f.record)
		if len(copies) == 0 {
			return copySearch{of: f.record, failed: err != nil}
		}
		i := max(slices.IndexFunc(copies, func(other *acdp.Record) bool { return other.Status() == acdp.Retracted }), 0)
		withdrawn := t.fetch(ctx, copies[i].ID())
		return copySearch{f.record, withdrawn, withdrawn.record == nil}
	}) {
		switch {
		case search.failed:
			// A bundle has no place for this failure but its signer's search for revocations.
			t.outcomes[vantage{search.of.Agent(), search.of.ID().Authority()}] = vantageOutcome{bundle.DiscoveryUnknown, t.config.Now()}
		case search.withdrawn != nil && !t.collector.entries[search.withdrawn.id].Exists():
			t.file(search.withdrawn)
			delete(t.problems, search.withdrawn.id)
		}
	}
}

func (t *tracer) file(f *fetchedRecord) {
	if f.omission != "" {
		t.collector.omit(f.id, f.omission)
	} else if err := t.collector.addRecord(f.id, f.served, f.proof); err != nil {
		f.problems = []error{err}
	}
	if f.problems != nil {
		t.problems[f.id] = f.problems
	}
	for _, document := range f.documents {
		t.documents[document.ID()] = document
	}
	if f.record == nil {
		return
	}
	if f.served.Status() == acdp.Retracted {
		t.problems[f.id] = append(t.problems[f.id], trust.ErrSaidRetracted)
	}
	if f.successor != nil {
		t.relate(f.successor)
	}
	t.fileKeyAttestation(f.record)
	t.fileSearch(f.record, f.search)
}

func (t *tracer) finish() (*acdp.Evidence, error) {
	// Without one of these the verdict could be too good, so there is none.
	for _, id := range slices.Sorted(maps.Keys(t.related)) {
		if err := t.collector.addRecord(id, t.related[id], nil); err != nil {
			return nil, fmt.Errorf("%s cannot be added to the evidence: %w", id, err)
		}
	}
	now := t.config.Now()
	for _, document := range t.documents {
		t.collector.addDocument(document, now)
	}
	t.fileOutcomes()
	return t.collector.evidence(now)
}
