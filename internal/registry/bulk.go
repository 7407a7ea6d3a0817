package registry

import (
	"cmp"
	"context"
	"errors"
	"net/netip"
	"strings"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/format/bulk"
)

// A bulk read is made of the single reads that it stands for: Get, Search and Copies.
// So it shows a reader exactly what they would.

const (
	// An answer takes no further envelope once it has this much.
	maxBulkBytes = 2 << 20
	// Revocations past this are left to a search.
	maxBulkRevocationBytes = 256 << 10
)

// A Caller is who a bulk read is charged to. Its first item has been paid for.
type Caller struct {
	Reader string
	Source netip.Addr
}

// BulkRecords returns records with all that verifying them needs of this registry.
func (r *Registry) BulkRecords(ctx context.Context, caller Caller, request bulk.Request) (*bulk.Answer, error) {
	if err := r.checkReader(caller.Reader); err != nil {
		return nil, err
	}
	read := r.newBulkRead(caller, request)
	if err := read.addRecords(ctx, request.IDs); err != nil {
		return nil, err
	}
	return read.finish(ctx)
}

// BulkSearch is BulkRecords for a page of a search, of up to 200 records.
func (r *Registry) BulkSearch(ctx context.Context, caller Caller, q Query, log bulk.Log) (*bulk.Answer, error) {
	read := r.newBulkRead(caller, bulk.Request{Log: log})
	wanted := min(cmp.Or(q.Limit, defaultMatches), bulk.MaxItems)
	// Long summaries make a search's pages short.
	const maxPages = 8
	for range maxPages {
		q.Limit = wanted - len(read.Listed)
		page, err := r.Search(ctx, caller.Reader, q)
		if err != nil {
			return nil, err
		}
		size := 0
		for _, match := range page.Matches {
			read.Listed, size = append(read.Listed, clone(match.ID())), size+len(match.Body().Raw())
		}
		if q.Cursor = page.Next; q.Cursor == "" || len(page.Matches) == 0 || len(read.Listed) == wanted || size >= maxBulkBytes {
			break
		}
	}
	read.Next = q.Cursor
	if err := read.addRecords(ctx, read.Listed); err != nil {
		return nil, err
	}
	return read.finish(ctx)
}

// clone lets go of the document that a text is part of.
func clone[T ~string](text T) T { return T(strings.Clone(string(text))) }

type bulkRead struct {
	bulk.Answer
	registry *Registry
	caller   Caller
	request  bulk.Request

	charged   int
	envelopes []*Envelope
	// isUnused holds each type of revocation that has been looked at: true if no record has it.
	isUnused        map[string]bool
	revocationBytes int
}

func (r *Registry) newBulkRead(caller Caller, request bulk.Request) *bulkRead {
	return &bulkRead{
		Answer:   bulk.Answer{Refused: map[acdp.ID]canon.Raw{}, Copies: map[string][]acdp.ID{}, Revocations: map[string][]canon.Raw{}},
		registry: r, caller: caller, request: request, isUnused: map[string]bool{},
	}
}

// charge reports whether the caller's budget has another read.
func (b *bulkRead) charge() bool {
	b.charged++
	return b.charged == 1 || b.registry.SpendRead(b.caller.Reader, b.caller.Source) == nil
}

