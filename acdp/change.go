package acdp

import (
	"bytes"

	"github.com/kedge-acdp/kedge/canon"
)

// ChangeVersion names the format of a feed's entries (RFC-ACDP-0018 §4).
const ChangeVersion = "acdp-change/1"

// A ChangeKind is what an entry of a registry's feed of changes is about.
type ChangeKind string

// The kinds.
const (
	LifecycleChange  ChangeKind = "lifecycle" // a retraction or a republication
	SupersededChange ChangeKind = "superseded"
	RevocationChange ChangeKind = "key_revocation"
)

// A Change is an entry of a feed. It is only a claim until package trust has verified it.
type Change struct{ json canon.Value }

// ParseChange reads one entry. What is wrong with it is left to its Check.
func ParseChange(text []byte) *Change {
	entry, _ := parse(text)
	return &Change{entry}
}

// Seq returns the entry's number. Numbers rise, may have gaps, and may be used again
// after a cursor has expired.
func (c *Change) Seq() int64 { return intOf(c.json.Get("seq")) }

// Kind returns what the entry is about.
func (c *Change) Kind() ChangeKind { return ChangeKind(c.json.Get("kind").Text()) }

// ID returns the record that has the event, that was superseded, or that is the revocation.
func (c *Change) ID() ID { return ID(c.json.Get("ctx_id").Text()) }

// Lineage returns that record's lineage.
func (c *Change) Lineage() LineageID { return LineageID(c.json.Get("lineage_id").Text()) }

// Agent returns that record's producer, or the producer whose key is revoked.
func (c *Change) Agent() string { return c.json.Get("agent_id").Text() }

// SupersededBy returns the next version, for a SupersededChange.
func (c *Change) SupersededBy() ID { return ID(c.json.Get("superseded_by").Text()) }

// EventID returns the event_id, for a LifecycleChange.
func (c *Change) EventID() string { return c.json.Get("event").Get("event_id").Text() }

// JSON returns the entry in canonical form.
func (c *Change) JSON() []byte { return bytes.Clone(c.json.Raw()) }

func changeShapeOf(evidence members) shape {
	evidence["change_version"], evidence["seq"], evidence["kind"] = oneOf(ChangeVersion), atLeast(0), anything
	evidence["ctx_id"], evidence["lineage_id"], evidence["agent_id"], evidence["recorded_at"] = idText, lineageText, didText, exactTimeText
	return closed(evidence)
}

var (
	changeKindText = oneOf(LifecycleChange, SupersededChange, RevocationChange)
	changeShapes   = map[ChangeKind]shape{
		LifecycleChange:  changeShapeOf(members{"event": eventShape, "event_receipt": eventReceiptShape}),
		SupersededChange: changeShapeOf(members{"superseded_by": idText, "registry_receipt": receiptShape}),
		RevocationChange: changeShapeOf(members{"registry_receipt": receiptShape}),
	}
)

// Check holds an entry from the feed of the registry at authority to its own evidence
// (RFC-ACDP-0018 §7). It checks no signature.
func (c *Change) Check(authority string) error {
	if err := open(members{"kind": changeKindText}).check(c.json); err != nil {
		return err
	}
	if err := changeShapes[c.Kind()].check(c.json); err != nil {
		return err
	}
	receipt, timeName := c.json.Get("registry_receipt"), "created_at"
	if c.Kind() == LifecycleChange {
		receipt, timeName = c.json.Get("event_receipt"), "accepted_at"
	}
	var problem string
	switch event := c.json.Get("event"); {
	case c.json.Get("recorded_at").Text() != receipt.Get(timeName).Text():
		problem = "has another time than its receipt"
	case ID(receipt.Get("ctx_id").Text()) != c.EvidenceID(), event.Exists() && ID(event.Get("ctx_id").Text()) != c.ID():
		problem = "has evidence for another record"
	case c.SupersededBy() == c.ID():
		problem = "has a record supersede itself"
	case c.Kind() == SupersededChange && LineageID(receipt.Get("lineage_id").Text()) != c.Lineage():
		problem = "has a receipt of another lineage"
	case c.ID().Authority() != authority || c.EvidenceID().Authority() != authority:
		problem = "is about a record of another registry"
	default:
		return nil
	}
	return Errorf(SchemaViolation, "the entry %s", problem)
}

// EvidenceID returns the record that must be fetched to verify the entry.
func (c *Change) EvidenceID() ID {
	if c.Kind() == SupersededChange {
		return c.SupersededBy()
	}
	return c.ID()
}

// CheckServed holds an entry to the record that its registry serves for EvidenceID: the
// evidence in both must be the same. Whether that verifies is in the record's Report.
func (c *Change) CheckServed(record *Record) error {
	same := func(name string, served canon.Value) bool { return bytes.Equal(c.json.Get(name).Raw(), served.Raw()) }
	isSame := same("registry_receipt", record.envelope.Get("registry_receipt"))
	if c.Kind() == LifecycleChange {
		state, i := record.envelope.Get("registry_state"), int(intOf(c.json.Get("event_receipt").Get("index")))
		isSame = same("event", state.Get("lifecycle_events").Index(i)) && same("event_receipt", state.Get("event_receipts").Index(i))
	}
	switch {
	case !isSame:
		return Errorf(SchemaViolation, "the entry's evidence is not what the registry serves with the record")
	case record.Lineage() != c.Lineage():
		return Errorf(SchemaViolation, "the entry names another lineage than the record's")
	case c.Kind() == SupersededChange && record.Supersedes() != c.ID():
		return Errorf(SchemaViolation, "the entry's next version does not supersede the record")
	case c.Agent() != record.ChangeAgent(c.Kind()):
		return Errorf(SchemaViolation, "the entry names another producer than the record")
	}
	return nil
}

// ChangeAgent returns the agent_id of a feed's entry that has this record as its evidence.
func (f fields) ChangeAgent(kind ChangeKind) string {
	if controller := f.Metadata().Get("revoked_key_controller"); kind == RevocationChange && controller.Exists() {
		return controller.Text()
	}
	return f.Agent()
}

// A ChangePage is one page of a feed. It may be short, even empty, and not be the last.
type ChangePage struct {
	Changes []*Change
	// Next is the cursor after this page. There always is one, to wait for more at.
	Next    string
	HasMore bool
}

// changePageShape leaves each entry to its own verdict.
var changePageShape = closed(members{"changes": list(anything, 0, unbounded), "next_cursor": text(1, 2048), "has_more": boolean})

// ParseChanges reads the answer to GET /changes.
func ParseChanges(text []byte) (*ChangePage, error) {
	answer, err := parseAs(changePageShape, text)
	if err != nil {
		return nil, recode(SchemaViolation, "the page of changes", err)
	}
	page := &ChangePage{Next: answer.Get("next_cursor").Text(), HasMore: answer.Get("has_more").Bool()}
	for _, entry := range answer.Get("changes").Elements() {
		page.Changes = append(page.Changes, &Change{entry})
	}
	return page, nil
}
