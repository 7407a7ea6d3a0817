// Package exit holds the exit codes, and the errors that carry a code or a likely fix.
package exit

import (
	"context"
	"errors"
	"fmt"

	"github.com/kedge-acdp/kedge/acdp"
)

// A Code is a command's answer. Returned as an error by itself, it ends a
// command that has already printed its result.
type Code int

// The codes, which mean the same in every command.
const (
	Yes       Code = 0
	No        Code = 1
	Usage     Code = 2 // also for any error that names no other code
	Undecided Code = 3
)

func (c Code) Error() string { return fmt.Sprintf("exit code %d", int(c)) }

// Because returns an error that prints cause and exits with c.
func (c Code) Because(cause error) error { return &codedError{cause, c} }

// Worse returns the code that decides when two answers meet.
func (c Code) Worse(other Code) Code {
	rank := [...]int{Yes: 0, Undecided: 1, No: 2, Usage: 3}
	if rank[other] > rank[c] {
		return other
	}
	return c
}

type codedError struct {
	error
	code Code
}

func (e *codedError) Unwrap() error { return e.error }

type fixableError struct {
	error
	fix string
}

func (e *fixableError) Unwrap() error { return e.error }

// WithFix adds the likely fix, which is printed on a line after the error.
func WithFix(err error, format string, args ...any) error {
	return &fixableError{err, fmt.Sprintf(format, args...)}
}

type interruptedError struct{ error }

func (interruptedError) Error() string   { return "interrupted" }
func (e interruptedError) Unwrap() error { return e.error }

// Interrupted names the user's signal as the cause of an error that it brought about, in
// place of whatever request it cut short. It keeps the fix, and returns other errors as they are.
func Interrupted(err error) error {
	if errors.Is(err, context.Canceled) && CodeOf(err) == Undecided {
		return interruptedError{err}
	}
	return err
}

// ForVerdict is the exit code of a verification that ended with err.
func ForVerdict(err error) Code {
	switch acdp.OutcomeOf(err) {
	case acdp.Passed:
		return Yes
	case acdp.Failed:
		return No
	}
	return Undecided
}

// InFile names the file that err is about. It returns nil for nil.
func InFile(path string, err error) error {
	if err == nil {
		return nil
	}
	if path == "-" {
		path = "standard input"
	}
	return fmt.Errorf("%s: %w", path, err)
}

// Err returns c as a command's result: nil for Yes.
func (c Code) Err() error {
	if c == Yes {
		return nil
	}
	return c
}

// FixOf returns the likely fix that err carries, or "".
func FixOf(err error) string {
	if fixable, ok := errors.AsType[*fixableError](err); ok {
		return fixable.fix
	}
	return ""
}

// CodeOf returns the code with which a command exits after err.
func CodeOf(err error) Code {
	if err == nil {
		return Yes
	}
	if code, ok := errors.AsType[Code](err); ok {
		return code
	}
	if coded, ok := errors.AsType[*codedError](err); ok {
		return coded.code
	}
	if errors.Is(err, context.Canceled) {
		return Undecided
	}
	return Usage
}
