package records

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"os"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/client"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/cli/connection"
	"github.com/kedge-acdp/kedge/internal/cli/console"
	"github.com/kedge-acdp/kedge/internal/cli/exit"
	"github.com/kedge-acdp/kedge/internal/parallel"
	"github.com/kedge-acdp/kedge/internal/textfile"
)

// A preparedLine is a line of JSON Lines as a request, or why it is none.
type preparedLine struct {
	number  int
	request *acdp.Request
	err     error
	notes   []string
}

func (l *preparedLine) Note(message string) { l.notes = append(l.notes, message) }

// A stopError is a failure that every further line would meet too.
type stopError struct{ error }

func (e stopError) Unwrap() error { return e.error }

// Up to 128 lines are prepared at once, since each may wait for its sources to be verified.
const maxLinesPrepared, maxBytesPrepared = 128, 2 << 20

// publishLines publishes each line of a file, and prints the results in order.
func (p *publisher) publishLines(ctx context.Context, path string, lines iter.Seq2[textfile.Line, error]) error {
	c, err := p.connect()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(did.WithNewOperation(ctx))
	defer cancel()
	// The lines that PublishAll has taken and not yet answered, which are far fewer than this holds.
	underWay := make(chan *preparedLine, 32*maxLinesPrepared)
	requests := func(yield func(*acdp.Request, error) bool) {
		for line := range p.prepareAll(ctx, lines) {
			if underWay <- line; !yield(line.request, line.err) {
				return
			}
		}
	}
	output := newLinesOutput(p.stdio, path)
	for published, err := range c.PublishAll(ctx, requests) {
		line := <-underWay
		if line.err == nil && err != nil {
			line.err = explainLine(err)
		}
		if _, isStop := errors.AsType[stopError](line.err); isStop || ctx.Err() != nil {
			return output.stop(line, ctx.Err())
		}
		if output.add(line, published); p.stdio.Stdout.Err() != nil {
			break
		}
	}
	return output.finish()
}

func explainLine(err error) error {
	if _, isUnreachable := errors.AsType[*client.UnreachableError](err); isUnreachable || errors.Is(err, client.ErrGivenUp) {
		return stopError{connection.WriteError(err)}
	}
	return connection.WriteError(withPublishFix(err))
}

func (p *publisher) prepareAll(ctx context.Context, lines iter.Seq2[textfile.Line, error]) iter.Seq[*preparedLine] {
	read := func(yield func(textfile.Line) bool) {
		number := 0
		for line, err := range lines {
			if err != nil {
				line.Line, line.Err = number+1, stopError{err}
			}
			if number = line.Line; !yield(line) {
				return
			}
		}
	}
	weigh := func(line textfile.Line) int { return max(len(line.Text), maxBytesPrepared/maxLinesPrepared) }
	return parallel.Window(read, maxBytesPrepared, weigh, func(line textfile.Line) *preparedLine {
		prepared := &preparedLine{number: line.Line, err: line.Err}
		if prepared.err != nil {
			return prepared
		}
		document, err := canon.Parse(line.Text)
		if prepared.err = line.Locate(err); err == nil {
			prepared.request, prepared.err = p.prepare(ctx, prepared, "", document)
		}
		return prepared
	})
}

// A linesOutput prints what became of each line, and sums it up.
type linesOutput struct {
	stdio *console.Console
	path  string
	bar   interface {
		Add(int) error
		Clear() error
	}

	code                              exit.Code
	published, replayed, private, bad int
}

func newLinesOutput(stdio *console.Console, path string) *linesOutput {
	o := &linesOutput{stdio: stdio, path: path}
	if stdio.Stderr.IsTerminal() {
		o.bar = stdio.Stderr.Progress("Publishing", countLines(path))
	}
	return o
}

// countLines returns -1 for what can be read only once.
func countLines(path string) (count int64) {
	if info, err := os.Stat(path); path == "-" || err != nil || !info.Mode().IsRegular() {
		return -1
	}
	file, err := os.Open(path)
	if err != nil {
		return -1
	}
	defer file.Close()
	lines, _ := textfile.Documents(file, maxDraftBytes)
	for _, err := range lines {
		if err != nil {
			return -1
		}
		count++
	}
	return count
}

func (o *linesOutput) clearBar() {
	if o.bar != nil {
		_ = o.bar.Clear()
	}
}

func (o *linesOutput) at(line *preparedLine, err error) error {
	if _, isLocated := errors.AsType[*canon.Error](err); isLocated {
		return exit.InFile(o.path, err)
	}
	return exit.InFile(o.path, fmt.Errorf("line %d: %w", line.number, err))
}

func (o *linesOutput) add(line *preparedLine, published *client.Published) {
	if line.err != nil || line.notes != nil || o.stdio.Stdout.IsTerminal() {
		o.clearBar()
	}
	for _, note := range line.notes {
		o.stdio.Note(fmt.Sprintf("line %d: %s", line.number, note))
	}
	if line.err != nil {
		o.stdio.PrintError(o.at(line, line.err))
		o.bad, o.code = o.bad+1, o.code.Worse(exit.CodeOf(line.err))
	} else {
		o.count(line.request, published)
		_ = printPublished(o.stdio, line.request, published, line.number) // Stdout keeps the error
	}
	if o.bar != nil {
		_ = o.bar.Add(1)
	}
}

func (o *linesOutput) count(request *acdp.Request, published *client.Published) {
	if o.published++; published.Replayed {
		o.replayed++
	} else if isOnlyForItsProducer(request) {
		o.private++
	}
}

func (o *linesOutput) finish() error {
	o.clearBar()
	if o.replayed > 0 {
		o.stdio.Note(fmt.Sprintf("already published: %d of the %s, which keep their ctx_ids", o.replayed, console.Counted(o.published, "record")))
	}
	if o.private > 0 {
		o.stdio.Note(fmt.Sprintf("private, so that only their producer can read them: %s", console.Counted(o.private, "new record")))
	}
	if o.bad > 0 {
		return o.code.Because(fmt.Errorf("%d of %s failed; the others are published", o.bad, console.Counted(o.bad+o.published, "line")))
	}
	return nil
}

// stop ends the run at a line, after which some may be stored and some not.
func (o *linesOutput) stop(line *preparedLine, interruption error) error {
	o.clearBar()
	if interruption != nil {
		line.err = exit.Interrupted(interruption)
	}
	o.stdio.PrintError(o.at(line, line.err))
	cause := fmt.Errorf("stopped at line %d, with %s published before it", line.number, console.Counted(o.published, "record"))
	return o.code.Worse(exit.CodeOf(line.err)).Because(exit.WithFix(cause, "the same command will finish the job, and store nothing twice (with --keyless, pass only the lines that are left)"))
}
