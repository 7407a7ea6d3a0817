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
	"github.com/kedge-acdp/kedge/internal/cli/connection"
	"github.com/kedge-acdp/kedge/internal/cli/exit"
)

// A verifyTally prints verdicts in order, and sums them up.
type verifyTally struct {
	*verifyRun
	output *bufio.Writer
	code   exit.Code

	byCode    map[exit.Code]int
	unchecked []string // the stages that some record left out
	last      *recordVerdict
	fix       string
}

func (v *verifyRun) newTally() *verifyTally {
	return &verifyTally{verifyRun: v, output: bufio.NewWriterSize(v.stdio.Stdout, 64<<10), byCode: map[exit.Code]int{}}
}

func (t *verifyTally) add(verdict *recordVerdict) {
	t.code = t.code.Worse(verdict.code)
	if verdict.unreadable != nil {
		_ = t.output.Flush() // Stdout keeps the error
		t.stdio.PrintError(verdict.unreadable)
		return
	}
	t.byCode[verdict.code]++
	t.last = verdict
	if _, _ = t.output.Write(verdict.text); !t.offline {
		_ = t.output.Flush()
	}
	if verdict.conclusion != "" {
		t.concludeBundle(verdict)
	}
	for _, check := range verdict.Checks {
		if check.Outcome == acdp.Unchecked && !slices.Contains(t.unchecked, string(check.Stage)) {
			t.unchecked = append(t.unchecked, string(check.Stage))
		}
	}
	t.learnAboutArtifacts(verdict)
	if t.fix == "" && verdict.cause != nil {
		t.fix = t.fixFor(verdict.cause)
	}
}

func (t *verifyTally) concludeBundle(verdict *recordVerdict) {
	_ = t.output.Flush() // Stdout keeps the error
	if !t.stdio.JSON {
		t.stdio.Conclude(verdict.code, verdict.conclusion)
	} else if verdict.code != exit.Yes {
		t.stdio.Note(verdict.conclusion)
	}
}

func (t *verifyTally) learnAboutArtifacts(verdict *recordVerdict) {
	for i, artifact := range t.artifacts {
		for _, a := range verdict.Anchors {
			artifact.learn(a.each[i])
		}
		// A record that is out of reach may be the one that anchors it.
		if !verdict.Authentic && verdict.code == exit.Undecided {
			artifact.learn(anchor.CannotVerify)
		}
	}
}

func (t *verifyTally) fixFor(cause error) string {
	if t.offline && acdp.CodeOf(cause) == acdp.KeyResolutionUnreachable {
		return "leave out --offline, or give the signer's keys with --did-document FILE"
	}
	return exit.FixOf(connection.WithFix(cause))
}

// finish prints the conclusion, and returns the exit code.
func (t *verifyTally) finish(ctx context.Context) error {
	if err := t.output.Flush(); err != nil {
		return err
	}
	if ctx.Err() != nil {
		return t.code.Worse(exit.Undecided).Because(errors.New("interrupted before every record was verified"))
	}
	if t.last == nil {
		return t.code
	}
	if isOneBundle := t.records() == 1 && t.last.conclusion != ""; !t.stdio.JSON && !isOneBundle {
		t.stdio.Conclude(t.code, t.describeRecords())
	}
	for _, artifact := range t.artifacts {
		code, sentence := t.describeArtifact(artifact)
		if t.code = t.code.Worse(code); !t.stdio.JSON {
			t.stdio.Conclude(code, sentence)
		} else if err := t.stdio.PrintJSON(artifact); err != nil {
			return err
		}
	}
	if t.fix != "" {
		t.stdio.Hint(t.fix)
	}
	if t.code == exit.Yes {
		return nil
	}
	return t.code
}

func (t *verifyTally) records() int {
	return t.byCode[exit.Yes] + t.byCode[exit.No] + t.byCode[exit.Undecided]
}

func (t *verifyTally) describeRecords() string {
	if t.records() > 1 {
		sentence := fmt.Sprintf("%d records: %d ok, %d failed, %d undecided.", t.records(), t.byCode[exit.Yes], t.byCode[exit.No], t.byCode[exit.Undecided])
		if t.unchecked != nil {
			sentence += " Unchecked: " + strings.ReplaceAll(strings.Join(t.unchecked, ", "), "_", " ") + "."
		}
		return sentence
	}
	switch r := t.last; {
	case !r.Authentic && r.code == exit.Undecided:
		return "The record could not be verified."
	case !r.Authentic:
		return "The record is not valid."
	case errors.Is(r.cause, acdp.ErrRevoked):
		return "The record is signed with a revoked key."
	case r.Status == acdp.Retracted, r.Status == acdp.Superseded, r.Status == acdp.Expired:
		return fmt.Sprintf("The record is authentic, but %s.", r.Status)
	case r.code == exit.No:
		return "The record is authentic, but fails a check."
	case r.code == exit.Undecided:
		return "The record is authentic, but a check could not be made."
	}
	return "The record is authentic."
}

func (t *verifyTally) describeArtifact(artifact *wantedArtifact) (exit.Code, string) {
	switch {
	case artifact.Verdict == anchor.Match:
		return exit.Yes, artifact.Name + " is the anchored artifact."
	case artifact.Why != "":
		return exit.Undecided, artifact.Why
	case artifact.Verdict == anchor.CannotVerify:
		return exit.Undecided, artifact.Name + " could not be compared with an anchor."
	case t.records() == 1 && !t.last.Authentic:
		return exit.No, artifact.Name + " is not anchored by any valid record."
	}
	return exit.No, fmt.Sprintf("%s is not the anchored artifact: its digest is %s=%s.", artifact.Name, artifact.Scheme, artifact.Hash)
}
