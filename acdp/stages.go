package acdp

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/protocol"
)

// A verification is one run of the stages over one document. This file has the
// stages that say whether it is authentic and on record, and stages_status.go has those
// that say whether it still stands.
type verification struct {
	*Verifier
	*Report
	document *Unverified
	asked    fetch

	// What the registry says now. Both stay nil offline, for a record that is not
	// published, and after registryErr.
	served       *Unverified
	capabilities *Capabilities
	registryErr  error

	offline     bool
	receiptJSON canon.Value
	receiptErr  error

	// Of the key that made the signature, and the receipt if it verified.
	fingerprint string
	receipt     *Receipt
}

func (v *Verifier) start(document *Unverified) *verification {
	return &verification{Verifier: v, Report: &Report{checks: make([]Check, 0, 8)}, document: document, receiptJSON: document.receipt()}
}

func (v *verification) checkContent(wrongAnswer error) bool {
	if !v.Add(StageSchema, cmp.Or(v.document.checkShape(), wrongAnswer), "") {
		return false
	}
	err := v.document.checkContentHash()
	if err == nil {
		err = v.document.checkEmbedded()
	} else {
		err = v.document.explainMismatch()
	}
	return v.Add(StageContentHash, err, v.document.ContentHash())
}

// askRegistry learns what the record's registry promises, and what it serves
// under the record's ctx_id.
func (v *verification) askRegistry(ctx context.Context) {
	if v.offline || !v.document.isPublished() {
		return
	}
	id := v.document.ID()
	if v.capabilities, v.registryErr = v.Registries.Capabilities(ctx, id.Authority()); v.registryErr != nil || v.served != nil {
		return
	}
	served, err := v.Registries.Envelope(ctx, id)
	if err == nil {
		err = cmp.Or(served.checkShape(), fetch{authority: id.Authority(), id: id}.check(served), checkUnchanged(v.document, served))
	}
	if v.registryErr = err; err != nil {
		return
	}
	v.served = served
	if !v.receiptJSON.Exists() {
		v.receiptJSON = served.receipt()
	}
}

// checkUnchanged holds a registry to what it served before.
func checkUnchanged(held, served *Unverified) error {
	for _, name := range protocol.ReceiptBindings {
		if held.text(name) != served.text(name) {
			return Errorf(SchemaViolation, "the registry has a record with another %s under this ctx_id", name)
		}
	}
	now := elementsOf(served.state().Get("lifecycle_events"))
	for i, event := range held.state().Get("lifecycle_events").Elements() {
		if i >= len(now) || !bytes.Equal(event.Raw(), now[i].Raw()) {
			return Errorf(SchemaViolation, "the registry no longer serves event %d of this record", i)
		}
	}
	return nil
}

var errRetiredKey = Errorf(KeyNotAuthorized, "the signing key is retired, and no receipt shows that it signed in its time")

// checkSignature also verifies the receipt, which a retired key needs
// (RFC-ACDP-0010 §10).
func (v *verification) checkSignature(ctx context.Context) bool {
	body := v.document.fields
	if body.isKeyless() {
		return v.checkKeylessSignature(ctx)
	}
	signature := body.body.Get("signature")
	key, err := v.verifySignature(ctx, signature, body.Agent(), body.ContentHash(), anyKey)
	if err != nil {
		return v.Add(StageSignature, err, "")
	}
	v.fingerprint = key.Key.Fingerprint()
	if v.receiptJSON.Exists() {
		v.receipt, v.receiptErr = v.verifyReceipt(ctx, v.receiptJSON, body, v.fingerprint)
	}
	detail := string(key.Key.Algorithm())
	if !maySign(key, v.receipt) {
		// The key may have been current again since its document was cached.
		if key, err = v.verifySignature(ctx, signature, body.Agent(), body.ContentHash(), currentKey); err != nil {
			v.Add(StageSignature, v.explainRetired(err), "")
			v.reportReceipt()
			return false
		}
	}
	if !key.Current {
		detail += ", historical: the key is retired, and the receipt shows that it signed in its time"
	}
	v.accept(key)
	return v.Add(StageSignature, nil, detail)
}

// accept takes the document as authentic.
func (v *verification) accept(key did.Method) {
	source := cmp.Or(v.served, v.document)
	v.record = &Record{
		fields: v.document.fields, key: key, envelope: source.envelope, receipt: v.receipt,
		stated: source.Status(), now: v.Now,
	}
}

// explainRetired leaves a retired key undecided where its receipt is out of reach.
func (v *verification) explainRetired(err error) error {
	if CodeOf(err) != KeyNotAuthorized {
		return err
	}
	if cause := cmp.Or(v.receiptErr, v.registryErr); OutcomeOf(cause) == Undecided {
		return fmt.Errorf("the signing key is retired, and its receipt cannot be checked: %w", cause)
	}
	return errRetiredKey
}

var errNoReceipt = Errorf(InvalidReceipt, "the registry advertises receipts, and served none")

