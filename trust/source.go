package trust

import (
	"context"
	"errors"
	"iter"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/did"
)

// A Source is how a Decider reaches registries and DID documents. Nothing that it
// returns is trusted. It must be safe for concurrent use.
type Source interface {
	did.Resolver

	Capabilities(ctx context.Context, authority string) (*acdp.Capabilities, error)
	// Envelope fetches a record from its own authority.
	Envelope(ctx context.Context, id acdp.ID) (*acdp.Unverified, error)
	// Head fetches the current version of a lineage.
	Head(ctx context.Context, authority string, lineage acdp.LineageID) (*acdp.Unverified, error)
	// Versions fetches the versions of a lineage that the reader may see, oldest first.
	Versions(ctx context.Context, authority string, lineage acdp.LineageID) ([]*acdp.Unverified, error)
	// Find lists at least the records that fit, in every status. An error ends the
	// sequence, and means that some may be missing.
	Find(ctx context.Context, authority string, query Query) iter.Seq2[Listing, error]

	// InclusionProof fetches the proof that a record is in its registry's log.
	InclusionProof(ctx context.Context, record *acdp.Record) ([]byte, error)
	// CheckHistory holds a checkpoint to what was seen of its log before, and says how
	// they agree. A source that keeps no history returns "" and nil.
	CheckHistory(ctx context.Context, authority string, checkpoint *acdp.Checkpoint) (detail string, err error)
}

// ErrLoginFailed marks an answer that a Source got without the reader's identity,
// although it has one. What the answer lacks may only be hidden.
var ErrLoginFailed = errors.New("the login failed")

// A Query selects the records that fit all that is set.
type Query struct {
	Signer, Type, Title      string
	AnchorScheme, AnchorHash string
	ContentHash              string
	Among                    Among
	// DerivedFrom selects the records that derive directly from any of these.
	DerivedFrom []acdp.ID
	// Public says that all that fits is public, so that no login is needed.
	Public bool
	// NeedsLogin makes it an error to have searched without the reader's identity.
	NeedsLogin bool
	// WithDocuments says that each record will be read, so that it may as well come along.
	WithDocuments bool
}

// Among narrows a Query by what has happened to a record.
type Among int

// Each of these selects some of the one before.
const (
	All       Among = iota
	Changed         // has a lifecycle event, or a next version
	Withdrawn       // is retracted or superseded
)

// A Listing is a record that a registry claims to fit a Query.
type Listing struct {
	acdp.Match
	// Document is its envelope or its body, where the source has that at hand.
	Document *acdp.Unverified
	// Err is why its envelope could not be fetched, if that was tried.
	Err error
	// Findings are the look-ups that came with it.
	Findings []*Findings
	// Held, if set, is a document of the caller's, to verify in place of the record.
	Held *acdp.Unverified
	// Payload is how many bytes of memory the caller keeps beside it, for Each to count.
	Payload int
}

// A BulkSource is a Source that can ask about many records at once.
type BulkSource interface {
	Source
	// Envelopes yields a Listing with a Document or an Err for each id, in order. It
	// fetches no further ahead than a few MiB.
	Envelopes(ctx context.Context, ids []acdp.ID) iter.Seq[Listing]
	// LookUp asks a registry for the copies of some documents, and for the revocations
	// that may concern their signers. It returns nil where that takes a Find for each.
	LookUp(ctx context.Context, authority string, documents []*acdp.Unverified, among Among) *Findings
}
