package records

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/kedge-acdp/kedge/internal/cli/exit"
	"github.com/kedge-acdp/kedge/internal/format/export"
	"github.com/kedge-acdp/kedge/internal/textfile"
	"github.com/kedge-acdp/kedge/trust"
)

// sniffExport reports whether a file begins as an export does, and returns all of it.
func sniffExport(file io.Reader) (isExport bool, whole io.Reader) {
	var read bytes.Buffer
	for first, err := range textfile.Objects(io.TeeReader(io.LimitReader(file, maxExportHeader), &read)) {
		isExport = err == nil && export.IsHeader(first.Text)
		break
	}
	return isExport, io.MultiReader(&read, file)
}

// maxExportHeader has room for the longest search that a registry takes.
const maxExportHeader = 1 << 20

// exportedSubjects yields the records of an export, once it is known to be whole.
func (v *verifyRun) exportedSubjects(ctx context.Context, path string, file io.Reader, yield func(verifySubject) bool) error {
	if !v.offline {
		return exit.WithFix(fmt.Errorf("%s is an export, which says nothing of today", path), "verify it as it is with --offline")
	}
	opened, err := readExport(v.stdio, path, file, v.offlineConfig)
	if err != nil {
		return err
	}
	v.exports, opened.decider = append(v.exports, opened), opened.decider.Trusting(ctx, v.lists)
	if opened.Len() == 0 {
		return exit.InFile(path, errors.New("there is no record in it"))
	}
	for listed := range opened.Listings() {
		if !yield(verifySubject{name: string(listed.ID), exported: listed, export: opened, oneOfMany: opened.Len() > 1}) {
			break
		}
	}
	return nil
}

func (v *verifyRun) closeExports() {
	for _, opened := range v.exports {
		opened.Close()
	}
}

// deciderFor returns what decides on a subject.
func (v *verifyRun) deciderFor(subject verifySubject) *trust.Decider {
	if subject.export != nil {
		return subject.export.decider
	}
	return v.decider
}
