package client

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/trust"
)

// A registry without a look-up of copies is scanned for them. A search shows no content
// hash, so the records with the same signer, type and title are taken for copies.

// A scan lists the records of one type at a registry: one signer's, or everyone's.
type scan struct {
	authority, signer, kind string
	onlyWithdrawn           bool
	// A scan for a public record may have been made before a login.
	isPublic bool
}

type signedTitle struct{ signer, title string }

type scanned map[signedTitle][]acdp.Match

// maxScanned bounds a scan of one signer's records, and maxScannedOfAll one of everyone's.
const maxScanned, maxScannedOfAll = 100_000, pageSize - 1

var errLongScan = errors.New("too many records to scan")

// scanForCopies lets one scan serve all of a signer's records in an operation, and
// where few records of a type are withdrawn, all signers'.
func (s source) scanForCopies(ctx context.Context, authority string, capabilities *acdp.Capabilities, query trust.Query) iter.Seq2[acdp.Match, error] {
	key := scan{authority, "", query.Type, query.Among == trust.Withdrawn, query.Public}
	found, err := scanned(nil), errLongScan
	if key.onlyWithdrawn {
		found, err = s.scan(ctx, key, capabilities, maxScannedOfAll)
	}
	if key.signer = query.Signer; errors.Is(err, errLongScan) {
		found, err = s.scan(ctx, key, capabilities, maxScanned)
	}
	return func(yield func(acdp.Match, error) bool) {
		for _, match := range found[signedTitle{query.Signer, query.Title}] {
			if !yield(match, nil) {
				return
			}
		}
		if err != nil {
			yield(acdp.Match{}, err)
		}
	}
}

func (s source) scan(ctx context.Context, key scan, capabilities *acdp.Capabilities, limit int) (scanned, error) {
	start, _ := did.OperationStart(operation(ctx))
	return s.scans.GetSince(ctx, key, start, func(ctx context.Context) (scanned, error) {
		statuses := everyStatus(capabilities)
		if key.onlyWithdrawn {
			statuses = []acdp.Status{acdp.Superseded, acdp.Retracted}
		}
		found, count := scanned{}, 0
		for match, err := range s.matchesIn(ctx, key.authority, searchPath, statuses, Query{Type: key.kind, Agent: key.signer}.values()) {
			if count++; count > limit {
				err = fmt.Errorf("the registry %s has no look-up of copies, and more than %d are %w", key.authority, limit, errLongScan)
			}
			if err != nil {
				return found, err
			}
			// Copies, so that no page stays in memory.
			name := signedTitle{strings.Clone(match.Agent), strings.Clone(match.Title)}
			found[name] = append(found[name], acdp.Match{ID: acdp.ID(strings.Clone(string(match.ID)))})
		}
		return found, nil
	})
}
