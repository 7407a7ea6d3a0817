package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/cache"
	"github.com/kedge-acdp/kedge/internal/format/export"
	"github.com/kedge-acdp/kedge/trust"
)

// ErrNotExported marks a question that an export has no answer to.
var ErrNotExported = errors.New("not in the export")

// An exportSource gives the answers that a recorder wrote. Silence is never an
// empty answer: what was not asked then is undecided now.
type exportSource struct {
	*Export
	// Nearly every record needs one of the same few.
	documents    cache.Cache[string, *did.Document]
	capabilities cache.Cache[string, *acdp.Capabilities]
}

func newExportSource(e *Export) exportSource {
	limits := cache.Limits{Weight: 256}
	return exportSource{e, cache.New[string, *did.Document](limits), cache.New[string, *acdp.Capabilities](limits)}
}

// Resolve passes over a Refresh that failed.
func (s exportSource) Resolve(ctx context.Context, id string) (*did.Document, error) {
	if document := s.documents.Get(id); document != nil {
		return document, nil
	}
	for entry := range s.entries(export.Document, id) {
		if entry.Failure != nil {
			continue
		}
		document, err := parseDocumentOf(id, entry.Answer)
		if err == nil {
			s.documents.Set(id, document)
		}
		return document, err
	}
	return s.Refresh(ctx, id)
}

func (s exportSource) Refresh(_ context.Context, id string) (*did.Document, error) {
	text, err := s.newest(export.Document, id)
	switch {
	case errors.Is(err, ErrNotExported):
		return nil, fmt.Errorf("%w: %w", did.ErrUnreachable, err)
	case err != nil:
		return nil, err
	}
	return parseDocumentOf(id, text)
}

func parseDocumentOf(id string, text []byte) (*did.Document, error) {
	document, err := did.ParseDocument(text)
	if err != nil {
		return nil, err
	}
	return document, document.CheckID(id)
}

func (s exportSource) Capabilities(_ context.Context, authority string) (*acdp.Capabilities, error) {
	if capabilities := s.capabilities.Get(authority); capabilities != nil {
		return capabilities, nil
	}
	text, err := s.newest(export.Capabilities, authority)
	if err != nil {
		return nil, err
	}
	capabilities, err := acdp.ParseCapabilities(text, authority)
	s.capabilities.Set(authority, capabilities)
	return capabilities, err
}

func (s exportSource) Envelope(_ context.Context, id acdp.ID) (*acdp.Unverified, error) {
	return parsed(s.newest(export.Record, string(id)))
}

func (exportSource) Head(context.Context, string, acdp.LineageID) (*acdp.Unverified, error) {
	return nil, fmt.Errorf("a registry's word on the current version is %w", ErrNotExported)
}

// Versions returns those that fit the filters, and with filters an error too.
func (s exportSource) Versions(ctx context.Context, authority string, lineage acdp.LineageID) (versions []*acdp.Unverified, _ error) {
	size := 0
	for id, err := range s.spool.Values(lineageKey(lineage)) {
		version, envelopeErr := s.Envelope(ctx, acdp.ID(id))
		if err := cmp.Or(err, envelopeErr); err != nil {
			return nil, err
		}
		if size += len(version.Body().Raw()); size > lineageAnswer {
			return nil, fmt.Errorf("the lineage has more than %d MiB", lineageAnswer>>20)
		}
		versions = append(versions, version)
	}
	slices.SortFunc(versions, func(a, b *acdp.Unverified) int { return cmp.Compare(a.Version(), b.Version()) })
	return versions, s.checkCovers(authority, trust.Query{})
}

func (s exportSource) Find(_ context.Context, authority string, query trust.Query) iter.Seq2[trust.Listing, error] {
	return func(yield func(trust.Listing, error) bool) {
		uncovered := s.checkCovers(authority, query)
		answer, err := s.recordedSearch(authority, query)
		if query.AnchorHash != "" && (uncovered == nil || answer == nil || query.NeedsLogin) {
			s.findByAnchor(query, uncovered, yield)
			return
		}
		ids, _ := canon.Parse(answer)
		if err == nil && ids.Kind() != canon.Array {
			err = fmt.Errorf("%w: the answer to a search is no list", ErrDamagedExport)
		}
		for _, id := range ids.Elements() {
			listed := trust.Listed(acdp.ID(id.Text()))
			if listedKind(query) == export.Revocation {
				listed.Document, listed.Err = parsed(s.newest(export.Revocation, id.Text()))
			}
			if !yield(listed, nil) {
				return
			}
		}
		if err != nil {
			yield(trust.Listing{}, err)
		}
	}
}

// recordedSearch lets a search for more copies stand in for one for fewer.
func (s exportSource) recordedSearch(authority string, query trust.Query) ([]byte, error) {
	for ; ; query.Among-- {
		answer, err := s.newest(export.Search, searchName(authority, query))
		if query.Among == trust.All || !errors.Is(err, ErrNotExported) {
			return answer, err
		}
	}
}

// findByAnchor ends with uncovered, unless that is nil.
func (s exportSource) findByAnchor(query trust.Query, uncovered error, yield func(trust.Listing, error) bool) {
	for text, err := range s.spool.Values(anchorKey(query.AnchorScheme, query.AnchorHash)) {
		if uncovered = cmp.Or(err, uncovered); err != nil {
			break
		}
		summary, _ := canon.Parse(text) // as index wrote it
		id, signer, kind := summary.Index(0).Text(), summary.Index(1).Text(), summary.Index(2).Text()
		if cmp.Or(query.Signer, signer) == signer && cmp.Or(query.Type, kind) == kind && !yield(trust.Listed(acdp.ID(id)), nil) {
			return
		}
	}
	if uncovered != nil {
		yield(trust.Listing{}, uncovered)
	}
}

// checkCovers returns nil if every record that fits a query was exported.
func (s exportSource) checkCovers(authority string, query trust.Query) error {
	if authority != s.Registry() {
		return fmt.Errorf("the registry %s is %w", authority, ErrNotExported)
	}
	if query.NeedsLogin && !s.header.LoggedIn {
		return fmt.Errorf("%w, and the export was made without one", trust.ErrNeedsLogin)
	}
	implied := map[string]string{"agent_id": query.Signer, "type": query.Type}
	for _, name := range slices.Sorted(maps.Keys(s.header.Filters)) {
		if value := s.header.Filters[name]; value != implied[name] {
			return fmt.Errorf("records that do not fit the filter %s=%s are %w", name, value, ErrNotExported)
		}
	}
	return s.unread
}

func (s exportSource) InclusionProof(_ context.Context, record *acdp.Record) ([]byte, error) {
	return s.newest(export.Proof, string(record.ID()))
}

// CheckHistory has only what the exporter held against a log. A fork outranks an outage.
func (s exportSource) CheckHistory(_ context.Context, authority string, _ *acdp.Checkpoint) (_ string, err error) {
	for entry := range s.entries(export.History, authority) {
		if err == nil || trust.VerdictOf(entry.Failure) == trust.No {
			err = entry.Failure
		}
	}
	return "", err
}

func (s exportSource) remembered(subject string) (facts [][]byte, damage error) {
	for entry := range s.entries(export.Remembered, subject) {
		if damage = cmp.Or(damage, entry.Failure); entry.Answer != nil {
			facts = append(facts, entry.Answer)
		}
	}
	return facts, damage
}
