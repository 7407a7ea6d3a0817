package trust

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/cache"
	"github.com/kedge-acdp/kedge/internal/parallel"
)

// StageSources is the verdict of a strict Policy on all that a record derives from.
const StageSources acdp.Stage = "sources"

// ErrFallenSource marks a record that derives, at any depth, from one that does not stand.
var ErrFallenSource = errors.New("it rests on a source that does not stand")

// maxSources bounds the records that are read below one record.
const maxSources = 10_000

// A source is what a walk needs to know of a record that another derives from.
type source struct {
	flaw    error // as it is held against all that rests on the source
	sources []acdp.ID
}

func newSource(id acdp.ID, flaw error, sources []acdp.ID) source {
	switch VerdictOf(flaw) {
	case No:
		flaw = refused("%w: %s: %v", ErrFallenSource, id, flaw) //nolint:errorlint // A source's retraction is not this record's.
	case Undecided:
		flaw = undecided("its source %s could not be checked: %w", id, flaw)
	}
	return source{flaw, cloneAll(sources)}
}

// cloneAll lets go of the document that some texts are part of.
func cloneAll[T ~string](texts []T) []T {
	clones := make([]T, len(texts))
	for i, text := range texts {
		clones[i] = T(strings.Clone(string(text)))
	}
	return clones
}

// A sourceWalk goes through all that one record derives from, until it meets a no.
type sourceWalk struct {
	// via has each source that was reached, with the record that led to it.
	via     map[acdp.ID]acdp.ID
	culprit acdp.ID
	flaw    error
}

func walkSources(record *acdp.Record, examine func(acdp.ID) source) *sourceWalk {
	w := &sourceWalk{via: map[acdp.ID]acdp.ID{}}
	for level := w.reach("", record.DerivedFrom()); len(level) > 0; {
		var next []acdp.ID
		rest := level
		for found := range parallel.Window(slices.Values(level), Parallelism, func(acdp.ID) int { return 1 }, examine) {
			id := rest[0]
			if rest = rest[1:]; VerdictOf(found.flaw) == No {
				w.culprit, w.flaw = id, found.flaw
				return w
			}
			w.doubt(id, found.flaw)
			next = append(next, w.reach(id, found.sources)...)
		}
		level = next
	}
	return w
}

// reach returns those of a record's sources that are new.
func (w *sourceWalk) reach(from acdp.ID, sources []acdp.ID) (news []acdp.ID) {
	for _, id := range sources {
		if _, seen := w.via[id]; seen {
			continue
		}
		if len(w.via) == maxSources {
			w.doubt(from, fmt.Errorf("it rests on more than %d records: %w", maxSources, errTooMany))
			break
		}
		w.via[id], news = from, append(news, id)
	}
	return news
}

func (w *sourceWalk) doubt(id acdp.ID, reason error) {
	if w.flaw == nil && reason != nil {
		w.culprit, w.flaw = id, reason
	}
}

func (w *sourceWalk) conclude(report *acdp.Report) {
	detail := "all stand"
	if len(w.via) == 0 {
		detail = "it has none"
	}
	report.Add(StageSources, w.flaw, detail)
}

// knownSources holds what an operation has learnt, since many records share their sources.
type knownSources struct {
	*cache.Memo[sourceAt, source]
	// inWork bounds the records in memory, however many walks there are.
	inWork *semaphore.Weighted
}

type sourceAt struct {
	id        acdp.ID
	operation int64
}

func newKnownSources(now func() time.Time) knownSources {
	return knownSources{cache.NewMemo[sourceAt, source](freshness, now), semaphore.NewWeighted(Parallelism)}
}

// CheckSources adds the verdict that a strict policy needs, and does nothing under
// another. Decide and Gate include it. Call it before Tally.Check.
func (d *Decider) CheckSources(ctx context.Context, policy Policy, report *acdp.Report) {
	if !policy.Strict || report.Authentic() == nil || VerdictOf(report.Err()) == No {
		return
	}
	ctx = operation(ctx)
	at := func(id acdp.ID) sourceAt { return sourceAt{id, operationStart(ctx).UnixNano()} }
	walk := walkSources(report.Authentic(), func(id acdp.ID) source {
		found, err := d.sources.Get(ctx, at(id), func(detached context.Context) (source, error) {
			if err := d.sources.inWork.Acquire(ctx, 1); err != nil {
				return source{}, err
			}
			defer d.sources.inWork.Release(1)
			return d.examineSource(detached, id), nil
		})
		return source{cmp.Or(err, found.flaw), found.sources}
	})
	walk.conclude(report)

	// What is settled ends the next walk, or a long chain would take quadratic time.
	for id := walk.culprit; id != ""; id = walk.via[id] {
		d.sources.Put(at(id), source{flaw: walk.flaw})
	}
	if walk.flaw == nil {
		for id := range walk.via {
			d.sources.Put(at(id), source{})
		}
	}
}

func (d *Decider) examineSource(ctx context.Context, id acdp.ID) source {
	report := d.Verify(ctx, id)
	if record := report.Authentic(); record != nil {
		return newSource(id, report.Err(), record.DerivedFrom())
	}
	return newSource(id, report.Err(), nil)
}

// checkStrict keeps a caller who has left out CheckSources from a yes.
func (p Policy) checkStrict(report *acdp.Report) {
	if p.Strict && report.Err() == nil && report.Check(StageSources).Outcome == acdp.Unchecked {
		report.Add(StageSources, errors.New("the policy is strict, and the record's sources were not checked"), "")
	}
}
