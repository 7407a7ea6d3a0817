package acdp

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/did"
)

// maxCollectedBytes leaves a quarter of a bundle for what is not a record.
const maxCollectedBytes = maxEvidenceBytes / 4 * 3

// A Collector puts an evidence bundle together (RFC-ACDP-0017 §4.3). It trusts
// nothing that it is given. Package client has the one that fetches, as Trace.
type Collector struct {
	roots  []ID
	limits ChainLimits

	entries   map[ID]canon.Value
	size      int
	omitted   map[ID]Omission
	documents map[string][]object
	searches  map[string][]object
}

// NewCollector starts a bundle for VerifyChain with the same roots and options.
func NewCollector(roots []ID, options ChainOptions) (*Collector, error) {
	settings, err := options.settle(roots)
	if err != nil {
		return nil, err
	}
	return &Collector{
		roots: settings.roots, limits: settings.limits,
		entries: map[ID]canon.Value{}, omitted: map[ID]Omission{},
		documents: map[string][]object{}, searches: map[string][]object{},
	}, nil
}

// Wanted returns the next records that the walk needs: those that it reaches, and
// that were neither added nor omitted. When there are none, the walk is done.
func (c *Collector) Wanted() []ID {
	return slices.DeleteFunc(walkChain(c.roots, c.entries, c.limits).nodes(), func(id ID) bool {
		return c.entries[id].Exists() || c.omitted[id] != ""
	})
}

// AddRecord files the envelope that was served for id, with the proof of its
// inclusion if there is one. What does not fit a bundle is listed as omitted, and
// the error says why. The first envelope for an id stays.
func (c *Collector) AddRecord(id ID, served *Unverified, proof []byte) error {
	if c.entries[id].Exists() {
		return nil
	}
	entry, err := evidenceEntry(served, proof)
	switch {
	case err != nil:
		c.Omit(id, NotRetrievable)
		return recode(SchemaViolation, "the registry's answer", err)
	case c.size+len(entry.Raw()) > maxCollectedBytes:
		c.Omit(id, OverLimit)
		return Errorf(CrossRegistryResolutionFailed, "a bundle holds at most %d MiB of records", maxCollectedBytes>>20)
	}
	delete(c.omitted, id)
	c.entries[id], c.size = entry, c.size+len(entry.Raw())
	return nil
}

func evidenceEntry(served *Unverified, proof []byte) (canon.Value, error) {
	inclusion := served.envelope.Get("log_inclusion")
	if proof != nil {
		var err error
		if inclusion, err = parse(proof); err != nil {
			return canon.Value{}, err
		}
	}
	if inclusion.Kind() == canon.Object {
		inclusion = inclusion.Filter(func(name string) bool { return name != "leaf" && name != "witness_signatures" })
	}
	entry, err := canon.From(object{
		"body":             served.body,
		"registry_receipt": served.receipt(),
		"lifecycle_events": served.state().Get("lifecycle_events"),
		"event_receipts":   served.state().Get("event_receipts"),
		"log_inclusion":    inclusion,
	})
	if err != nil {
		return canon.Value{}, err
	}
	return entry, evidenceEntryShape.check(entry)
}

// Omit states why the bundle lacks a record.
func (c *Collector) Omit(id ID, reason Omission) { c.omitted[id] = reason }

// AddDocument files a DID document as it was at a time.
func (c *Collector) AddDocument(document *did.Document, observedAt time.Time) {
	c.documents[document.ID()] = append(c.documents[document.ID()],
		object{"document": canon.Raw(document.JSON()), "observed_at": FormatTime(observedAt)})
}

// AddDiscovery files how the search for a producer's revocations at a registry ended.
func (c *Collector) AddDiscovery(producer, authority string, outcome Discovery, completedAt time.Time) {
	c.searches[producer] = append(c.searches[producer],
		object{"vantage": authority, "outcome": outcome, "completed_at": FormatTime(completedAt)})
}

// Evidence returns the bundle. It lists what a limit kept the walk from as omitted.
func (c *Collector) Evidence(now time.Time) (*Evidence, error) {
	reasons := maps.Clone(c.omitted)
	for _, id := range walkChain(c.roots, c.entries, c.limits).frontier {
		if !c.entries[id].Exists() {
			reasons[id] = cmp.Or(reasons[id], OverLimit)
		}
	}
	var omitted []object
	for _, id := range slices.Sorted(maps.Keys(reasons)) {
		omitted = append(omitted, object{"ctx_id": id, "reason": reasons[id]})
	}
	text, err := canon.Marshal(object{
		"evidence_version":     evidenceKind,
		"roots":                c.roots,
		"exported_at":          FormatTime(now),
		"contexts":             c.entries,
		"did_documents":        c.documents,
		"revocation_discovery": c.searches,
		"omitted":              omitted,
	})
	if err != nil {
		return nil, err
	}
	return ParseEvidence(text)
}
