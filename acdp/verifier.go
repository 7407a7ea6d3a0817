package acdp

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/did"
)

// A Verifier checks records. Its zero value works offline, on records of did:key
// producers. It is safe for concurrent use.
type Verifier struct {
	// Resolver finds the documents of did:web producers and registries.
	Resolver did.Resolver
	// Registries answers what only a registry can tell. Without it, those stages
	// are Unchecked unless the document itself holds the evidence.
	Registries Registries
	// SearchedAt is set if Registries replays saved answers. None is older than this.
	SearchedAt time.Time
	// Revocations count in addition to those that Registries finds.
	Revocations []*Revocation
	// Revokers are the authorities of the registries whose revocations count for records
	// of any registry. Those of the others count only for their own records.
	Revokers []string
	// KeyAttesters are the DIDs of the registries whose word on a keyless record's key
	// counts. Without any, no keyless record verifies.
	KeyAttesters []string
	// AcceptAttester, if set, is asked about a verified attestation by any other registry.
	// With nil it accepts that registry for this one record.
	AcceptAttester func(ctx context.Context, keyless canon.Value, attestation *KeyAttestation) error
	// KeyAttestations fetches the envelope of a key attestation from its own authority.
	KeyAttestations func(ctx context.Context, id ID) (*Unverified, error)
	// Now is the clock, by default time.Now.
	Now func() time.Time
}

// Registries is how verification reaches registries. Package trust
// implements it. Nothing that it returns as text is trusted.
type Registries interface {
	Capabilities(ctx context.Context, authority string) (*Capabilities, error)
	// Envelope fetches a record from its own authority.
	Envelope(ctx context.Context, id ID) (*Unverified, error)
	// InclusionProof fetches the proof that a record is in the log.
	InclusionProof(ctx context.Context, record *Record) ([]byte, error)
	// Revocations searches a registry for the revocations of a producer's keys. With
	// the error of a search that did not finish, it returns those that it knows.
	// An answer may be up to five minutes old.
	// The authority is "" for a record that no registry has accepted.
	Revocations(ctx context.Context, authority, producer string) ([]*Revocation, error)
}

// ErrNoRegistry is what Registries.Revocations returns where it was given no
// authority and has no registry of its own to ask.
var ErrNoRegistry = errors.New("there is no registry to ask")

func (v *Verifier) resolver() did.Resolver {
	if v.Resolver == nil {
		return did.Documents(nil)
	}
	return v.Resolver
}

func (v *Verifier) now() time.Time {
	if v.Now == nil {
		return time.Now()
	}
	return v.Now()
}

func (v *Verifier) isFuture(t time.Time) bool { return t.Sub(v.now()) > maxClockSkew }

// checkDate is for a statement whose signature has been verified.
func (v *Verifier) checkDate(code Code, subject string, t time.Time) error {
	if !v.isFuture(t) {
		return nil
	}
	return &Error{Code: code, Message: fmt.Sprintf("%s is dated %v in the future", subject, t.Sub(v.now()).Round(time.Second)), Cause: ErrClock}
}

// Verify runs every stage on a document that the caller holds. Where it has a
// ctx_id, its registry is asked whether it still stands.
func (v *Verifier) Verify(ctx context.Context, held *Unverified) *Report {
	return v.verify(ctx, held, fetch{})
}

// VerifyServed runs every stage on what a registry has just served for an id.
func (v *Verifier) VerifyServed(ctx context.Context, served *Unverified, id ID) *Report {
	return v.verify(ctx, served, fetch{authority: id.Authority(), id: id})
}

// VerifyVersion is VerifyServed for one of the versions that were served for a lineage.
func (v *Verifier) VerifyVersion(ctx context.Context, served *Unverified, authority string, lineage LineageID) *Report {
	return v.verify(ctx, served, fetch{authority: authority, lineage: lineage})
}

// VerifyHead is VerifyServed for what was served as a lineage's current version.
func (v *Verifier) VerifyHead(ctx context.Context, served *Unverified, authority string, lineage LineageID) *Report {
	return v.verify(ctx, served, fetch{authority: authority, lineage: lineage, isHead: true})
}

// A fetch is what a registry was asked for. Its answer must be that. The zero
// value stands for a document that the caller held.
type fetch struct {
	authority string
	id        ID        // or, for a lineage, ""
	lineage   LineageID // or, for a record, ""
	isHead    bool
}

// ErrOtherRecord marks an answer that may be valid, but is not the one asked for.
var ErrOtherRecord = errors.New("another record than the one asked for")

func (f fetch) check(served *Unverified) error {
	switch {
	case !served.envelope.Exists():
		return Errorf(SchemaViolation, "the registry's answer is not an envelope")
	case served.ID().Authority() != f.authority, f.id != "" && served.ID() != f.id, f.lineage != "" && served.Lineage() != f.lineage:
		return &Error{Code: SchemaViolation, Message: "the registry's answer", Cause: ErrOtherRecord}
	}
	return nil
}

// Authenticate runs only the stages that say who made a record and when: schema,
// content hash, signature, and the receipt if the document has one. It does not
// say whether the record still stands, though its Status has what the document admits.
func (v *Verifier) Authenticate(ctx context.Context, document *Unverified) *Report {
	run := v.start(document)
	if run.checkContent(nil) && run.checkSignature(ctx) && run.receiptJSON.Exists() {
		run.reportReceipt()
	}
	return run.Report
}

func (v *Verifier) verify(ctx context.Context, document *Unverified, asked fetch) *Report {
	run := v.start(document)
	run.asked, run.offline = asked, v.Registries == nil
	var wrongAnswer error
	if asked != (fetch{}) {
		run.served, wrongAnswer = document, asked.check(document)
	}
	if !run.checkContent(wrongAnswer) {
		if errors.Is(wrongAnswer, ErrOtherRecord) && run.receiptJSON.Exists() {
			run.Add(StageReceipt, Errorf(InvalidReceipt, "the receipt does not vouch for the record asked for"), "")
		}
		return run.Report
	}
	run.askRegistry(ctx)
	if !run.checkSignature(ctx) {
		// A retired key may have been retired because it was stolen.
		if errors.Is(run.Check(StageSignature).Err, errRetiredKey) {
			run.checkRevocation(run.findRevocations(ctx))
		}
		return run.Report
	}
	run.reportReceipt()
	run.checkLog(ctx)
	run.checkHead(ctx)
	searchErr := run.findRevocations(ctx)
	run.checkStatus(ctx)
	run.checkRevocation(searchErr)
	run.checkWorkload(ctx)
	return run.Report
}
