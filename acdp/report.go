package acdp

import (
	"errors"
	"fmt"
	"slices"
)

// A Stage is one question that verification asks.
type Stage string

// The stages, in order. Where one up to StageSignature does not pass, the record
// is not authentic, and later stages run only to say more about why.
const (
	StageSchema      Stage = "schema"
	StageContentHash Stage = "content_hash"
	StageSignature   Stage = "signature"
	StageReceipt     Stage = "receipt"
	StageLog         Stage = "log_inclusion"
	StageHead        Stage = "head_receipt"
	StageEvents      Stage = "events"
	StageStatus      Stage = "status"
	StageRevocation  Stage = "key_revocation"
)

// An Outcome is the answer at one stage.
type Outcome string

// The outcomes.
const (
	Passed    Outcome = "ok"
	Failed    Outcome = "failed"
	Undecided Outcome = "undecided" // something needed was out of reach
	Unchecked Outcome = "unchecked" // waived, or there is nothing to check
)

// ErrRetracted and ErrRevoked are why an authentic record no longer stands.
var (
	ErrRetracted = errors.New("retracted")
	ErrRevoked   = errors.New("the key is revoked")
)

// ErrClock marks a signed statement that is dated in the future. The clock that is
// wrong may be this machine's, so it accuses nobody.
var ErrClock = errors.New("check this machine's clock")

// WithOutcome returns err as one of which OutcomeOf says Failed or Undecided,
// whatever it wraps. It returns nil for nil.
func WithOutcome(outcome Outcome, err error) error {
	if err == nil {
		return nil
	}
	return &judgedError{err, outcome == Failed}
}

type judgedError struct {
	error
	failed bool
}

func (e *judgedError) Unwrap() error { return e.error }

// OutcomeOf tells a definite no, which is Failed, from an error that leaves the
// question open, which is Undecided. It returns Passed for nil.
func OutcomeOf(err error) Outcome {
	if err == nil {
		return Passed
	}
	if judged, ok := errors.AsType[*judgedError](err); ok && judged.failed {
		return Failed
	} else if ok || errors.Is(err, ErrClock) {
		return Undecided
	}
	if errors.Is(err, ErrRetracted) || errors.Is(err, ErrRevoked) || errors.Is(err, ErrWithheld) {
		return Failed
	}
	if coded, ok := errors.AsType[*Error](err); ok && !coded.Remote {
		switch coded.Code {
		case SchemaViolation, HashMismatch, DataRefHashMismatch, EmbeddedTooLarge, PayloadTooLarge,
			InvalidSignature, UnsupportedAlgorithm, KeyResolutionFailed, KeyNotAuthorized,
			InvalidReceipt, InvalidLogProof, InvalidWitnessCosignature:
			return Failed
		}
	}
	return Undecided
}

// A Check is the verdict of one stage.
type Check struct {
	Stage   Stage
	Outcome Outcome
	Detail  string // for people; it may quote the record
	Err     error  // set if Failed or Undecided
}

// A Report holds each verdict on one record. Its zero value is undecided.
type Report struct {
	checks   []Check
	record   *Record
	standing KeyStanding
	revoked  *Revocation
	// revocations are those that speak for the record's producer.
	revocations []*Revocation
}

var errNotVerified = errors.New("no record was verified")

// Checks returns the verdicts, in the order of their stages.
func (r *Report) Checks() []Check { return slices.Clone(r.checks) }

// Check returns the verdict of one stage, Unchecked if it did not run.
func (r *Report) Check(stage Stage) Check {
	if i := slices.IndexFunc(r.checks, func(c Check) bool { return c.Stage == stage }); i >= 0 {
		return r.checks[i]
	}
	return Check{Stage: stage, Outcome: Unchecked}
}

// Err returns the first failure, or else the first error that left a stage
// undecided, or nil.
func (r *Report) Err() error {
	var undecided error
	for _, check := range r.checks {
		if check.Outcome == Failed {
			return check.Err
		}
		if undecided == nil {
			undecided = check.Err
		}
	}
	if undecided == nil && r.record == nil {
		return errNotVerified
	}
	return undecided
}

// Record returns the record if it stands: no stage failed or stayed undecided.
func (r *Report) Record() (*Record, error) {
	if err := r.Err(); err != nil {
		return nil, err
	}
	return r.record, nil
}

// Authentic returns the record if its producer signed it, and otherwise nil. It
// may still be retracted, revoked or badly served: prefer Record.
func (r *Report) Authentic() *Record { return r.record }

// Revocation returns where the signing key stands, or "" if that is unchecked,
// and the revocation that decides it, if any.
func (r *Report) Revocation() (KeyStanding, *Revocation) { return r.standing, r.revoked }

// RevocationOf returns the revocation that disowns an event of the record's producer,
// or nil: the key that signed it was stolen by then, or nothing shows that it was not.
func (r *Report) RevocationOf(event Event) *Revocation {
	return disowning(r.revocations, event)
}

// Withdraw records evidence from outside the record that its content is retracted
// or superseded. As with the record's own status, only the first is a failure.
func (r *Report) Withdraw(stage Stage, status Status, evidence string) {
	if r.record != nil {
		r.record.lifecycle.accept(status)
	}
	if status == Retracted {
		r.Add(stage, fmt.Errorf("%w: %s", ErrRetracted, evidence), "")
		return
	}
	r.Add(stage, nil, string(status)+": "+evidence)
}

// Add records the verdict of a stage, which may be a caller's own: the outcome of
// err, or Passed with the given detail. It reports whether the stage passed.
func (r *Report) Add(stage Stage, err error, detail string) bool {
	if err != nil {
		detail = err.Error()
	}
	r.checks = append(r.checks, Check{stage, OutcomeOf(err), detail, err})
	return err == nil
}

// Skip records that a stage did not run, and why.
func (r *Report) Skip(stage Stage, why string) {
	r.checks = append(r.checks, Check{Stage: stage, Outcome: Unchecked, Detail: why})
}
