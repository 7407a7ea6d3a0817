package trust

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/parallel"
)

// This file fetches evidence ahead, for many records at once. It decides nothing.

const (
	// A batch has up to 200 records, and fewer where they take much memory.
	batchSize, maxBatchBytes = 200, 200 * (32 << 10)
	// Up to 128 records are verified at once, and fewer where they take much memory.
	maxInWork, maxBytesInWork = 128, 128 * (128 << 10)
	// batchPatience is how long a batch waits for a slow stream's next record.
	batchPatience = 250 * time.Millisecond
)

// Listed returns the listing of a record of which only the id is known.
func Listed(id acdp.ID) Listing { return Listing{Match: acdp.Match{ID: id}} }

// Results is VerifyListed for a stream of any length, in order and in bounded memory.
// It fetches what the listings lack, for many in one request.
func (d *Decider) Results(ctx context.Context, listings iter.Seq[Listing]) iter.Seq[Result] {
	ctx = operation(ctx)
	return Each(ctx, d, listings, itself, func(_, listed Listing) Result { return Result{listed.ID, d.VerifyListed(ctx, listed)} })
}

func itself(listed Listing) Listing { return listed }

// Each yields verify of each item, in order, for a stream of any length and in bounded
// memory. It fetches the evidence on many items in one request, and hands verify the
// item's listing with that evidence, for Decider.VerifyListed under the same ctx.
// That ctx must mark an operation: see did.WithOperation.
func Each[In, Out any](ctx context.Context, d *Decider, items iter.Seq[In], listingOf func(In) Listing, verify func(In, Listing) Out) iter.Seq[Out] {
	type job struct {
		item   In
		listed Listing
	}
	fetched := func(yield func(job) bool) {
		weigh := func(item In) int { return max(listingOf(item).footprint(), maxBatchBytes/batchSize) }
		for batch := range parallel.Batches(items, maxBatchBytes, weigh, batchPatience) {
			listings := make([]Listing, len(batch))
			for i, item := range batch {
				listings[i] = listingOf(item)
			}
			for listed := range d.prefetch(ctx, listings) {
				if !yield(job{batch[0], listed}) {
					return
				}
				batch = batch[1:]
			}
		}
	}
	return parallel.Window(fetched, maxBytesInWork, func(j job) int { return j.listed.weight() }, func(j job) Out { return verify(j.item, j.listed) })
}

func (l Listing) isFetched() bool {
	return l.Err != nil || l.Document != nil && l.Document.IsEnvelope()
}

func (l Listing) footprint() int {
	bytes := l.Payload
	for _, document := range []*acdp.Unverified{l.Document, l.Held} {
		if document != nil {
			bytes += document.Body().Footprint()
		}
	}
	return bytes
}

func (l Listing) weight() int {
	if l.ID != "" && !l.isFetched() {
		return maxBytesInWork / Parallelism // its size is not known yet
	}
	return max(l.footprint(), maxBytesInWork/maxInWork)
}

func (d *Decider) prefetchOne(ctx context.Context, listed Listing) Listing {
	if _, isBulk := d.config.Source.(BulkSource); !isBulk {
		return listed
	}
	return slices.Collect(d.prefetch(ctx, []Listing{listed}))[0]
}

// prefetch yields the listings in order, with their envelopes and findings.
func (d *Decider) prefetch(ctx context.Context, listings []Listing) iter.Seq[Listing] {
	source, isBulk := d.config.Source.(BulkSource)
	if !isBulk {
		return slices.Values(listings)
	}
	return func(yield func(Listing) bool) {
		d.locateHeld(ctx, source, listings)
		d.greetOthers(ctx, listings)
		var group []Listing
		bytes, left := 0, len(listings)
		for listed := range d.fetchAll(ctx, listings) {
			if left == len(listings) && left > 1 && listed.Document != nil && listed.Findings == nil {
				// Without findings, all of them will wait for the search for what their registry has attested.
				go d.hasRevocations(ctx, listed.ID.Authority(), acdp.RegistryDID(listed.ID.Authority()))
			}
			if group, bytes, left = append(group, listed), bytes+listed.footprint(), left-1; bytes < maxBatchBytes && left > 0 {
				continue
			}
			d.askOthers(ctx, source, group)
			for _, listed := range group {
				if !yield(listed) {
					return
				}
			}
			group, bytes = nil, 0
		}
	}
}

