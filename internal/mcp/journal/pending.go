package journal

import (
	"math"
	"time"
)

var (
	addPending   = insertInto("pending", "session", "due_at", "problem")
	addPublished = insertInto("published", "ctx_id") + " ON CONFLICT DO NOTHING"
)

const removePending = "DELETE FROM pending WHERE started_at = ? AND id = ?"

const settlePending = `UPDATE pending SET ended_at = ?, version = ?, definition = ?, outcome = ?, detail = ?,
	salt = ?, arguments_hash = ?, request_id_hash = ?, result_digest = ?, content_hash = ?, request = ?, due_at = ?, problem = ?
	WHERE started_at = ? AND id = ? AND request IS NULL`

// Add enters a call.
func (s *Session) Add(e Entry) error {
	_, err := s.journal.addPending.Exec(e.values(s.id, milliseconds(e.DueAt), "")...)
	return s.journal.named(err)
}

// Settle writes what became of a call. It reports false, and changes nothing, if the
// call already has a signed record: so none gets two.
func (s *Session) Settle(e Entry) (bool, error) {
	settled, err := changed(s.journal.settlePending.Exec(milliseconds(e.EndedAt), e.Version, e.Definition, string(e.Outcome), e.Detail,
		e.Salt, e.ArgumentsHash, e.RequestIDHash, e.ResultDigest, e.ContentHash, e.Request, milliseconds(e.DueAt), e.Problem,
		milliseconds(e.StartedAt), e.ID))
	return settled, s.journal.named(err)
}

// Postpone writes that an attempt to publish failed, and when the next is due.
func (s *Session) Postpone(e Entry) error {
	_, err := s.journal.db.Exec("UPDATE pending SET due_at = ?, problem = ?, result_digest = ? WHERE started_at = ? AND id = ?",
		milliseconds(e.DueAt), e.Problem, e.ResultDigest, milliseconds(e.StartedAt), e.ID)
	return s.journal.named(err)
}

// Unsigned returns the next calls after one that are due and have no record.
func (s *Session) Unsigned(now time.Time, after Entry, limit int) ([]Entry, error) {
	return s.due("request IS NULL", now, after, limit)
}

// Unsent returns the next calls after one whose records are due.
func (s *Session) Unsent(now time.Time, after Entry, limit int) ([]Entry, error) {
	return s.due("request IS NOT NULL", now, after, limit)
}

func (s *Session) due(condition string, now time.Time, after Entry, limit int) ([]Entry, error) {
	from := after.StartedAt.UnixMilli()
	if after.ID == "" {
		from = math.MinInt64
	}
	entries, err := readEntries(s.journal.db.Query(
		fromPending+" WHERE (started_at, id) > (?, ?) AND session = ? AND due_at BETWEEN 1 AND ? AND "+condition+" ORDER BY started_at, id LIMIT ?",
		from, after.ID, s.id, now.UnixMilli(), limit))
	return entries, s.journal.named(err)
}

// Published notes that the registry has a call's record, for the next Flush. If that
// never comes, whoever adopts the session finds the record at the registry.
func (s *Session) Published(entries ...Entry) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.published = append(s.published, entries...)
}

// Flush writes what Published has noted, and puts all that was written on the disk.
func (s *Session) Flush() error {
	s.flushing.Lock()
	defer s.flushing.Unlock()
	s.mu.Lock()
	entries := s.published
	s.published = nil
	s.mu.Unlock()
	if err := s.journal.archive(entries); err != nil {
		s.Published(entries...)
		return s.journal.named(err)
	}
	return s.journal.named(s.journal.sync())
}

func (j *Journal) archive(entries []Entry) error {
	if len(entries) == 0 {
		return nil
	}
	tx, err := j.db.Begin()
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // It does nothing after a commit.
	add, remove := tx.Stmt(j.addPublished), tx.Stmt(j.removePending)
	for _, e := range entries {
		if _, err := add.Exec(e.values(string(e.Record))...); err != nil {
			return err
		}
		if _, err := remove.Exec(milliseconds(e.StartedAt), e.ID); err != nil {
			return err
		}
	}
	return tx.Commit()
}
