package client

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/trust"
)

// source is the Client as a trust.Source. It is a type of its own so that the
// Client has no method that returns anything unverified.
type source struct {
	*Client
	did.Resolver
}

var _ trust.BulkSource = source{}

func recordPath(id acdp.ID) string              { return "/contexts/" + segment(id) }
func lineagePath(lineage acdp.LineageID) string { return "/lineages/" + segment(lineage) }

func (s source) Envelope(ctx context.Context, id acdp.ID) (*acdp.Unverified, error) {
	return parsed(s.readRecord(ctx, id, recordAnswer))
}

func (s source) Head(ctx context.Context, authority string, lineage acdp.LineageID) (*acdp.Unverified, error) {
	return parsed(s.readEnvelope(ctx, authority, lineagePath(lineage)+"/current", recordAnswer))
}

func parsed(text []byte, err error) (*acdp.Unverified, error) {
	if err != nil {
		return nil, err
	}
	return acdp.Parse(text)
}

func (s source) Versions(ctx context.Context, authority string, lineage acdp.LineageID) ([]*acdp.Unverified, error) {
	text, err := s.read(ctx, authority, lineagePath(lineage), lineageAnswer)
	if err != nil {
		return nil, err
	}
	return acdp.ParseLineage(text)
}

func (s source) CheckHistory(ctx context.Context, authority string, checkpoint *acdp.Checkpoint) (string, error) {
	return s.follow(ctx, authority, checkpoint)
}

// ErrNoLookup marks a registry that has no look-up by anchor. The records of named
// signers can be scanned there, but not everyone's.
var ErrNoLookup = errors.New("has no look-up by anchor")

func (s source) Find(ctx context.Context, authority string, query trust.Query) iter.Seq2[trust.Listing, error] {
	return func(yield func(trust.Listing, error) bool) {
		capabilities, err := s.Capabilities(ctx, authority)
		if err != nil {
			yield(trust.Listing{}, err)
			return
		}
		var loginErr error
		if query.NeedsLogin {
			loginErr = s.logInToSeeAll(ctx, authority)
		} else if !query.Public {
			loginErr = s.logInToList(ctx, authority)
		}
		for listed, err := range s.lookUp(ctx, authority, capabilities, query) {
			if !yield(listed, err) || err != nil {
				return
			}
		}
		if loginErr != nil {
			yield(trust.Listing{}, loginErr)
		}
	}
}

// lookUp uses Kedge's own endpoints where a registry has them, and else its search.
func (s source) lookUp(ctx context.Context, authority string, capabilities *acdp.Capabilities, query trust.Query) iter.Seq2[trust.Listing, error] {
	path, values := searchPath, Query{Type: query.Type, Agent: query.Signer}.values()
	switch {
	case len(query.DerivedFrom) > 0:
		return s.findDerived(ctx, authority, capabilities, query.DerivedFrom)
	case query.ContentHash != "" && capabilities.Get("kedge_copy_lookup").Bool():
		if values = (Query{}).values(); query.Among != trust.All {
			values.Set("changed", "true")
		}
		return listings(s.matches(ctx, authority, "/copies/"+segment(query.ContentHash), values))
	case query.ContentHash != "":
		return listings(s.scanForCopies(ctx, authority, capabilities, query))
	case query.AnchorHash != "" && hasAnchorLookup(capabilities):
		path = "/anchors/" + segment(query.AnchorHash)
		values.Set("scheme", query.AnchorScheme)
	case query.AnchorHash != "" && query.Signer == "":
		return func(yield func(trust.Listing, error) bool) {
			yield(trust.Listing{}, fmt.Errorf("the registry %s %w", authority, ErrNoLookup))
		}
	case query.AnchorHash != "":
		s.notifyOnce(fmt.Sprintf("the registry %s %v: scanning the records of the named signers", authority, ErrNoLookup))
	}
	if query.WithDocuments && hasBulkReads(capabilities) {
		values.Set("status", string(anyStatus))
		return s.listInBulk(ctx, authority, path, values, 0)
	}
	return listings(s.matchesIn(ctx, authority, path, everyStatus(capabilities), values))
}

func listings(matches iter.Seq2[acdp.Match, error]) iter.Seq2[trust.Listing, error] {
	return func(yield func(trust.Listing, error) bool) {
		for match, err := range matches {
			if !yield(trust.Listing{Match: match}, err) {
				return
			}
		}
	}
}

// operation marks ctx so that no DID document is fetched twice under it.
func operation(ctx context.Context) context.Context { return did.WithOperation(ctx, time.Now()) }
