package contracthash

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"maps"
	"sync"
	"time"
)

// A ReplayStore remembers which tokens are spent. The nodes of one server must share
// one, such as a table with a unique key.
type ReplayStore interface {
	// Spend marks id as spent for at least the time keep. Of all calls with one id
	// in that time, concurrent or not, at most one reports fresh.
	Spend(ctx context.Context, id string, keep time.Duration) (fresh bool, err error)
}

// A MemoryStore is a [ReplayStore] for one process. Its zero value is ready to use.
type MemoryStore struct {
	// Limit is the most ids that it holds; 0 means a million. When full it fails,
	// since forgetting an id would allow a replay.
	Limit int

	Now func() time.Time // nil means time.Now

	mutex     sync.Mutex
	until     map[[sha256.Size]byte]time.Time
	nextSweep time.Time
}

// sweepInterval is also how long an id outlives its time, which covers a token
// that expires between its check and Spend.
const sweepInterval = time.Minute

// Spend implements [ReplayStore].
func (s *MemoryStore) Spend(_ context.Context, id string, keep time.Duration) (bool, error) {
	key, now := sha256.Sum256([]byte(id)), timeFrom(s.Now)
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.until == nil {
		s.until = make(map[[sha256.Size]byte]time.Time)
	}
	if now.After(s.nextSweep) {
		maps.DeleteFunc(s.until, func(_ [sha256.Size]byte, until time.Time) bool { return now.After(until) })
		s.nextSweep = now.Add(sweepInterval)
	}
	if _, spent := s.until[key]; spent {
		return false, nil
	}
	if len(s.until) >= cmp.Or(s.Limit, 1_000_000) {
		return false, errors.New("the replay store is full")
	}
	s.until[key] = now.Add(keep).Add(sweepInterval)
	return true, nil
}
