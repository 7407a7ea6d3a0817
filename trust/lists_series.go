package trust

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
)

// A listSeries is what is known of one pin's lists. Only the highest serial can be
// selected (RFC-ACDP-0020 §5.4), so it keeps no other.
type listSeries struct {
	pin  ListPin
	asOf time.Time // zero for the latest pass

	top         *acdp.Record
	hashes      []string  // of each list with top's serial
	copies      []acdp.ID // and their records
	isRetracted bool
	// isSure is false where only a bundle vouches for the key that signed top.
	isSure bool
	floor  int64

	// doubt is why a version with a serial of up to doubted may be missing.
	doubt   error
	doubted int64
}

func serialOf(list canon.Value) int64 {
	serial, _ := list.Get("serial").Int()
	return serial
}

func (s *listSeries) serial() int64 {
	if s.top == nil {
		return 0
	}
	return serialOf(s.top.Metadata())
}

func (s *listSeries) isClaimedBy(body canon.Value) bool {
	list := body.Get("metadata")
	return body.Get("agent_id").Text() == s.pin.Issuer && body.Get("type").Text() == acdp.TypeTrustList && list.Get("list_id").Text() == s.pin.ListID &&
		(s.asOf.IsZero() || list.Get("issued_at").Text() <= acdp.FormatTime(s.asOf))
}

// add takes an authentic record whose key is not revoked, and ignores one that is not a
// valid version.
func (s *listSeries) add(record *acdp.Record, isRetracted, isSure bool) {
	isKeyPinned := len(s.pin.Fingerprints) == 0 || slices.Contains(s.pin.Fingerprints, record.Key().Key.Fingerprint())
	serial := serialOf(record.Metadata())
	if serial < s.serial() || !isKeyPinned || !s.isClaimedBy(record.Body()) || acdp.CheckTrustList(record.Metadata()) != nil {
		return
	}
	if serial > s.serial() {
		s.top, s.hashes, s.copies, s.isRetracted, s.isSure = record, nil, nil, false, true
	}
	if id := record.ID(); id != "" {
		if s.copies = append(s.copies, id); s.top.ID() == "" || id < s.top.ID() {
			s.top = record
		}
	}
	s.hashes, s.isRetracted, s.isSure = sortedSet(append(s.hashes, record.ContentHash())), s.isRetracted || isRetracted, s.isSure && isSure
}

func (s *listSeries) doubtAny(cause error) { s.doubtFrom(math.MaxInt64, cause) }

func (s *listSeries) doubtFrom(serial int64, cause error) {
	if cause != nil && serial > s.doubted {
		s.doubt, s.doubted = cause, serial
	}
}

// A listFact is a valid version that was once the newest. Its form is stored on disk.
type listFact struct {
	Serial      int64  `json:"serial"`
	ContentHash string `json:"content_hash"`
}

// settleWithMemory saves the highest serial, and holds the series to the highest so far.
// The as-of pass does neither (RFC-ACDP-0020 §5.4).
func (d *Decider) settleWithMemory(s *listSeries) {
	if !s.asOf.IsZero() {
		return
	}
	subject := "trust list " + s.pin.Issuer + " " + s.pin.ListID
	texts, damage := d.memory.recall(subject)
	s.doubtAny(damage)
	s.floor = s.pin.MinSerial
	found := s.hashes
	for _, text := range texts {
		var fact listFact
		if err := json.Unmarshal(text, &fact); err != nil {
			s.doubtAny(fmt.Errorf("a remembered serial cannot be read: %w", err))
		} else if s.floor = max(s.floor, fact.Serial); fact.Serial == s.serial() {
			s.hashes = sortedSet(slices.Concat(s.hashes, []string{fact.ContentHash}))
		}
	}
	for _, hash := range found {
		if s.isSure && s.serial() >= s.floor {
			text, _ := json.Marshal(listFact{s.serial(), hash}) // of plain values
			d.memory.remember(subject, text)
		}
	}
}

// A listSelection is a pin's state at one time.
type listSelection struct {
	*listSeries
	// unusable is the outcome of every record, where the list cannot be used.
	unusable listOutcome
}

func selectAll(all []*listSeries, at time.Time) (selections []listSelection) {
	for _, series := range all {
		selections = append(selections, listSelection{series, series.flawAt(at)})
	}
	return selections
}

func (s *listSeries) flawAt(at time.Time) listOutcome {
	switch {
	case s.top == nil:
		return listOutcome{listInvalid, "no_valid_version"}
	case s.serial() < s.floor:
		return listOutcome{listInvalid, "rollback"}
	case len(s.hashes) > 1:
		return listOutcome{listInvalid, "equivocation"}
	case s.isRetracted:
		return listOutcome{listInvalid, "retracted"}
	case !isInWindow(s.top.Metadata(), at):
		return listOutcome{expired, "list_window"}
	}
	return listOutcome{}
}

// isInWindow compares times as text, which their one fixed form allows.
func isInWindow(holder canon.Value, at time.Time) bool {
	now, until := acdp.FormatTime(at), holder.Get("valid_until")
	return holder.Get("valid_from").Text() <= now && (!until.Exists() || now < until.Text())
}

// uncertainty returns why the pin's newest list may be one that was not read, or nil.
func (s listSelection) uncertainty() error {
	switch {
	case s.doubt != nil && s.doubted >= s.serial():
		return undecided("%v may have a version that could not be read: %w", s.pin, s.doubt)
	case s.top == nil:
		return undecided("%v has no valid version at your registries or in your files", s.pin)
	case s.serial() < s.floor:
		return undecided("%v is rolled back: the serial found is %d, and %d is known to exist", s.pin, s.serial(), s.floor)
	}
	return nil
}
