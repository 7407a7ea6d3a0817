// Package console is what a command reads and prints: the standard streams, the
// files that its arguments name, and results as text or JSON.
package console

import (
	"context"
	"errors"
	"io"
	"os"
	"strings"
	"sync/atomic"

	"github.com/kedge-acdp/kedge/internal/cli/exit"
	"github.com/kedge-acdp/kedge/internal/terminal"
)

// A Console is the standard streams of one run, and the form of its results.
type Console struct {
	Stdin  io.Reader
	Stdout *terminal.Writer // results
	Stderr *terminal.Writer // everything else: notes, progress, errors
	JSON   bool             // --json

	running    context.Context
	stdinTaken atomic.Bool
}

// New returns a console on which a read of standard input ends when ctx does.
func New(ctx context.Context, stdin io.Reader, stdout, stderr io.Writer) *Console {
	return &Console{Stdin: stdin, Stdout: terminal.NewWriter(stdout), Stderr: terminal.NewWriter(stderr), running: ctx}
}

// PrintError prints err and its likely fix. A bare exit code prints nothing.
func (c *Console) PrintError(err error) {
	if _, isCode := errors.AsType[exit.Code](err); isCode || err == nil {
		return
	}
	prefix := c.Stderr.Paint(terminal.Bad, "kedge:")
	for line := range strings.SplitSeq(strings.TrimSpace(err.Error()), "\n") {
		c.Stderr.Line("%s %s", prefix, terminal.Safe(strings.TrimLeft(line, "\t")))
		prefix = "      "
	}
	if fix := exit.FixOf(err); fix != "" {
		c.Hint(fix)
	}
}

// Hint prints a likely fix.
func (c *Console) Hint(fix string) {
	c.Stderr.Line("%s %s", c.Stderr.Paint(terminal.Faint, " hint:"), terminal.Safe(fix))
}

// Note tells the user something that is not a result.
func (c *Console) Note(message string) {
	c.Stderr.Line("%s %s", c.Stderr.Paint(terminal.Unsure, "note:"), terminal.Safe(message))
}

// CanPrompt reports whether someone is there to ask, even if a draft is piped in.
func (c *Console) CanPrompt() bool { return terminal.Is(c.Stdin) || terminal.Is(os.Stderr) }
