package trust

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/anchor"
	"github.com/kedge-acdp/kedge/canon"
)

// An Origin is what an impact starts from: one of ID, Artifact and KeyFingerprint.
type Origin struct {
	// ID stands for a record and all its copies.
	ID acdp.ID
	// Artifact stands for the records that anchor it.
	Artifact anchor.Digest
	// KeyFingerprint stands for the records that a key signed, retracted or republished.
	// No registry lists those, so all records are read, or else all those of Signers.
	KeyFingerprint string
	Signers        []string
}

// Validate reports why an origin names nothing, or more than one thing.
func (o Origin) Validate() error {
	given := slices.DeleteFunc([]string{string(o.ID), o.Artifact.Hash, o.KeyFingerprint}, func(text string) bool { return text == "" })
	switch {
	case len(given) != 1:
		return errors.New("an impact starts from one record, one artifact or one key")
	case o.KeyFingerprint != "" && !acdp.IsHash(o.KeyFingerprint):
		return errors.New("a key's fingerprint is sha256: and 64 lower-case hex digits")
	case o.KeyFingerprint == "" && len(o.Signers) > 0:
		return errors.New("signers narrow only the search for a key's records")
	case o.ID != "":
		_, err := acdp.ParseID(string(o.ID))
		return err
	}
	return nil
}

// start finds the origin's own records.
func (w *impactWalk) start(ctx context.Context, origin Origin) {
	switch {
	case origin.ID != "":
		w.startAtRecord(ctx, origin.ID)
	case origin.KeyFingerprint != "":
		w.startAtKey(ctx, origin.KeyFingerprint, sortedSet(origin.Signers))
	default:
		w.startAtArtifact(ctx, origin.Artifact)
	}
}

// startAtRecord is the only place that looks for copies. A copy of any other record of
// the walk has the same anchors, signature and sources, so the same search finds it.
func (w *impactWalk) startAtRecord(ctx context.Context, id acdp.ID) {
	listed := w.prefetchOne(ctx, Listed(id))
	listed.Document, listed.Err = w.envelope(ctx, listed)
	report := w.VerifyListed(ctx, listed)
	if !w.add(Dependent{Result: Result{id, report}}) {
		return
	}
	if listed.Err != nil || listed.Document.ID() != id || !listed.Document.IsIntact() {
		w.note(fmt.Errorf("the copies of %s cannot be looked for without its content: %w", id, report.Err()))
		return
	}
	w.admit(ctx, w.listings(ctx, copiesOf(listed.Document.Body(), All)), func(_ context.Context, served *acdp.Unverified) (acdp.ID, bool) {
		return "", served.ContentHash() == listed.Document.ContentHash()
	})
}

func (w *impactWalk) startAtArtifact(ctx context.Context, artifact anchor.Digest) {
	var queries []Query
	for _, hash := range artifact.Hashes() {
		queries = append(queries, Query{AnchorScheme: artifact.Scheme, AnchorHash: hash, WithDocuments: true})
	}
	w.admit(ctx, w.listings(ctx, queries...), func(_ context.Context, served *acdp.Unverified) (acdp.ID, bool) {
		return "", anchored(served.Body(), artifact) == anchor.Match
	})
}

func (w *impactWalk) startAtKey(ctx context.Context, fingerprint string, signers []string) {
	if len(signers) == 0 {
		signers = []string{""}
	}
	var queries []Query
	for _, signer := range signers {
		queries = append(queries, Query{Signer: signer, WithDocuments: true})
	}
	w.admit(ctx, w.listings(ctx, queries...), func(ctx context.Context, served *acdp.Unverified) (acdp.ID, bool) {
		return "", w.hasSigned(ctx, fingerprint, served)
	})
}

// hasSigned takes a receipt's word, since a stolen key may be gone from its DID document.
func (w *impactWalk) hasSigned(ctx context.Context, fingerprint string, served *acdp.Unverified) bool {
	envelope, _ := canon.Parse(served.JSON()) // it is canonical
	stated := envelope.Get("registry_receipt").Get("key_fingerprint").Text()
	if hasEvents := envelope.Get("registry_state").Get("lifecycle_events").Len() > 0; stated == fingerprint || stated != "" && !hasEvents {
		return stated == fingerprint
	}
	report := w.verifier().Verify(ctx, served)
	record := report.Authentic()
	if doubt := doubtIn(report.Err()); doubt != nil {
		w.note(fmt.Errorf("the keys behind %s could not be told: %w", served.ID(), doubt))
	}
	return record != nil && (record.Key().Key.Fingerprint() == fingerprint ||
		slices.ContainsFunc(record.Events(), func(event acdp.Event) bool { return event.Fingerprint == fingerprint }))
}