// fetchAll yields the listings in order, with their envelopes if they come in bulk.
func (d *Decider) fetchAll(ctx context.Context, listings []Listing) iter.Seq[Listing] {
	isWanted := func(listed Listing) bool { return listed.ID != "" && !listed.isFetched() }
	var ids []acdp.ID
	for _, listed := range listings {
		if isWanted(listed) {
			ids = append(ids, listed.ID)
		}
	}
	source, isBulk := d.config.Source.(BulkSource)
	if !isBulk || len(ids) == 0 {
		return slices.Values(listings)
	}
	return func(yield func(Listing) bool) {
		next, stop := iter.Pull(source.Envelopes(ctx, ids))
		defer stop()
		for _, listed := range listings {
			if isWanted(listed) {
				fetched, _ := next()
				listed.Document, listed.Err, listed.Findings = fetched.Document, fetched.Err, slices.Concat(listed.Findings, fetched.Findings)
			}
			if !yield(listed) {
				return
			}
		}
	}
}

// locateHeld gives each held document the id under which a registry is likely to serve it.
// Nothing is asked about one that will be refused without that.
func (d *Decider) locateHeld(ctx context.Context, source BulkSource, listings []Listing) {
	var requests []*Listing
	var documents []*acdp.Unverified
	for i := range listings {
		switch listed := &listings[i]; {
		case listed.Held == nil:
		case listed.Held.ID() == "":
			requests = append(requests, listed)
		case listed.Held.IsIntact():
			listed.ID = listed.Held.ID()
		}
	}
	requests, _ = parallel.Gather(requests, func(listed *Listing) ([]*Listing, error) {
		if d.verifier().Authenticate(ctx, listed.Held).Authentic() == nil {
			return nil, nil
		}
		return []*Listing{listed}, nil
	})
	for _, listed := range requests {
		documents = append(documents, listed.Held)
	}
	if len(requests) == 0 {
		return
	}
	for _, findings := range lookUp(ctx, source, d.registriesFor(ctx, ""), documents, All) {
		for _, listed := range requests {
			listed.Findings = append(listed.Findings, findings)
			if copies := findings.Copies[listed.Held.ContentHash()]; len(copies) > 0 {
				listed.ID = cmp.Or(listed.ID, copies[0])
			}
		}
	}
}

// greetOthers learns what the caller's registries offer while the records' own are asked.
func (d *Decider) greetOthers(ctx context.Context, listings []Listing) {
	for _, authority := range d.othersThan(listings) {
		go d.config.Source.Capabilities(ctx, authority) //nolint:errcheck // The look-up asks again.
	}
}

// othersThan returns those of the caller's registries that some listed record is not from.
func (d *Decider) othersThan(listings []Listing) []string {
	return slices.DeleteFunc(slices.Clone(d.config.Registries), func(authority string) bool {
		return !slices.ContainsFunc(listings, func(listed Listing) bool { return listed.ID != "" && listed.ID.Authority() != authority })
	})
}

// askOthers adds the findings of the caller's registries on records that are elsewhere.
func (d *Decider) askOthers(ctx context.Context, source BulkSource, group []Listing) {
	others := d.othersThan(group)
	var documents []*acdp.Unverified
	for _, listed := range group {
		if len(others) > 0 && listed.Document != nil && listed.Document.IsIntact() {
			documents = append(documents, listed.Document)
		}
	}
	if len(documents) == 0 {
		return
	}
	if signer := documents[0].Agent(); did.IsWeb(signer) {
		go d.resolver.Resolve(ctx, signer) //nolint:errcheck // Meanwhile; the verification asks again.
	}
	findings := lookUp(ctx, source, others, documents, Changed)
	for i := range group {
		group[i].Findings = slices.Concat(group[i].Findings, findings)
	}
}

func lookUp(ctx context.Context, source BulkSource, authorities []string, documents []*acdp.Unverified, among Among) []*Findings {
	all, _ := parallel.Gather(authorities, func(authority string) ([]*Findings, error) {
		return []*Findings{source.LookUp(ctx, authority, documents, among)}, nil
	})
	return slices.DeleteFunc(all, func(findings *Findings) bool { return findings == nil })
}
