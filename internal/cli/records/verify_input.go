package records

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/internal/cli/cmdline"
	"github.com/kedge-acdp/kedge/internal/cli/exit"
	"github.com/kedge-acdp/kedge/internal/textfile"
	"github.com/kedge-acdp/kedge/trust"
)

// A verifySubject is one record to verify: a reference, an object in a file, a record
// of an export, or the error that stands in its place.
type verifySubject struct {
	name      string
	reference cmdline.Reference
	path      string
	object    textfile.Object
	document  *acdp.Unverified
	export    *openExport
	exported  trust.Listing // the record in export
	oneOfMany bool
	err       error
}

// parsed returns the subject with its document, unless it is a reference.
func (s verifySubject) parsed() verifySubject {
	if s.err != nil || s.export != nil || s.reference != (cmdline.Reference{}) {
		return s
	}
	if s.document, s.err = acdp.Parse(s.object.Text); s.err != nil {
		// The parser's own error has the JSON path, and can be placed in the file.
		_, syntax := canon.Canonicalize(s.object.Text, canon.RFC8785)
		s.err = exit.InFile(s.path, s.object.Locate(cmp.Or(syntax, s.err)))
	}
	return s
}

func (s verifySubject) listing() trust.Listing {
	if s.export != nil {
		return s.exported
	}
	listed := trust.Listed(s.reference.ID)
	listed.Held, listed.Payload = s.document, len(s.object.Text)
	return listed
}

// size is about how many bytes the subject holds.
func (s verifySubject) size() int {
	if s.exported.Document != nil {
		return s.exported.Document.Body().Footprint()
	}
	return len(s.name) + len(s.object.Text)
}

// allSubjects ends early when ctx does.
func (v *verifyRun) allSubjects(ctx context.Context, args []string) iter.Seq[verifySubject] {
	return func(yield func(verifySubject) bool) {
		for _, argument := range args {
			for subject := range v.subjects(ctx, argument) {
				if ctx.Err() != nil || !yield(subject) {
					return
				}
			}
		}
	}
}

func (v *verifyRun) parsedSubjects(ctx context.Context, args []string) iter.Seq[verifySubject] {
	return func(yield func(verifySubject) bool) {
		for subject := range v.allSubjects(ctx, args) {
			if !yield(subject.parsed()) {
				return
			}
		}
	}
}

// batches groups the subjects for the workers. Offline a record takes so little
// time that handing each over alone would be much of the work.
func (v *verifyRun) batches(ctx context.Context, args []string) iter.Seq[[]verifySubject] {
	const batchBytes = 32 << 10
	return func(yield func([]verifySubject) bool) {
		var batch []verifySubject
		size := 0
		for subject := range v.allSubjects(ctx, args) {
			if batch, size = append(batch, subject), size+subject.size(); size < batchBytes {
				continue
			}
			if !yield(batch) {
				return
			}
			batch, size = make([]verifySubject, 0, len(batch)+1), 0
		}
		yield(batch)
	}
}

func (v *verifyRun) subjects(ctx context.Context, argument string) iter.Seq[verifySubject] {
	return func(yield func(verifySubject) bool) {
		if cmdline.IsReference(argument) {
			ref, err := cmdline.ParseReference(argument)
			yield(verifySubject{name: argument, reference: ref, err: err})
			return
		}
		if err := v.readSubjects(ctx, argument, yield); err != nil {
			yield(verifySubject{name: argument, err: err})
		}
	}
}

// readSubjects holds each object back until it knows whether another follows.
func (v *verifyRun) readSubjects(ctx context.Context, path string, yield func(verifySubject) bool) error {
	file, err := v.stdio.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return exit.WithFix(err, "give a file of records, or a ctx_id: acdp://AUTHORITY/UUID")
	} else if err != nil {
		return err
	}
	defer file.Close()
	isExport, whole := sniffExport(file)
	if isExport {
		return v.exportedSubjects(ctx, path, whole, yield)
	}

	held, many := verifySubject{name: path, path: path}, false
	release := func() bool {
		if held.oneOfMany = many; many {
			held.name = fmt.Sprintf("%s:%d", path, held.object.Line)
		}
		return yield(held)
	}
	var failure error
	for object, err := range textfile.Objects(whole) {
		if failure = err; err != nil {
			break
		}
		if many = held.object.Text != nil; many && !release() {
			return nil
		}
		held.object = object
	}
	if held.object.Text == nil {
		return exit.InFile(path, cmp.Or(failure, errors.New("there is no record in it")))
	}
	if !release() {
		return nil
	}
	return exit.InFile(path, failure)
}
