package client

import (
	"context"
	"errors"
	"iter"
	"net/url"
	"slices"
	"sync"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/cache"
	"github.com/kedge-acdp/kedge/internal/format/export"
	"github.com/kedge-acdp/kedge/trust"
)

// A recorder is a Client's Source and Memory, which writes their answers to an export.
type recorder struct {
	source   source
	resolver did.Resolver
	memory   trust.Memory
	file     *export.Writer
	// recent has the addresses of answers that are written, and that most records need again.
	recent         cache.Cache[any, bool]
	addingFindings sync.Mutex
}

var _ trust.BulkSource = (*recorder)(nil)

func newRecorder(c *Client, file *export.Writer) *recorder {
	return &recorder{source: c.source, resolver: c.verifier.Resolver, memory: c.decider.Memory(), file: file, recent: cache.New[any, bool](cache.Limits{Weight: 64})}
}

// once writes an answer unless it has just been written.
func (r *recorder) once(answer any, write func()) {
	if !r.recent.Get(answer) {
		write()
		r.recent.Set(answer, true)
	}
}

type jsonAnswer interface{ JSON() []byte }

func (r *recorder) add(kind export.Kind, about string, answer jsonAnswer, failure error) {
	entry := export.Entry{Kind: kind, About: about, Failure: failure}
	if failure == nil {
		entry.Answer = answer.JSON()
	}
	r.file.Add(entry)
}

// addShared is add for an answer that the Client caches.
func (r *recorder) addShared(kind export.Kind, about string, answer jsonAnswer, failure error) {
	if failure != nil {
		r.add(kind, about, nil, failure)
		return
	}
	r.once(answer, func() { r.add(kind, about, answer, nil) })
}

func (r *recorder) addListing(kind export.Kind, listed trust.Listing) {
	r.add(kind, string(listed.ID), listed.Document, listed.Err)
	for _, findings := range listed.Findings {
		r.addFindings(findings)
	}
}

// addFindings writes them once, though all the records of a batch bring them at the same time.
func (r *recorder) addFindings(findings *trust.Findings) {
	r.addingFindings.Lock()
	defer r.addingFindings.Unlock()
	r.once(findings, func() {
		for hash, ids := range findings.Copies {
			r.addSearch(findings.Authority, trust.Query{ContentHash: hash, Among: findings.Among}, ids, nil)
		}
		for signer, documents := range findings.Revocations {
			byType := map[string][]acdp.ID{}
			for _, document := range documents {
				r.add(export.Revocation, string(document.ID()), document, nil)
				byType[document.Type()] = append(byType[document.Type()], document.ID())
			}
			for _, kind := range revocationTypes {
				r.addSearch(findings.Authority, trust.Query{Signer: signer, Type: kind}, byType[kind], nil)
			}
		}
	})
}

var revocationTypes = []string{acdp.TypeKeyRevocation, acdp.TypeInterimKeyRevocation}

func (r *recorder) addSearch(authority string, query trust.Query, ids []acdp.ID, failure error) {
	answer, _ := canon.Marshal(ids) // they were read from JSON
	r.file.Add(export.Entry{Kind: export.Search, About: searchName(authority, query), Answer: answer, Failure: failure})
}

// searchName is what an export files a search under.
func searchName(authority string, query trust.Query) string {
	terms := map[string]string{"agent_id": query.Signer, "type": query.Type, "scheme": query.AnchorScheme, "anchor": query.AnchorHash}
	if query.ContentHash != "" {
		among := map[trust.Among]string{trust.All: "all", trust.Changed: "changed", trust.Withdrawn: "withdrawn"}
		terms = map[string]string{"content_hash": query.ContentHash, "among": among[query.Among]}
	}
	values := url.Values{}
	for name, term := range terms {
		if term != "" {
			values.Set(name, term)
		}
	}
	for _, id := range query.DerivedFrom {
		values.Add("derived_from", string(id))
	}
	return authority + "?" + values.Encode()
}

func (r *recorder) Resolve(ctx context.Context, id string) (*did.Document, error) {
	document, err := r.resolver.Resolve(ctx, id)
	r.addShared(export.Document, id, document, err)
	return document, err
}

func (r *recorder) Refresh(ctx context.Context, id string) (*did.Document, error) {
	document, err := r.resolver.Refresh(ctx, id)
	r.addShared(export.Document, id, document, err)
	return document, err
}

