package records

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/anchor"
	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/internal/cli/connection"
	"github.com/kedge-acdp/kedge/internal/cli/exit"
	"github.com/kedge-acdp/kedge/trust"
)

// A verifyOutput prints verdicts in order, and sums them up.
type verifyOutput struct {
	*verifyRun
	output     *bufio.Writer
	unreadable exit.Code // the worst of the input that could not be read

	byCode    map[exit.Code]int
	unchecked []string // the stages that some record left out
	last      *recordVerdict
	fix       string
}

func (v *verifyRun) newOutput() *verifyOutput {
	return &verifyOutput{verifyRun: v, output: bufio.NewWriterSize(v.stdio.Stdout, 64<<10), byCode: map[exit.Code]int{}}
}

func (o *verifyOutput) add(verdict *recordVerdict) {
	for _, checked := range verdict.checked {
		o.tally.Add(checked)
	}
	if verdict.unreadable != nil {
		o.unreadable = o.unreadable.Worse(exit.CodeOf(verdict.unreadable))
		_ = o.output.Flush() // Stdout keeps the error
		o.stdio.PrintError(verdict.unreadable)
		return
	}
	o.byCode[verdict.code]++
	o.last = verdict
	if _, _ = o.output.Write(verdict.text); !o.offline {
		_ = o.output.Flush()
	}
	if verdict.conclusion != "" {
		o.concludeBundle(verdict)
	}
	for _, check := range verdict.Checks {
		if check.Outcome == acdp.Unchecked && !slices.Contains(o.unchecked, string(check.Stage)) {
			o.unchecked = append(o.unchecked, string(check.Stage))
		}
	}
	if o.fix == "" && verdict.cause != nil {
		o.fix = o.fixFor(verdict.cause)
	}
}

func (o *verifyOutput) concludeBundle(verdict *recordVerdict) {
	_ = o.output.Flush() // Stdout keeps the error
	if !o.stdio.JSON {
		o.stdio.Conclude(verdict.code, verdict.conclusion)
	} else if verdict.code != exit.Yes {
		o.stdio.Note(verdict.conclusion)
	}
}

func (o *verifyOutput) fixFor(cause error) string {
	if errors.Is(cause, client.ErrNotExported) {
		return notExportedFix
	}
	if o.offline && acdp.CodeOf(cause) == acdp.KeyResolutionUnreachable {
		return "leave out --offline, or give the signer's keys with --did-document FILE"
	}
	return exit.FixOf(connection.WithFix(cause))
}

// finish prints the conclusion, and returns the exit code.
func (o *verifyOutput) finish(ctx context.Context) error {
	if err := o.output.Flush(); err != nil {
		return err
	}
	code := exit.ForVerdict(o.tally.Decision().Err()).Worse(o.unreadable)
	if o.unreadable == exit.Undecided {
		code = o.worstRecord().Worse(exit.Undecided) // what was not read may have anchored an artifact
	}
	if ctx.Err() != nil {
		// What was not read may have anchored an artifact, so only a record can say no.
		return o.worstRecord().Worse(exit.Undecided).Because(errors.New("interrupted before every record was verified"))
	}
	if o.last == nil {
		return code
	}
	if isOneBundle := o.records() == 1 && o.last.conclusion != ""; !o.stdio.JSON && !isOneBundle {
		o.stdio.Conclude(o.worstRecord(), o.describeRecords())
	}
	for i, artifact := range o.artifacts {
		if artifact.Verdict = o.tally.Artifact(i); !o.stdio.JSON {
			o.stdio.Conclude(o.describeArtifact(artifact))
		} else if err := o.stdio.PrintJSON(artifact); err != nil {
			return err
		}
	}
	if o.fix != "" {
		o.stdio.Hint(o.fix)
	}
	return code.Err()
}

func (o *verifyOutput) worstRecord() (worst exit.Code) {
	for code := range o.byCode {
		worst = worst.Worse(code)
	}
	return worst
}

func (o *verifyOutput) records() int {
	return o.byCode[exit.Yes] + o.byCode[exit.No] + o.byCode[exit.Undecided]
}

func (o *verifyOutput) describeRecords() string {
	if o.records() > 1 {
		sentence := fmt.Sprintf("%d records: %d ok, %d failed, %d undecided.", o.records(), o.byCode[exit.Yes], o.byCode[exit.No], o.byCode[exit.Undecided])
		if o.unchecked != nil {
			sentence += " Unchecked: " + strings.ReplaceAll(strings.Join(o.unchecked, ", "), "_", " ") + "."
		}
		return sentence
	}
	switch r := o.last; {
	case !r.Authentic && r.code == exit.Undecided:
		return "The record could not be verified."
	case !r.Authentic:
		return "The record is not valid."
	case r.standing == trust.Revoked:
		return "The record is signed with a revoked key."
	case r.Status.IsWithdrawn(), r.Status == acdp.Expired:
		return fmt.Sprintf("The record is authentic, but %s.", r.Status)
	case r.failsOnly(trust.StageArtifact):
		return "The record is authentic." // and a line on each artifact follows
	case r.code == exit.No:
		return "The record is authentic, but fails a check."
	case r.code == exit.Undecided:
		return "The record is authentic, but a check could not be made."
	}
	return "The record is authentic."
}

func (o *verifyOutput) describeArtifact(artifact *wantedArtifact) (exit.Code, string) {
	switch {
	case artifact.Verdict == anchor.Match:
		return exit.Yes, artifact.Name + " is the anchored artifact."
	case artifact.Why != "":
		return exit.Undecided, artifact.Why
	case artifact.Verdict == anchor.CannotVerify:
		return exit.Undecided, artifact.Name + " could not be compared with an anchor."
	case o.records() == 1 && !o.last.Authentic:
		return exit.No, artifact.Name + " is not anchored by any valid record."
	}
	return exit.No, fmt.Sprintf("%s is not the anchored artifact: its digest is %s=%s.", artifact.Name, artifact.Scheme, artifact.Hash)
}