func (v *verification) reportReceipt() {
	switch {
	case v.receiptErr != nil:
		v.addUnlessWaived(StageReceipt, v.receiptErr, "")
	case v.receiptJSON.Exists():
		receipt := v.receipt
		detail := "accepted by " + receipt.Registry() + " at " + receipt.json.Get("created_at").Text()
		if !receipt.key.Current {
			detail += ", historical: signed with a key that the registry has retired"
		}
		v.Add(StageReceipt, nil, detail)
	default:
		v.reportAbsent(StageReceipt, ProfileReceipts, errNoReceipt)
	}
	// The lineage_id of a first version follows from its ctx_id. That of a later one does not.
	if v.receipt == nil && v.document.Version() > 1 && v.document.isPublished() {
		v.checks[len(v.checks)-1].Detail += "; the lineage_id is unbound: only the registry's word"
	}
}

// reportAbsent reports a stage that has no evidence. That is a failure only where
// the registry advertises the profile.
func (v *verification) reportAbsent(stage Stage, profile string, failure error) {
	switch {
	case !v.document.isPublished():
		v.Skip(stage, "not published")
	case v.offline:
		v.Skip(stage, "offline")
	case v.registryErr != nil:
		v.Add(stage, v.registryErr, "")
	case v.capabilities.Has(profile):
		v.Add(stage, failure, "")
	default:
		v.Skip(stage, "the registry does not offer it")
	}
}

// addUnlessWaived is Add, but offline the registry's key is among the things that
// only a registry can tell.
func (v *verification) addUnlessWaived(stage Stage, err error, detail string) {
	if v.isWaived(err) {
		v.Skip(stage, "offline: the registry's key is not at hand")
		return
	}
	v.Add(stage, err, detail)
}

func (v *verification) isWaived(err error) bool {
	return v.offline && CodeOf(err) == KeyResolutionUnreachable
}

// checkLog verifies the proof that the document holds, if any, and online one that
// the registry stands by now.
func (v *verification) checkLog(ctx context.Context) {
	proof := v.document.envelope.Get("log_inclusion")
	ask := v.served != nil && v.capabilities.Has(ProfileLog) && (v.served != v.document || !proof.Exists())
	switch {
	case !proof.Exists() && !ask:
		v.reportAbsent(StageLog, ProfileLog, nil)
		return
	case v.receipt == nil:
		v.Skip(StageLog, "cannot_verify without a verified receipt")
		return
	}
	var inclusion *Inclusion
	var err error
	if proof.Exists() {
		inclusion, err = v.verifyInclusion(ctx, proof, v.receipt)
	}
	if err == nil && ask {
		inclusion, err = v.fetchInclusion(ctx, inclusion)
	}
	if err != nil {
		v.addUnlessWaived(StageLog, err, "")
		return
	}
	v.record.inclusion = inclusion
	v.Add(StageLog, nil, fmt.Sprintf("leaf %d of %d in %s", inclusion.Index(), inclusion.checkpoint.Size(), inclusion.checkpoint.LogID()))
}

// fetchInclusion takes the proof that the registry serves now, which must agree with an earlier one.
func (v *verification) fetchInclusion(ctx context.Context, earlier *Inclusion) (*Inclusion, error) {
	var err error
	text := v.served.envelope.Get("log_inclusion").Raw()
	if text == nil {
		text, err = v.Registries.InclusionProof(ctx, v.record)
	}
	if code := CodeOf(err); code == NotFound || code == NotImplemented {
		return nil, Errorf(InvalidLogProof, "the registry advertises a log, and has no proof for this record")
	}
	if err != nil {
		return nil, err
	}
	proof, err := parse(text)
	if err != nil {
		return nil, recode(InvalidLogProof, "the inclusion proof", err)
	}
	inclusion, err := v.verifyInclusion(ctx, proof, v.receipt)
	if err == nil && earlier != nil && earlier.checkpoint.LogID() == inclusion.checkpoint.LogID() && earlier.Index() != inclusion.Index() {
		return nil, Errorf(InvalidLogProof, "the record has moved from leaf %d of the log to leaf %d", earlier.Index(), inclusion.Index())
	}
	return inclusion, err
}

func (v *verification) checkHead(ctx context.Context) {
	source := cmp.Or(v.served, v.document)
	receipt := source.envelope.Get("lineage_head_receipt")
	if !receipt.Exists() {
		if v.asked.isHead {
			v.reportAbsent(StageHead, ProfileHeadReceipts, Errorf(InvalidReceipt, "the registry advertises head receipts, and served none"))
		}
		return
	}
	asOf, err := v.verifyHeadReceipt(ctx, receipt, source, v.asked.isHead)
	if age := v.now().Sub(asOf); err == nil && v.served != nil && age > maxHeadAge {
		err = fmt.Errorf("the head receipt is genuine but %v old, so the lineage may have moved on; or else %w", age.Round(time.Second), ErrClock)
	}
	v.addUnlessWaived(StageHead, err, "as of "+FormatTime(asOf))
}
