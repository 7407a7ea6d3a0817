package explorer

import (
	"slices"
	"strings"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
)

// eventsOf returns a record's events, oldest first. Those of a record that could not be
// authenticated are its registry's word, and none of them counts as signed.
func eventsOf(served entry, report *acdp.Report) (events []acdp.Event) {
	if record := report.Authentic(); record != nil {
		return record.Events()
	}
	envelope, _ := canon.Parse(served.JSON()) // it has been parsed before
	for _, event := range envelope.Get("registry_state").Get("lifecycle_events").Elements() {
		events = append(events, acdp.Event{
			Type: acdp.EventType(event.Get("event_type").Text()), Actor: event.Get("actor").Text(),
			Reason: event.Get("reason").Text(), OccurredAt: timeIn(event, "occurred_at"),
		})
	}
	return events
}

// lastRetraction returns nil if there is none.
func lastRetraction(events []acdp.Event) *acdp.Event {
	for _, event := range slices.Backward(events) {
		if event.Type == acdp.Retraction {
			return &event
		}
	}
	return nil
}

// A revocationView is what a record of a key's revocation says.
type revocationView struct {
	Controller, Fingerprint, Reason string
	Since                           time.Time
}

// revocationOf returns nil for any other record.
func revocationOf(record summarized) *revocationView {
	if !record.IsRevocation() {
		return nil
	}
	metadata := record.Metadata()
	view := &revocationView{
		Controller: metadata.Get("revoked_key_controller").Text(), Fingerprint: metadata.Get("revoked_key_fingerprint").Text(),
		Reason: metadata.Get("reason").Text(), Since: timeIn(metadata, "compromised_since"),
	}
	if view.Controller == "" {
		view.Controller = record.Agent()
	}
	return view
}

// titleOf names a revocation by whose key it is, where its own title has only the key's hash.
func titleOf(record summarized) string {
	if r := revocationOf(record); r != nil && r.Fingerprint != "" && strings.Contains(record.Title(), r.Fingerprint) {
		return "Revocation of a key of " + brief(r.Controller)
	}
	return strings.Clone(record.Title())
}

// timeIn returns the zero time for a member that is none.
func timeIn(object canon.Value, member string) time.Time {
	t, _ := time.Parse(time.RFC3339, object.Get(member).Text())
	return t
}
