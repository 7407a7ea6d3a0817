package acdp

import "time"

// Status is what has become of a record. Later versions of ACDP may add values,
// which count as Active.
type Status string

// The statuses, each of which hides those above it.
const (
	Active     Status = "active"
	Expired    Status = "expired"
	Superseded Status = "superseded"
	Retracted  Status = "retracted"
)

// IsWithdrawn reports whether somebody took the record back: it is retracted or
// superseded. An expiry is nobody's act.
func (s Status) IsWithdrawn() bool { return s == Retracted || s == Superseded }

// A Lifecycle is the facts that a record's status follows from.
type Lifecycle struct {
	Retracted, Superseded bool
	// Expires is apart from ExpiresAt, since a record may name the zero time.
	Expires   bool
	ExpiresAt time.Time
}

// Apply replays one event. A kind that this version does not know changes nothing.
func (l *Lifecycle) Apply(event EventType) {
	if event.ChangesStatus() {
		l.Retracted = event == Retraction
	}
}

// ChangesStatus reports whether t is a kind that this version knows.
func (t EventType) ChangesStatus() bool { return t == Retraction || t == Republication }

// Status returns the status at a time (RFC-ACDP-0013 §7).
func (l Lifecycle) Status(now time.Time) Status {
	switch {
	case l.Retracted:
		return Retracted
	case l.Superseded:
		return Superseded
	case l.Expires && now.After(l.ExpiresAt):
		return Expired
	}
	return Active
}

// accept adds what a status says. It never takes a withdrawal back.
func (l *Lifecycle) accept(status Status) {
	l.Retracted = l.Retracted || status == Retracted
	l.Superseded = l.Superseded || status == Superseded
}
