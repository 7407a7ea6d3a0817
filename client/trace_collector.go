package client

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/bundle"
)

// maxCollectedBytes leaves a quarter of a bundle for what is not a record.
const maxCollectedBytes = bundle.MaxBytes / 4 * 3

// A collector puts an evidence bundle together (RFC-ACDP-0017 §4.3). It trusts
// nothing that it is given.
type collector struct {
	roots  []acdp.ID
	limits bundle.Limits
	// keyAttesters are those that the verdict will accept.
	keyAttesters []string

	entries   map[acdp.ID]canon.Value
	size      int
	omitted   map[acdp.ID]acdp.Omission
	documents map[string][]map[string]any
	searches  map[string][]map[string]any
}

// newCollector starts a bundle for acdp.VerifyChain with the same roots and options.
func newCollector(roots []acdp.ID, options acdp.ChainOptions) (*collector, error) {
	// Verifying an empty bundle refuses bad options before anything is fetched.
	empty, err := evidenceOf(map[string]any{"contexts": map[string]any{}})
	if err != nil {
		return nil, err
	}
	chain, err := acdp.VerifyChain(roots, empty, options)
	if err != nil {
		return nil, err
	}
	return &collector{
		roots: chain.Roots, limits: bundle.Limits(chain.Limits), keyAttesters: chain.KeyAttesters,
		entries: map[acdp.ID]canon.Value{}, omitted: map[acdp.ID]acdp.Omission{},
		documents: map[string][]map[string]any{}, searches: map[string][]map[string]any{},
	}, nil
}

func (c *collector) walk() *bundle.Walk[acdp.ID] { return bundle.NewWalk(c.roots, c.entries, c.limits) }

// wanted returns the next records that the walk needs: those that it reaches, and
// that were neither added nor omitted. When there are none, the walk is done.
func (c *collector) wanted() []acdp.ID {
	return slices.DeleteFunc(c.walk().Nodes(), func(id acdp.ID) bool {
		return c.entries[id].Exists() || c.omitted[id] != ""
	})
}

// addRecord files the envelope that was served for id, with the proof of its
// inclusion if there is one. What does not fit a bundle is listed as omitted, and
// the error says why. The first envelope for an id stays.
func (c *collector) addRecord(id acdp.ID, served *acdp.Unverified, proof []byte) error {
	if c.entries[id].Exists() {
		return nil
	}
	entry, err := evidenceEntry(id, served, proof)
	switch {
	case err != nil:
		c.omit(id, acdp.NotRetrievable)
		return fmt.Errorf("the registry's answer does not fit: %w", err)
	case c.size+len(entry.Raw()) > maxCollectedBytes:
		c.omit(id, acdp.OverLimit)
		return acdp.Errorf(acdp.CrossRegistryResolutionFailed, "a bundle holds at most %d MiB of records", maxCollectedBytes>>20)
	}
	delete(c.omitted, id)
	c.entries[id], c.size = entry, c.size+len(entry.Raw())
	return nil
}

// evidenceEntry returns a member of a bundle's contexts, if the bundle's schema allows it.
func evidenceEntry(id acdp.ID, served *acdp.Unverified, proof []byte) (canon.Value, error) {
	envelope, _ := canon.Parse(served.JSON()) // it is canonical
	inclusion := envelope.Get("log_inclusion")
	if proof != nil {
		var err error
		if inclusion, err = canon.Parse(proof); err != nil {
			return canon.Value{}, err
		}
	}
	if inclusion.Kind() == canon.Object {
		inclusion = inclusion.Filter(func(name string) bool { return name != "leaf" && name != "witness_signatures" })
	}
	entry, err := canon.From(map[string]any{
		"body":             served.Body(),
		"registry_receipt": envelope.Get("registry_receipt"),
		"lifecycle_events": envelope.Get("registry_state").Get("lifecycle_events"),
		"event_receipts":   envelope.Get("registry_state").Get("event_receipts"),
		"log_inclusion":    inclusion,
	})
	if err != nil {
		return canon.Value{}, err
	}
	_, err = evidenceOf(map[string]any{"contexts": map[string]any{string(id): entry}})
	return entry, err
}

// omit states why the bundle lacks a record.
func (c *collector) omit(id acdp.ID, reason acdp.Omission) { c.omitted[id] = reason }

// addDocument files a DID document as it was at a time.
func (c *collector) addDocument(document *did.Document, observedAt time.Time) {
	c.documents[document.ID()] = append(c.documents[document.ID()],
		map[string]any{"document": canon.Raw(document.JSON()), "observed_at": acdp.FormatTime(observedAt)})
}

// addDiscovery files how the search for a producer's revocations at a registry ended.
func (c *collector) addDiscovery(producer, authority string, outcome bundle.Discovery, completedAt time.Time) {
	c.searches[producer] = append(c.searches[producer],
		map[string]any{"vantage": authority, "outcome": outcome, "completed_at": acdp.FormatTime(completedAt)})
}

// evidence returns the bundle. It lists what a limit kept the walk from as omitted.
func (c *collector) evidence(now time.Time) (*acdp.Evidence, error) {
	reasons := maps.Clone(c.omitted)
	for _, id := range c.walk().Frontier {
		if !c.entries[id].Exists() {
			reasons[id] = cmp.Or(reasons[id], acdp.OverLimit)
		}
	}
	var omitted []map[string]any
	for _, id := range slices.Sorted(maps.Keys(reasons)) {
		omitted = append(omitted, map[string]any{"ctx_id": id, "reason": reasons[id]})
	}
	return evidenceOf(map[string]any{
		"roots":                c.roots,
		"exported_at":          acdp.FormatTime(now),
		"contexts":             c.entries,
		"did_documents":        c.documents,
		"revocation_discovery": c.searches,
		"omitted":              omitted,
	})
}

func evidenceOf(members map[string]any) (*acdp.Evidence, error) {
	members["evidence_version"] = bundle.Version
	text, err := canon.Marshal(members)
	if err != nil {
		return nil, err
	}
	return acdp.ParseEvidence(text)
}
