package acdp

import (
	"errors"
	"fmt"
	"time"
)

// ErrUndated marks a record whose signer has not said when it was made.
var ErrUndated = errors.New("it has no signed date: its signer must give it a data_period, as kedge publish --dated does")

// Age returns the time since the start of the record's data period. Unlike CreatedAt
// that is signed, so a fresh copy of old content is as old as the content.
func (r *Record) Age() (time.Duration, error) {
	now, start := time.Now, r.DataPeriod().Start
	if r.now != nil {
		now = r.now
	}
	switch age := now().Sub(start); {
	case !r.body.Get("data_period").Exists():
		return 0, WithOutcome(Failed, ErrUndated)
	case r.receipt != nil && start.Sub(r.receipt.CreatedAt()) > maxClockSkew:
		return 0, WithOutcome(Failed, fmt.Errorf("it is dated %s, which is after it was published", FormatTime(start)))
	case age < -maxClockSkew:
		return 0, fmt.Errorf("it is dated %s, which is in the future: %w", FormatTime(start), ErrClock)
	default:
		return max(age, 0), nil
	}
}
