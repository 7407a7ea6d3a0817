package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/anchor"
	"github.com/kedge-acdp/kedge/internal/terminal"
)

// A verifyTally prints verdicts in order, and sums them up.
type verifyTally struct {
	*verifyRun
	output *bufio.Writer
	code   exitCode

	byCode    map[exitCode]int
	unchecked []string // the stages that some record left out
	last      *recordVerdict
	fix       string
}

func (v *verifyRun) newTally() *verifyTally {
	return &verifyTally{verifyRun: v, output: bufio.NewWriterSize(v.out, 64<<10), byCode: map[exitCode]int{}}
}

func (t *verifyTally) add(verdict *recordVerdict) {
	t.code = t.code.worse(verdict.code)
	if verdict.unreadable != nil {
		_ = t.output.Flush() // a.out keeps the error
		t.report(verdict.unreadable)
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
	_ = t.output.Flush() // a.out keeps the error
	if !t.json {
		t.conclude(verdict.code, verdict.conclusion)
	} else if verdict.code != exitYes {
		t.note(verdict.conclusion)
	}
}

func (t *verifyTally) learnAboutArtifacts(verdict *recordVerdict) {
	for i, artifact := range t.artifacts {
		for _, a := range verdict.Anchors {
			artifact.learn(a.each[i])
		}
		// A record that is out of reach may be the one that anchors it.
		if !verdict.Authentic && verdict.code == exitUndecided {
			artifact.learn(anchor.CannotVerify)
		}
	}
}

func (t *verifyTally) fixFor(cause error) string {
	if t.offline && acdp.CodeOf(cause) == acdp.KeyResolutionUnreachable {
		return "leave out --offline, or give the signer's keys with --did-document FILE"
	}
	if fixable, ok := errors.AsType[*fixableError](t.withRegistryFix(cause)); ok {
		return fixable.fix
	}
	return ""
}

// finish prints the conclusion, and returns the exit code.
func (t *verifyTally) finish(ctx context.Context) error {
	if err := t.output.Flush(); err != nil {
		return err
	}
	if ctx.Err() != nil {
		return t.code.worse(exitUndecided).because(errors.New("interrupted before every record was verified"))
	}
	if t.last == nil {
		return t.code
	}
	if isOneBundle := t.records() == 1 && t.last.conclusion != ""; !t.json && !isOneBundle {
		t.conclude(t.code, t.describeRecords())
	}
	for _, artifact := range t.artifacts {
		code, sentence := t.describeArtifact(artifact)
		if t.code = t.code.worse(code); !t.json {
			t.conclude(code, sentence)
		} else if err := t.printJSON(artifact); err != nil {
			return err
		}
	}
	if t.fix != "" {
		t.hint(t.fix)
	}
	if t.code == exitYes {
		return nil
	}
	return t.code
}

func (a *app) conclude(code exitCode, sentence string) {
	style := map[exitCode]terminal.Style{exitYes: terminal.Good, exitNo: terminal.Bad, exitUsage: terminal.Bad, exitUndecided: terminal.Unsure}
	a.out.Line("%s", a.out.Paint(style[code], terminal.Safe(sentence)))
}

func (t *verifyTally) records() int {
	return t.byCode[exitYes] + t.byCode[exitNo] + t.byCode[exitUndecided]
}

func (t *verifyTally) describeRecords() string {
	if t.records() > 1 {
		sentence := fmt.Sprintf("%d records: %d ok, %d failed, %d undecided.", t.records(), t.byCode[exitYes], t.byCode[exitNo], t.byCode[exitUndecided])
		if t.unchecked != nil {
			sentence += " Unchecked: " + strings.ReplaceAll(strings.Join(t.unchecked, ", "), "_", " ") + "."
		}
		return sentence
	}
	switch r := t.last; {
	case !r.Authentic && r.code == exitUndecided:
		return "The record could not be verified."
	case !r.Authentic:
		return "The record is not valid."
	case errors.Is(r.cause, acdp.ErrRevoked):
		return "The record is signed with a revoked key."
	case r.Status == acdp.Retracted, r.Status == acdp.Superseded, r.Status == acdp.Expired:
		return fmt.Sprintf("The record is authentic, but %s.", r.Status)
	case r.code == exitNo:
		return "The record is authentic, but fails a check."
	case r.code == exitUndecided:
		return "The record is authentic, but a check could not be made."
	}
	return "The record is authentic."
}

func (t *verifyTally) describeArtifact(artifact *wantedArtifact) (exitCode, string) {
	switch {
	case artifact.Verdict == anchor.Match:
		return exitYes, artifact.Name + " is the anchored artifact."
	case artifact.Why != "":
		return exitUndecided, artifact.Why
	case artifact.Verdict == anchor.CannotVerify:
		return exitUndecided, artifact.Name + " could not be compared with an anchor."
	case t.records() == 1 && !t.last.Authentic:
		return exitNo, artifact.Name + " is not anchored by any valid record."
	}
	return exitNo, fmt.Sprintf("%s is not the anchored artifact: its digest is %s=%s.", artifact.Name, artifact.Scheme, artifact.Hash)
}
