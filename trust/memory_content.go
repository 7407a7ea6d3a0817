package trust

import (
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
)

// A contentFact is a verified event or next version of one record. It is filed under
// the record's content, of which it holds nothing. Its form is stored on disk.
type contentFact struct {
	Record    acdp.ID `json:"ctx_id"`
	Successor acdp.ID `json:"superseded_by,omitempty"`

	EventID     string         `json:"event_id,omitempty"`
	Type        acdp.EventType `json:"event_type,omitempty"`
	Actor       string         `json:"actor,omitempty"`
	Fingerprint string         `json:"key_fingerprint,omitempty"`
	OccurredAt  time.Time      `json:"occurred_at,omitzero"`
	AcceptedAt  time.Time      `json:"accepted_at,omitzero"`
	// Follows is the event_id before this one.
	Follows string `json:"follows,omitempty"`
	// IsClaim marks a fact from Hearsay. It is never stored.
	IsClaim bool `json:"claim,omitempty"`
}

// maxEventLead is how far ahead an event may be dated and still be remembered. A
// thief could otherwise date a retraction so that nothing is ever later.
const maxEventLead = 24 * time.Hour

const contentPrefix = "content "

func contentSubject(record *acdp.Record) string { return contentPrefix + record.ContentHash() }

func (d *Decider) rememberFact(record *acdp.Record, fact contentFact) {
	fact.Record = record.ID()
	text, _ := json.Marshal(fact) // its times have been read from JSON
	d.memory.remember(contentSubject(record), text)
}

func (d *Decider) rememberSuccessor(record *acdp.Record, next acdp.ID) {
	d.rememberFact(record, contentFact{Successor: next})
}

func (d *Decider) rememberEvents(record *acdp.Record) {
	if record == nil {
		return
	}
	if attestation := record.KeyAttestation(); attestation != nil {
		d.rememberEvents(attestation.Record())
	}
	events := slices.DeleteFunc(record.Events(), func(event acdp.Event) bool { return !event.Type.ChangesStatus() })
	// Newest first, so that an interruption leaves no retraction without its undoing.
	for i, event := range slices.Backward(events) {
		if !event.Signed || event.OccurredAt.After(d.config.Now().Add(maxEventLead)) {
			continue
		}
		fact := contentFact{
			EventID: event.ID, Type: event.Type, Actor: event.Actor, Fingerprint: event.Fingerprint,
			OccurredAt: event.OccurredAt, AcceptedAt: event.AcceptedAt,
		}
		if i > 0 {
			fact.Follows = events[i-1].ID
		}
		d.rememberFact(record, fact)
	}
}

// CheckMemory withdraws a record whose content was seen withdrawn before, whatever
// its registry says now. Verify includes it. It makes no request.
func (d *Decider) CheckMemory(report *acdp.Report) {
	record := report.Authentic()
	if record == nil || record.Status() == acdp.Retracted {
		return
	}
	d.checkKeyMemory(report)
	facts, damage := d.recallContent(record)
	for _, fact := range facts {
		if fact.Type == acdp.Retraction && !isUndone(fact, facts, report) {
			report.Withdraw(StageMemory, acdp.Retracted, fmt.Sprintf("%s retracted this content as %s at %s, as was seen here before, and no later republication counts",
				fact.Actor, fact.Record, acdp.FormatTime(fact.OccurredAt)))
			return
		}
	}
	if i := slices.IndexFunc(facts, func(fact contentFact) bool { return fact.Successor != "" }); i >= 0 && record.Status() != acdp.Superseded {
		report.Withdraw(StageMemory, acdp.Superseded, fmt.Sprintf("%s replaced this content, as was seen here before", facts[i].Successor))
	}
	if damage != nil {
		report.Add(StageMemory, damage, "")
	}
}

// recallContent leaves out what another registry did to its own copy.
func (d *Decider) recallContent(record *acdp.Record) (facts []contentFact, damage error) {
	texts, damage := d.memory.recall(contentSubject(record))
	for _, text := range texts {
		var fact contentFact
		if err := json.Unmarshal(text, &fact); err != nil {
			damage = undecided("what is remembered of this content cannot be read: %w", err)
		} else if fact.Successor != "" || fact.Actor == record.Agent() || fact.Actor == acdp.RegistryDID(record.ID().Authority()) {
			facts = append(facts, fact)
		}
	}
	return facts, damage
}

// isUndone reports whether a republication counts that is later than a retraction: by
// its signed time, or, since clocks differ, by always having been seen next after it.
func isUndone(retraction contentFact, facts []contentFact, report *acdp.Report) bool {
	return slices.ContainsFunc(facts, func(later contentFact) bool {
		signing := acdp.Event{Actor: later.Actor, Fingerprint: later.Fingerprint, AcceptedAt: later.AcceptedAt}
		if later.Type != acdp.Republication || later.IsClaim && !retraction.IsClaim || report.RevocationOf(signing) != nil {
			return false
		}
		return later.OccurredAt.After(retraction.OccurredAt) ||
			!slices.ContainsFunc(facts, func(seen contentFact) bool {
				return seen.EventID == later.EventID && seen.Follows != retraction.EventID
			})
	})
}
