package client

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"net/url"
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

func recordPath(id acdp.ID) string              { return "/contexts/" + segment(id) }
func lineagePath(lineage acdp.LineageID) string { return "/lineages/" + segment(lineage) }

func (s source) Envelope(ctx context.Context, id acdp.ID) (*acdp.Unverified, error) {
	if _, err := acdp.ParseID(string(id)); err != nil {
		return nil, err
	}
	return s.readEnvelope(ctx, id.Authority(), recordPath(id))
}

func (s source) Head(ctx context.Context, authority string, lineage acdp.LineageID) (*acdp.Unverified, error) {
	return s.readEnvelope(ctx, authority, lineagePath(lineage)+"/current")
}

func (s source) readEnvelope(ctx context.Context, authority, path string) (*acdp.Unverified, error) {
	// A registry must be who its name says before anything is read from it.
	if _, err := s.Capabilities(ctx, authority); err != nil {
		return nil, err
	}
	text, err := s.read(ctx, authority, path, recordAnswer)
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
		if !query.Public {
			loginErr = s.logInToList(ctx, authority)
		}
		for match, err := range s.lookUp(ctx, authority, capabilities, query) {
			if !yield(trust.Listing{Match: match}, err) || err != nil {
				return
			}
		}
		if loginErr != nil {
			yield(trust.Listing{}, loginErr)
		}
	}
}

// lookUp uses Kedge's own endpoints where a registry has them, and else its search.
func (s source) lookUp(ctx context.Context, authority string, capabilities *acdp.Capabilities, query trust.Query) iter.Seq2[acdp.Match, error] {
	filter := Query{Type: query.Type, Agent: query.Signer}
	switch {
	case query.ContentHash != "" && capabilities.Get("kedge_copy_lookup").Bool():
		values := Query{}.values()
		if query.Among != trust.All {
			values.Set("changed", "true")
		}
		return s.matches(ctx, authority, "/copies/"+segment(query.ContentHash), values)
	case query.ContentHash != "":
		return s.scanForCopies(ctx, authority, capabilities, query)
	case query.AnchorHash != "" && hasAnchorLookup(capabilities):
		return s.matchesIn(ctx, authority, "/anchors/"+segment(query.AnchorHash), everyStatus(capabilities), filter.values(), url.Values{"scheme": {query.AnchorScheme}})
	case query.AnchorHash != "" && query.Signer == "":
		return func(yield func(acdp.Match, error) bool) {
			yield(acdp.Match{}, fmt.Errorf("the registry %s %w", authority, ErrNoLookup))
		}
	case query.AnchorHash != "":
		s.notifyOnce(fmt.Sprintf("the registry %s %v: scanning the records of the named signers", authority, ErrNoLookup))
	}
	return s.matchesIn(ctx, authority, searchPath, everyStatus(capabilities), filter.values())
}

// A scan lists one signer's records of one type at a registry.
type scan struct {
	authority, signer, kind string
	onlyWithdrawn           bool
}

// maxScanned bounds a scan, of which only the ids and titles are kept.
const maxScanned = 100_000

// scanForCopies finds copies by their title, which is as much of the content as a
// search shows. One scan serves all of a signer's records in an operation.
func (s source) scanForCopies(ctx context.Context, authority string, capabilities *acdp.Capabilities, query trust.Query) iter.Seq2[acdp.Match, error] {
	key := scan{authority, query.Signer, query.Type, query.Among == trust.Withdrawn}
	start, _ := did.OperationStart(operation(ctx))
	byTitle, err := s.scans.GetSince(ctx, key, start, func(ctx context.Context) (map[string][]acdp.Match, error) {
		statuses := everyStatus(capabilities)
		if key.onlyWithdrawn {
			statuses = []acdp.Status{acdp.Superseded, acdp.Retracted}
		}
		byTitle, count := map[string][]acdp.Match{}, 0
		for match, err := range s.matchesIn(ctx, authority, searchPath, statuses, Query{Type: key.kind, Agent: key.signer}.values()) {
			if count++; count > maxScanned {
				err = fmt.Errorf("the registry %s has no look-up of copies, and more than %d records to scan", authority, maxScanned)
			}
			if err != nil {
				return byTitle, err
			}
			byTitle[match.Title] = append(byTitle[match.Title], match)
		}
		return byTitle, nil
	})
	return func(yield func(acdp.Match, error) bool) {
		for _, match := range byTitle[query.Title] {
			if !yield(match, nil) {
				return
			}
		}
		if err != nil {
			yield(acdp.Match{}, err)
		}
	}
}

// operation marks ctx so that no DID document is fetched twice under it.
func operation(ctx context.Context) context.Context { return did.WithOperation(ctx, time.Now()) }
