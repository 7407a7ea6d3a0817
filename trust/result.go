package trust

import (
	"errors"

	"github.com/kedge-acdp/kedge/acdp"
)

// A Result is a record that was asked for or listed, with each verdict on it.
type Result struct {
	ID acdp.ID
	*acdp.Report
}

// A Standing is the one word for a record: its acdp.Status, or one of these.
type Standing string

// The standings that are no status.
const (
	Revoked    Standing = "revoked"    // its key was stolen by then
	NotInForce Standing = "unattested" // a piece of an attestation that is not whole
	Forked     Standing = "forked"     // its registry has rewritten its log
	Withheld   Standing = "withheld"   // its registry has removed it by policy
	Invalid    Standing = "invalid"
	Unknown    Standing = "undecided"
)

// StandingOf sums a report up, apart from what a Policy demanded. A no outranks a
// doubt, and a doubt the status.
func StandingOf(report *acdp.Report) Standing {
	switch err := worstOf(report, isDemand); {
	case VerdictOf(report.Check(acdp.StageRevocation).Err) == No:
		return Revoked
	case err == nil:
		return Standing(report.Authentic().Status())
	case VerdictOf(err) == Undecided:
		return Unknown
	case errors.Is(err, acdp.ErrRevoked):
		return Revoked
	case errors.Is(err, ErrNotInForce):
		return NotInForce
	case errors.Is(err, acdp.ErrRetracted):
		return Standing(acdp.Retracted)
	case errors.Is(err, acdp.ErrWithheld):
		return Withheld
	case errors.Is(err, acdp.ErrFork):
		return Forked
	}
	return Invalid
}

// FlawOf returns why a record must not be shown, or nil. That it is withdrawn is no
// such reason: it is part of what is shown.
func FlawOf(report *acdp.Report) error {
	return worstOf(report, func(check acdp.Check) bool {
		return errors.Is(check.Err, acdp.ErrRetracted) || errors.Is(check.Err, ErrNotInForce)
	})
}

func isDemand(check acdp.Check) bool {
	return check.Stage == StageSigner || check.Stage == StageKeyAttester || check.Stage == StageType || check.Stage == StageCurrent || check.Stage == StageArtifact || check.Stage == StageSources
}

// worstOf is Report.Err without some checks.
func worstOf(report *acdp.Report, leftOut func(acdp.Check) bool) error {
	if err := report.Err(); err == nil || report.Authentic() == nil {
		return err
	}
	var problems []error
	for _, check := range report.Checks() {
		if check.Err != nil && !leftOut(check) {
			problems = append(problems, check.Err)
		}
	}
	return decide(nil, problems...).Err()
}