func (r *recorder) Capabilities(ctx context.Context, authority string) (*acdp.Capabilities, error) {
	capabilities, err := r.source.Capabilities(ctx, authority)
	r.addShared(export.Capabilities, authority, capabilities, err)
	return capabilities, err
}

func (r *recorder) Envelope(ctx context.Context, id acdp.ID) (*acdp.Unverified, error) {
	envelope, err := r.source.Envelope(ctx, id)
	r.add(export.Related, string(id), envelope, err)
	return envelope, err
}

func (r *recorder) Envelopes(ctx context.Context, ids []acdp.ID) iter.Seq[trust.Listing] {
	return func(yield func(trust.Listing) bool) {
		for listed := range r.source.Envelopes(ctx, ids) {
			if r.addListing(export.Related, listed); !yield(listed) {
				return
			}
		}
	}
}

func (r *recorder) LookUp(ctx context.Context, authority string, documents []*acdp.Unverified, among trust.Among) *trust.Findings {
	findings := r.source.LookUp(ctx, authority, documents, among)
	if findings != nil {
		r.addFindings(findings)
	}
	return findings
}

func (r *recorder) Head(ctx context.Context, authority string, lineage acdp.LineageID) (*acdp.Unverified, error) {
	return r.source.Head(ctx, authority, lineage)
}

// Versions writes only revocations. No verdict needs the other versions, which may have fewer readers.
func (r *recorder) Versions(ctx context.Context, authority string, lineage acdp.LineageID) ([]*acdp.Unverified, error) {
	versions, err := r.source.Versions(ctx, authority, lineage)
	for _, version := range versions {
		if version.IsRevocation() {
			r.add(export.Revocation, string(version.ID()), version, nil)
		}
	}
	return versions, err
}

var errUnfinishedSearch = errors.New("a search listed too many records")

func (r *recorder) Find(ctx context.Context, authority string, query trust.Query) iter.Seq2[trust.Listing, error] {
	// The reader may remember what the exporter does not, and then needs these too.
	if capabilities, _ := r.source.Capabilities(ctx, authority); query.Among == trust.Withdrawn && capabilities.Get("kedge_copy_lookup").Bool() {
		query.Among = trust.Changed
	}
	return func(yield func(trust.Listing, error) bool) {
		var ids []acdp.ID
		for listed, err := range r.source.Find(ctx, authority, query) {
			if err != nil {
				r.addSearch(authority, query, ids, err)
				yield(listed, err)
				return
			}
			if ids = append(ids, listed.ID); listed.Document != nil || listed.Err != nil {
				r.addListing(listedKind(query), listed)
			}
			if !yield(listed, nil) {
				r.addSearch(authority, query, ids, errUnfinishedSearch)
				return
			}
		}
		r.addSearch(authority, query, ids, nil)
	}
}

// listedKind keeps revocations apart, since their envelopes may come without a proof.
func listedKind(query trust.Query) export.Kind {
	if query.ContentHash == "" && slices.Contains(revocationTypes, query.Type) {
		return export.Revocation
	}
	return export.Related
}

func (r *recorder) InclusionProof(ctx context.Context, record *acdp.Record) ([]byte, error) {
	proof, err := r.source.InclusionProof(ctx, record)
	r.file.Add(export.Entry{Kind: export.Proof, About: string(record.ID()), Answer: proof, Failure: err})
	return proof, err
}

func (r *recorder) CheckHistory(ctx context.Context, authority string, checkpoint *acdp.Checkpoint) (string, error) {
	detail, err := r.source.CheckHistory(ctx, authority, checkpoint)
	if err != nil {
		r.add(export.History, authority, nil, err)
	}
	return detail, err
}

func (r *recorder) Remember(subject string, fact []byte) error {
	return r.memory.Remember(subject, fact)
}

// Recall passes on what this machine knows, since the registry may have lost it.
func (r *recorder) Recall(subject string) ([][]byte, error) {
	facts, damage := r.memory.Recall(subject)
	for _, fact := range facts {
		r.file.Add(export.Entry{Kind: export.Remembered, About: subject, Answer: fact})
	}
	if damage != nil {
		r.add(export.Remembered, subject, nil, damage)
	}
	return facts, damage
}
