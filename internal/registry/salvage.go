package registry

import (
	"cmp"
	"context"
	"io"
	"iter"
	"slices"

	"golang.org/x/mod/sumdb/tlog"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/registry/backup"
	"github.com/kedge-acdp/kedge/internal/registry/store"
)

// Salvage is Backup for a damaged store. It writes the records whose documents can
// be read and verify, and returns all that it leaves out.
//
// No record stands in the backup that did not stand in the store. So one whose
// events are damaged is left out, and so is one whose successor is.
func Salvage(ctx context.Context, db *store.Store, to io.Writer, progress Progress) (backup.Header, []Problem, error) {
	s := &salvage{checker: newChecker(db, progress), successors: map[acdp.ID]int64{}, lastLost: -1, losses: []Problem{}}
	if err := s.begin(ctx, nil); err != nil {
		return backup.Header{}, nil, err
	}
	defer s.snapshot.Close()
	if err := s.survey(ctx); err != nil {
		return backup.Header{}, nil, err
	}
	s.leaveOutRevived()

	var tree frontier
	for _, record := range s.sound {
		if !record.isLeftOut {
			tree.add(record.leaf)
		}
	}
	header := headerOf(s.snapshot, tree.size, tree.root())
	header.LeftOut = s.snapshot.Head.TreeSize - tree.size
	return header, s.losses, writeBackup(to, header, s.kept(ctx), progress)
}

type salvage struct {
	*checker
	sound  []soundRecord // in the order of the log
	losses []Problem

	lastLost   int64
	superseded []supersededRecord
	successors map[acdp.ID]int64 // of a ctx_id, its successor's Seq
}

type soundRecord struct {
	seq       int64
	leaf      tlog.Hash
	isLeftOut bool
}

type supersededRecord struct {
	seq int64
	id  acdp.ID
	// isGuess is set if its row is lost, and with it whether it is superseded.
	isGuess bool
}

func (s *salvage) survey(ctx context.Context) error {
	size := s.snapshot.Head.TreeSize
	for e, err := range s.examineAll(ctx) {
		if err != nil {
			return err
		}
		if e.Seq < s.next || e.Seq >= size {
			continue // no place in the log is its own
		}
		s.skipTo(e.Seq)
		if s.next++; e.isAuthentic && e.EventCount == len(e.Events) && !e.Unreadable.Events {
			s.keep(e)
		} else {
			s.lastLost, s.losses = e.Seq, append(s.losses, Problem{e.name(s.authority()), e.faults[0] + s.consequence(e)})
		}
		s.progress.report(s.next, size)
	}
	s.skipTo(size)
	return nil
}

func (s *salvage) skipTo(seq int64) {
	if seq > s.next {
		s.lastLost, s.losses = seq-1, append(s.losses, Problem{entryRange(s.next, seq), "missing from the log"})
	}
	s.next = seq
}

func (s *salvage) keep(e *examined) {
	body := e.derived.body
	s.sound = append(s.sound, soundRecord{seq: e.Seq, leaf: e.derived.LeafHash})
	if body.Supersedes() != "" {
		s.successors[body.Supersedes()] = e.Seq
	}
	// A revocation counts whatever its status.
	if (e.Superseded || e.Unreadable.Row) && !body.IsRevocation() {
		s.superseded = append(s.superseded, supersededRecord{e.Seq, body.ID(), e.Unreadable.Row})
	}
}

// consequence says what else goes with a lost record, as far as its row tells.
func (s *salvage) consequence(e *examined) string {
	terms := slices.Collect(e.Terms.All())
	hasType := func(name string) bool { return slices.Contains(terms, s.terms.term(scopePublic, fieldType, name)) }
	switch {
	case hasType(acdp.TypeKeyRevocation) || hasType(acdp.TypeInterimKeyRevocation):
		return "; it revoked a key, which must be revoked again"
	case e.Withheld:
		return "; it was withheld, and its content is no longer barred"
	case e.Retracted || e.Superseded:
		return "; it was withdrawn, so any copy of it must be retracted"
	}
	return ""
}

// leaveOutRevived goes from the newest back, since each loss can cause another.
func (s *salvage) leaveOutRevived() {
	for _, record := range slices.Backward(s.superseded) {
		successor, hasSuccessor := s.successors[record.id]
		if hasSuccessor && !s.find(successor).isLeftOut || !hasSuccessor && record.isGuess && s.lastLost < record.seq {
			continue
		}
		s.find(record.seq).isLeftOut = true
		s.losses = append(s.losses, Problem{entryName(record.seq, record.id), "its successor may be lost, and without it this version would stand again"})
	}
}

func (s *salvage) find(seq int64) *soundRecord {
	i, isSound := slices.BinarySearchFunc(s.sound, seq, func(r soundRecord, seq int64) int { return cmp.Compare(r.seq, seq) })
	if !isSound {
		return &soundRecord{isLeftOut: true}
	}
	return &s.sound[i]
}

func (s *salvage) kept(ctx context.Context) iter.Seq2[*store.Entry, error] {
	return func(yield func(*store.Entry, error) bool) {
		last := int64(-1)
		for entry, err := range s.snapshot.Entries(ctx) {
			if err == nil && (entry.Seq <= last || s.find(entry.Seq).isLeftOut) {
				continue
			}
			if !yield(entry, err) || err != nil {
				return
			}
			last = entry.Seq
		}
	}
}
