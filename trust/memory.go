package trust

import (
	"bytes"
	"slices"
	"sync"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/cache"
)

// A Memory keeps facts across runs: a set for each subject, which only grows.
// It must be safe for concurrent use. Package client has one in a folder.
type Memory interface {
	// Remember adds a fact. The same fact again is no change.
	Remember(subject string, fact []byte) error
	// Recall returns a subject's facts. Beside the error for one that is damaged, it
	// returns the others.
	Recall(subject string) (facts [][]byte, err error)
}

// memory is the caller's Memory, with what could not be put there.
type memory struct {
	lasting Memory // or nil
	notify  func(string)
	warn    sync.Once

	mu    sync.RWMutex
	local map[string][][]byte

	revocations cache.Cache[string, *acdp.Revocation] // by the text of their facts
}

func newMemory(lasting Memory, notify func(string)) *memory {
	return &memory{
		lasting: lasting, notify: notify, local: map[string][][]byte{},
		revocations: cache.New[string, *acdp.Revocation](cache.Limits{Weight: maxRevocations}),
	}
}

func (m *memory) remember(subject string, fact []byte) {
	if m.lasting != nil {
		err := m.lasting.Remember(subject, fact)
		if err == nil {
			return
		}
		m.warn.Do(func() { m.notify("cannot save a withdrawal, so the next run will not know it: " + err.Error()) })
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if !slices.ContainsFunc(m.local[subject], func(known []byte) bool { return bytes.Equal(known, fact) }) {
		m.local[subject] = append(m.local[subject], fact)
	}
}

func (m *memory) recall(subject string) (facts [][]byte, damage error) {
	if m.lasting != nil {
		facts, damage = m.lasting.Recall(subject)
	}
	m.mu.RLock()
	defer m.mu.RUnlock()
	return append(facts, m.local[subject]...), acdp.WithOutcome(acdp.Undecided, damage)
}

func (m *memory) knows(subject string) bool {
	facts, _ := m.recall(subject)
	return len(facts) > 0
}
