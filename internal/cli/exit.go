package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/kedge-acdp/kedge/internal/terminal"
)

// An exitCode is a command's answer. Returned as an error by itself, it ends a
// command that has already printed its result.
type exitCode int

const (
	exitYes       exitCode = 0
	exitNo        exitCode = 1
	exitUsage     exitCode = 2 // also for any error that names no other code
	exitUndecided exitCode = 3
)

func (c exitCode) Error() string { return fmt.Sprintf("exit code %d", int(c)) }

// because returns an error that prints cause and exits with c.
func (c exitCode) because(cause error) error { return &codedError{cause, c} }

// worse returns the code that decides when two answers meet.
func (c exitCode) worse(other exitCode) exitCode {
	rank := [...]int{exitYes: 0, exitUndecided: 1, exitNo: 2, exitUsage: 3}
	if rank[other] > rank[c] {
		return other
	}
	return c
}

type codedError struct {
	error
	code exitCode
}

func (e *codedError) Unwrap() error { return e.error }

type fixableError struct {
	error
	fix string
}

func (e *fixableError) Unwrap() error { return e.error }

// withFix adds the likely fix, which is printed on a line after the error.
func withFix(err error, format string, args ...any) error {
	return &fixableError{err, fmt.Sprintf(format, args...)}
}

// report prints err, and returns the exit code that goes with it.
func (a *app) report(err error) int {
	if err == nil {
		return int(exitYes)
	}
	if code, ok := errors.AsType[exitCode](err); ok {
		return int(code)
	}
	prefix := a.talk.Paint(terminal.Bad, "kedge:")
	for line := range strings.SplitSeq(strings.TrimSpace(err.Error()), "\n") {
		a.talk.Line("%s %s", prefix, terminal.Safe(strings.TrimLeft(line, "\t")))
		prefix = "      "
	}
	if fixable, ok := errors.AsType[*fixableError](err); ok {
		a.hint(fixable.fix)
	}
	if coded, ok := errors.AsType[*codedError](err); ok {
		return int(coded.code)
	}
	if errors.Is(err, context.Canceled) {
		return int(exitUndecided)
	}
	return int(exitUsage)
}

func (a *app) hint(fix string) {
	a.talk.Line("%s %s", a.talk.Paint(terminal.Faint, " hint:"), terminal.Safe(fix))
}
