package trust

import (
	"errors"
	"slices"

	"github.com/kedge-acdp/kedge/acdp"
)

// A Verdict is the one word of a Decision.
type Verdict string

// The verdicts.
const (
	Yes       Verdict = "yes"
	No        Verdict = "no"
	Undecided Verdict = "undecided" // something needed was out of reach
)

// VerdictOf returns Yes for nil, No for an error that is evidence, and else Undecided.
func VerdictOf(err error) Verdict {
	switch acdp.OutcomeOf(err) {
	case acdp.Passed:
		return Yes
	case acdp.Failed:
		return No
	}
	return Undecided
}

// A Decision is the answer to a Policy. Only a Decider makes a yes, and the zero
// value is undecided.
type Decision struct {
	made       bool
	reasons    []error
	results    []Result
	incomplete error
	clauses    []Clause
}

func decide(results []Result, reasons ...error) *Decision {
	return &Decision{made: true, results: results, reasons: slices.DeleteFunc(reasons, func(err error) bool { return err == nil })}
}

var errNotDecided = errors.New("nothing was decided")

// Verdict returns yes, no or undecided.
func (d *Decision) Verdict() Verdict { return VerdictOf(d.Err()) }

// Err returns nil for a yes, and otherwise the reason that decides: the first no,
// or else the first doubt.
func (d *Decision) Err() error {
	reasons := d.Reasons()
	if len(reasons) == 0 {
		return nil
	}
	return reasons[max(slices.IndexFunc(reasons, func(err error) bool { return VerdictOf(err) == No }), 0)]
}

// Reasons returns all that speaks against a yes. VerdictOf tells their kinds apart.
func (d *Decision) Reasons() []error {
	if d == nil || !d.made {
		return []error{errNotDecided}
	}
	return slices.Clone(d.reasons)
}

// Results returns the records that were examined. One counts if its Err is nil.
// Past the first 16 MiB of them they are abridged: see acdp.Report.Abridge.
func (d *Decision) Results() []Result { return slices.Clone(d.results) }

// Signers returns each DID that has a record which counts, sorted.
func (d *Decision) Signers() []string {
	var signers []string
	for _, result := range d.results {
		if record, err := result.Record(); err == nil {
			signers = append(signers, record.Agent())
		}
	}
	return sortedSet(signers)
}

// Incomplete returns why a gate may have missed a record that counts, or nil. That
// leaves a yes standing: more signers cannot undo it.
func (d *Decision) Incomplete() error { return d.incomplete }

// maxKeptBytes bounds the memory that strangers' records can take in a Decision.
const maxKeptBytes = 16 << 20

// keptBytes counts the records that a Decision holds whole.
type keptBytes int

func (k *keptBytes) add(report *acdp.Report) {
	if *k > maxKeptBytes {
		report.Abridge()
	} else if record := report.Authentic(); record != nil {
		*k += keptBytes(record.Body().Footprint())
	}
}
