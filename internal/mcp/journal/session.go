package journal

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"

	"github.com/gofrs/flock"

	"github.com/kedge-acdp/kedge/acdp"
)

// A Guard is what another process must know to finish a guard's work. Its form is
// stored on disk.
type Guard struct {
	Registry     string          `json:"registry"` // a URL
	Authority    string          `json:"authority"`
	Signer       string          `json:"signer"`
	Visibility   acdp.Visibility `json:"visibility"`
	Audience     []string        `json:"audience,omitempty"`
	EndpointHash string          `json:"endpoint_hash"`
}

// A Session is the calls of one run of a guard. It is safe for concurrent use.
type Session struct {
	Guard
	journal *Journal
	id      int64
	lock    *flock.Flock

	flushing  sync.Mutex
	mu        sync.Mutex
	published []Entry // since the last Flush
}

func (j *Journal) session(id int64, guard Guard) *Session {
	lock := flock.New(filepath.Join(filepath.Dir(j.path), fmt.Sprintf("session-%x.lock", id)))
	return &Session{Guard: guard, journal: j, id: id, lock: lock}
}

// Start begins a session, which the caller holds until Close.
func (j *Journal) Start(guard Guard) (*Session, error) {
	s := j.session(rand.Int64(), guard) //nolint:gosec // It only has to differ from the others.
	// The lock comes first, or the session would look abandoned.
	if err := s.lock.Lock(); err != nil {
		return nil, j.named(err)
	}
	text, _ := json.Marshal(guard) // of strings
	if _, err := j.db.Exec("INSERT INTO sessions VALUES (?, ?)", s.id, string(text)); err != nil {
		return nil, j.named(errors.Join(err, s.removeLock()))
	}
	return s, nil
}

// Sessions returns those that are running or have calls left. The caller holds none
// of them: see Adopt.
func (j *Journal) Sessions() (sessions []*Session, err error) {
	rows, err := j.db.Query("SELECT id, guard FROM sessions")
	if err != nil {
		return nil, j.named(err)
	}
	defer rows.Close()
	for rows.Next() {
		var (
			id    int64
			text  []byte
			guard Guard
		)
		if err := errors.Join(rows.Scan(&id, &text), json.Unmarshal(text, &guard)); err != nil {
			return nil, j.named(err)
		}
		sessions = append(sessions, j.session(id, guard))
	}
	return sessions, j.named(rows.Err())
}

// Adopt takes over a session that no process holds, until Close.
func (s *Session) Adopt() (adopted bool, err error) {
	if adopted, err = s.lock.TryLock(); !adopted {
		return false, s.journal.named(err)
	}
	if err := s.Interrupt(); err != nil {
		return false, errors.Join(err, s.lock.Close())
	}
	return true, nil
}

// Interrupt says that the session's guard will see no more answers, and so makes
// each call due that was waiting for one.
func (s *Session) Interrupt() error {
	_, err := s.journal.db.Exec(`UPDATE pending SET due_at = 1, outcome = iif(outcome = 'running', 'interrupted', outcome)
		WHERE session = ? AND due_at != 1 AND problem = ''`, s.id)
	return s.journal.named(err)
}

// Redirect changes where the session's records go.
func (s *Session) Redirect(registry, authority string) error {
	s.Registry, s.Authority = registry, authority
	text, _ := json.Marshal(s.Guard) // of strings
	_, err := s.journal.db.Exec("UPDATE sessions SET guard = ? WHERE id = ?", string(text), s.id)
	return s.journal.named(err)
}

// Close lets go of the session, and deletes it if all its calls are published.
func (s *Session) Close() error {
	unsaved := s.Flush()
	isDone, err := changed(s.journal.db.Exec("DELETE FROM sessions WHERE id = ?1 AND NOT EXISTS (SELECT 1 FROM pending WHERE session = ?1)", s.id))
	if isDone {
		return errors.Join(unsaved, s.removeLock())
	}
	return errors.Join(unsaved, s.journal.named(err), s.lock.Close())
}

func (s *Session) removeLock() error {
	err := s.lock.Close()
	_ = os.Remove(s.lock.Path()) // an empty file does no harm
	return err
}

// A Backlog counts the calls of a session that failed to be published, or outlived their guard.
type Backlog struct {
	Calls   int
	Problem string // of one of them
}

// Backlog may be asked of a session that the caller does not hold.
func (s *Session) Backlog() (backlog Backlog, err error) {
	const count = `SELECT count(*), coalesce(max(problem), '') FROM pending WHERE session = ? AND (problem != '' OR due_at = 1)`
	err = s.journal.db.QueryRow(count, s.id).Scan(&backlog.Calls, &backlog.Problem)
	return backlog, s.journal.named(err)
}
