package acdp

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/protocol"
)

// findings are what hashes and signatures say of one entry of a bundle. They depend
// on a pass only through its snapshots, so two passes can often share them.
type findings struct {
	entry    canon.Value
	body     fields
	registry string // its DID

	misfiled, altered bool

	key          did.Method
	keyErr       error
	signatureErr error
	keylessFindings

	receipt    *Receipt
	receiptErr error

	inclusion     *Inclusion
	logKeyMissing bool

	events []eventFindings
}

type eventFindings struct {
	Event
	authorized      bool // signed, and not with a key that the producer has retired
	onRegistrysWord bool // the registry's own, and not signed
}

// authenticate finds who made an entry, and when.
func (p *chainPass) authenticate(ctx context.Context, id ID) *findings {
	entry := p.entries[id]
	body, receipt := bodyOf(entry), entry.Get("registry_receipt")
	f := &findings{entry: entry, body: body, registry: RegistryDID(body.text("origin_registry"))}
	hash := hashMembers(body.body, isProducerContent)
	f.altered = hash != body.ContentHash()
	f.misfiled = id != body.ID() || assignedFieldsAgree(body.body) != nil
	for _, name := range protocol.ReceiptBindings {
		if receipt.Exists() && name != "content_hash" && receipt.Get(name).Text() != body.text(name) {
			f.misfiled = true
		}
	}

	// Without a key, the receipt's word on it stands (RFC-ACDP-0017 §7.5).
	var fingerprint string
	signature := body.body.Get("signature")
	if f.key, f.keyErr = p.locateKey(ctx, f); f.keyErr == nil {
		f.signatureErr, fingerprint = checkSignatureValue(f.key.Key, signature, body.ContentHash()), f.key.Key.Fingerprint()
	}

	switch {
	case !receipt.Exists():
	case id != body.ID() || f.registry != RegistryDID(id.Authority()):
		f.receiptErr = Errorf(InvalidReceipt, "the receipt is for another record")
	default:
		if f.altered {
			// A receipt is for the content that is there, not for the hash that is claimed.
			body.body, _ = canon.From(canon.Extended{Base: body.body, With: object{"content_hash": hash}}) // of canonical values
		}
		f.receipt, f.receiptErr = p.verifier.verifyReceipt(ctx, receipt, body, fingerprint)
	}
	if f.attestation != nil {
		p.placeKey(f)
	}
	return f
}

// examine is authenticate, with the entry's place in the log and its events.
func (p *chainPass) examine(ctx context.Context, id ID) *findings {
	f := p.authenticate(ctx, id)
	if proof := f.entry.Get("log_inclusion"); proof.Exists() && f.receipt != nil {
		checkpoint := proof.Get("log_checkpoint")
		if _, err := p.snapshots.locate(ctx, checkpoint.Get("signature"), f.registry); errors.Is(err, errKeyNotInEvidence) {
			f.logKeyMissing = strings.HasPrefix(checkpoint.Get("log_id").Text(), f.registry+protocol.LogIDSeparator)
		}
		if f.receipt.json.Get("content_hash").Text() == f.body.ContentHash() {
			f.inclusion, _ = p.verifier.verifyInclusion(ctx, proof, f.receipt) // its absence is the verdict
		}
	}

	receipts := elementsOf(f.entry.Get("event_receipts"))
	for i, event := range f.entry.Get("lifecycle_events").Elements() {
		actor := event.Get("actor").Text()
		key, err := p.verifier.verifyEvent(ctx, event, f.body)
		found := eventFindings{
			Event:           newEvent(event, time.Time{}, key, err == nil),
			authorized:      err == nil && (key.Current || actor != f.body.Agent()),
			onRegistrysWord: actor == f.registry && !event.Get("signature").Exists() && ID(event.Get("ctx_id").Text()) == f.body.ID(),
		}
		if i < len(receipts) {
			found.AcceptedAt, _ = p.verifier.verifyEventReceipt(ctx, receipts[i], event, i, f.body) // one that fails is absent
		}
		f.events = append(f.events, found)
	}
	return f
}

// isIntact reports whether an entry is the content that its name and hash promise.
func (f *findings) isIntact() bool { return !f.altered && !f.misfiled }

// record returns the entry as a Record if its producer signed it, and otherwise nil.
func (f *findings) record() *Record {
	if !f.isIntact() || f.keyErr != nil || f.signatureErr != nil || !maySign(f.key, f.receipt) {
		return nil
	}
	return &Record{fields: f.body, key: f.key, receipt: f.receipt, inclusion: f.inclusion, keyAttestation: f.attestation}
}

// fingerprint names the signing key, or is "" if nothing does.
func (f *findings) fingerprint() string {
	switch {
	case f.keyErr == nil || f.attestation != nil:
		return f.key.Key.Fingerprint()
	case f.receipt != nil:
		return f.receipt.json.Get("key_fingerprint").Text()
	}
	return ""
}

// horizon returns the latest time that any evidence provably has (RFC-ACDP-0017
// §5.4), or zero. It verifies only what claims to be later than all so far.
func (p *chainPass) horizon(ctx context.Context) (latest time.Time) {
	consider := func(claim canon.Value, holds func() bool) {
		if at := timeOf(claim.Text()); at.After(latest) && (holds == nil || holds()) {
			latest = at
		}
	}
	considerCheckpoint := func(checkpoint canon.Value) {
		consider(checkpoint.Get("timestamp"), func() bool {
			registry, _, _ := strings.Cut(checkpoint.Get("log_id").Text(), protocol.LogIDSeparator)
			_, err := p.verifier.verifyStatement(ctx, checkpoint, registry)
			return err == nil
		})
	}
	for list, member := range map[string]string{"did_documents": "observed_at", "revocation_discovery": "completed_at"} {
		for _, history := range p.evidence.Get(list).Members() {
			for _, observation := range history.Elements() {
				consider(observation.Get(member), nil)
			}
		}
	}
	for _, carried := range p.evidence.Get("checkpoints").Elements() {
		considerCheckpoint(carried.Get("checkpoint"))
	}
	for id, entry := range p.entries {
		considerCheckpoint(entry.Get("log_inclusion").Get("log_checkpoint"))
		consider(entry.Get("registry_receipt").Get("created_at"), func() bool { return p.authenticate(ctx, id).receipt != nil })
		events := elementsOf(entry.Get("lifecycle_events"))
		for i, receipt := range entry.Get("event_receipts").Elements() {
			if i == len(events) {
				break
			}
			consider(receipt.Get("accepted_at"), func() bool {
				_, err := p.verifier.verifyEventReceipt(ctx, receipt, events[i], i, bodyOf(entry))
				return err == nil
			})
		}
	}
	return latest
}
