package terminal

import (
	"fmt"
	"io"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// A Style is the parameter of an ANSI colour sequence.
type Style string

// The styles of Kedge's output.
const (
	Good   Style = "32"
	Bad    Style = "31"
	Unsure Style = "33"
	Faint  Style = "2"
	Strong Style = "1"
)

// A Writer is an output stream that knows whether a terminal shows it. It
// remembers its first error, so that a command checks once, at its end.
type Writer struct {
	stream     io.Writer
	isTerminal bool
	colour     bool
	err        error
}

// NewWriter wraps w. NO_COLOR turns colour off.
func NewWriter(w io.Writer) *Writer {
	isTerminal := Is(w)
	return &Writer{stream: w, isTerminal: isTerminal, colour: isTerminal && os.Getenv("NO_COLOR") == ""}
}

// Is reports whether stream is a terminal.
func Is(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

func (w *Writer) Write(p []byte) (int, error) {
	n, err := w.stream.Write(p)
	if err != nil && w.err == nil {
		w.err = err
	}
	return n, err
}

// IsTerminal reports whether a person reads the stream.
func (w *Writer) IsTerminal() bool { return w.isTerminal }

// Err returns the error of the first write that failed.
func (w *Writer) Err() error { return w.err }

// Line writes one formatted line.
func (w *Writer) Line(format string, args ...any) {
	_, _ = fmt.Fprintf(w, format+"\n", args...)
}

// Paint returns s in the given style, or unchanged where colour is off.
func (w *Writer) Paint(style Style, s string) string {
	if !w.colour {
		return s
	}
	return "\x1b[" + string(style) + "m" + s + "\x1b[0m"
}

// Progress returns a bar that counts up to total items, or a spinner when total
// is -1. It draws only on a terminal, and clears itself on Close.
func (w *Writer) Progress(label string, total int64) *progressbar.ProgressBar {
	return w.bar(label, total, progressbar.OptionShowCount())
}

// ByteProgress is Progress for bytes: each write to the bar advances it.
func (w *Writer) ByteProgress(label string, total int64) *progressbar.ProgressBar {
	return w.bar(label, total, progressbar.OptionShowBytes(true))
}

func (w *Writer) bar(label string, total int64, unit progressbar.Option) *progressbar.ProgressBar {
	return progressbar.NewOptions64(total, unit,
		progressbar.OptionSetWriter(w.stream),
		progressbar.OptionSetVisibility(w.isTerminal),
		progressbar.OptionSetDescription(Safe(label)),
		progressbar.OptionThrottle(100*time.Millisecond),
		progressbar.OptionClearOnFinish(),
	)
}
