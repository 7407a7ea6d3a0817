package export

import (
	"bufio"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/internal/spool"
)

// A Writer writes an export. It is safe for concurrent use, and keeps its first failure.
type Writer struct {
	mu      sync.Mutex
	out     *bufio.Writer
	sum     checksum
	written *spool.Spool // the identity of each entry
	records int
	err     error
}

// NewWriter writes the header. Until Finish, the file is one that was cut short.
func NewWriter(out io.Writer, header Header) (*Writer, error) {
	written, err := spool.New()
	if err != nil {
		return nil, err
	}
	w := &Writer{out: bufio.NewWriterSize(out, 64<<10), sum: newChecksum(), written: written}
	w.writeLine(map[string]any{
		"kedge_export": Version, "registry": header.Registry, "filters": header.Filters, "logged_in": header.LoggedIn,
		"started_at": acdp.FormatTime(header.Started),
	})
	return w, nil
}

// Add writes an entry, unless the same one has been written.
func (w *Writer) Add(entry Entry) {
	identity := identityOf(entry)
	w.mu.Lock()
	defer w.mu.Unlock()
	_, isWritten, err := w.written.Newest(identity)
	if w.err = cmp.Or(w.err, err); isWritten || w.err != nil {
		return
	}
	w.written.Add(identity, nil)
	line := map[string]any{"kind": entry.Kind, "about": entry.About}
	if entry.Answer != nil {
		if answer, err := canon.Canonicalize(entry.Answer, canon.RFC8785); err == nil {
			line["answer"] = canon.Raw(answer)
		} else {
			entry.Failure = cmp.Or(entry.Failure, err)
		}
	}
	if entry.Failure != nil {
		line["failure"] = failureJSON(entry.Failure)
	}
	if w.writeLine(line); entry.Kind == Record {
		w.records++
	}
}

func identityOf(entry Entry) string {
	if entry.Kind == Record { // a search may list one twice
		return entry.About
	}
	return fmt.Sprintf("%s %s %x %v", entry.Kind, entry.About, sha256.Sum256(entry.Answer), entry.Failure)
}

func (w *Writer) writeLine(members map[string]any) {
	line, err := canon.Marshal(members)
	if w.err = cmp.Or(w.err, err); w.err == nil {
		w.sum.add(line)
		_, w.err = w.out.Write(append(line, '\n'))
	}
}

// Err returns the first failure, after which nothing is written.
func (w *Writer) Err() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.err
}

var errFinished = errors.New("the export has ended")

// Finish writes the trailer.
func (w *Writer) Finish(now time.Time) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	trailer := map[string]any{"kind": "end", "records": w.records, "finished_at": acdp.FormatTime(now)}
	// The checksum covers the rest of its own line too.
	rest, _ := canon.Marshal(trailer) // of a number and ASCII
	w.sum.add(rest)
	trailer["checksum"] = w.sum.String()
	w.writeLine(trailer)
	err := cmp.Or(w.err, w.out.Flush())
	w.err = errFinished
	return err
}

// Close frees the Writer, finished or not.
func (w *Writer) Close() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.err == nil {
		_ = w.out.Flush() // the caller has a failure of its own to report
	}
	w.err = errFinished
	w.written.Close()
}