func (b *bulkRead) addRecords(ctx context.Context, ids []acdp.ID) error {
	size := 0
	for _, id := range ids {
		if size >= maxBulkBytes || !b.charge() {
			break
		}
		envelope, err := b.registry.Get(ctx, b.caller.Reader, id)
		if refusal, isRefusal := errors.AsType[*acdp.Error](err); isRefusal {
			b.Refused[id], err = refusal.MarshalJSON()
		} else if err == nil {
			b.Served, b.envelopes, size = append(b.Served, id), append(b.envelopes, envelope), size+envelope.size()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (b *bulkRead) finish(ctx context.Context) (*bulk.Answer, error) {
	hashes, signers := []string{}, []string{b.registry.DID()}
	for _, envelope := range b.envelopes {
		body, err := parseStored(envelope.Body)
		if err != nil {
			return nil, err
		}
		// A did:key has no second key to revoke its first with.
		if hashes = append(hashes, envelope.ContentHash); !did.IsKey(body.Agent()) {
			signers = append(signers, clone(body.Agent()))
		}
	}
	for _, hash := range append(hashes, b.affordable(b.request.ContentHashes)...) {
		if err := b.addCopies(ctx, hash); err != nil {
			return nil, err
		}
	}
	asked := map[string]bool{}
	for _, signer := range append(signers, b.affordable(b.request.Signers)...) {
		if asked[signer] {
			continue
		}
		asked[signer] = true
		if err := b.addRevocations(ctx, signer); err != nil {
			return nil, err
		}
	}
	return &b.Answer, b.addProofs(ctx)
}

func (b *bulkRead) affordable(items []string) []string {
	for i := range items {
		if !b.charge() {
			return items[:i]
		}
	}
	return items
}

// addCopies leaves what does not fit one page, and a refusal, to the look-up itself.
func (b *bulkRead) addCopies(ctx context.Context, hash string) error {
	page, err := b.registry.Copies(ctx, b.caller.Reader, CopyQuery{ContentHash: hash, Changed: !b.request.AllCopies})
	if err != nil || page.Next != "" {
		return ownFailure(err)
	}
	b.Copies[hash] = nil
	for _, match := range page.Matches {
		b.Copies[hash] = append(b.Copies[hash], clone(match.ID()))
	}
	return nil
}

// addRevocations adds all of a signer's, or none.
func (b *bulkRead) addRevocations(ctx context.Context, signer string) error {
	var envelopes []canon.Raw
	for _, kind := range []string{acdp.TypeKeyRevocation, acdp.TypeInterimKeyRevocation} {
		page, err := b.findRevocations(ctx, kind, signer)
		if err != nil || page.Next != "" {
			return ownFailure(err)
		}
		for _, match := range page.Matches {
			envelope, err := b.registry.Get(ctx, b.caller.Reader, match.ID())
			if err != nil {
				return ownFailure(err)
			}
			if b.revocationBytes += envelope.size(); b.revocationBytes > maxBulkRevocationBytes {
				return nil
			}
			envelopes = append(envelopes, envelope.JSON())
		}
	}
	b.Revocations[signer] = envelopes
	return nil
}

// findRevocations makes one search for all signers where nobody has revoked anything.
func (b *bulkRead) findRevocations(ctx context.Context, kind, signer string) (*Page, error) {
	if _, known := b.isUnused[kind]; !known {
		page, err := b.registry.Search(ctx, b.caller.Reader, Query{Type: kind, Status: AnyStatus, Limit: 1})
		if err != nil {
			return nil, err
		}
		b.isUnused[kind] = len(page.Matches) == 0 && page.Next == ""
	}
	if b.isUnused[kind] {
		return &Page{}, nil
	}
	return b.registry.Search(ctx, b.caller.Reader, Query{Type: kind, Agent: signer, Status: AnyStatus})
}

// ownFailure returns err unless it is a refusal.
func ownFailure(err error) error {
	if acdp.CodeOf(err) != "" {
		return nil
	}
	return err
}

func (b *bulkRead) addProofs(ctx context.Context) (err error) {
	if len(b.envelopes) == 0 {
		return nil
	}
	log := b.request.Log
	var current int64
	if b.TreeSize, current, err = b.registry.include(ctx, log.TreeSize, b.envelopes); err != nil {
		return err
	}
	for _, envelope := range b.envelopes {
		b.Envelopes = append(b.Envelopes, envelope.JSON())
	}
	if log.KnownSize > 0 && log.KnownSize != b.TreeSize && log.KnownSize <= current {
		b.Consistency, err = b.registry.ProveConsistency(ctx, min(log.KnownSize, b.TreeSize), max(log.KnownSize, b.TreeSize))
	}
	return err
}
