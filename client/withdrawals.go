package client

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/moby/sys/atomicwriter"

	"github.com/kedge-acdp/kedge/trust"
)

// MemoryIn returns a trust.Memory that is kept in a folder, for its owner alone.
// Any number of processes can share it.
func MemoryIn(folder string) trust.Memory { return memoryFolder(folder) }

// A memoryFolder holds SUBJECT/FACT.json, each named by its SHA-256. So writers need
// no lock, and a damaged file shows.
type memoryFolder string

const factSuffix = ".json"

func nameOf(text []byte) string {
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:])
}

func (m memoryFolder) of(subject string) string {
	return filepath.Join(string(m), nameOf([]byte(subject)))
}

func (m memoryFolder) Remember(subject string, fact []byte) error {
	file := filepath.Join(m.of(subject), nameOf(fact)+factSuffix)
	if known, err := os.ReadFile(file); err == nil && bytes.Equal(known, fact) {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		return err
	}
	return atomicwriter.WriteFile(file, fact, 0o600)
}

func (m memoryFolder) Recall(subject string) (facts [][]byte, damage error) {
	folder := m.of(subject)
	entries, err := os.ReadDir(folder)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("the withdrawals that were seen before cannot be read: %w", err)
	}
	for _, entry := range entries {
		name, isFact := strings.CutSuffix(entry.Name(), factSuffix)
		if !isFact || len(name) != 2*sha256.Size {
			continue // a write in progress
		}
		file := filepath.Join(folder, entry.Name())
		if fact, err := os.ReadFile(file); err == nil && nameOf(fact) == name {
			facts = append(facts, fact)
		} else {
			damage = fmt.Errorf("%s held a withdrawal and is damaged; restore it, or remove it to forget that", file)
		}
	}
	return facts, damage
}

// BatchMemoryIn is MemoryIn for one run over very many records, of which few are
// withdrawn. It spares each a look at the disk, and so may take a second to see what
// another process saves meanwhile.
func BatchMemoryIn(folder string) trust.Memory {
	return &batchMemory{memoryFolder: memoryFolder(folder)}
}

type batchMemory struct {
	memoryFolder

	mu       sync.Mutex
	recalls  int
	subjects map[[sha256.Size]byte]bool // nil while they are not known
	listedAt time.Time
}

// A listing of the folder pays off only after so many recalls.
const recallsBeforeListing, listingLifetime = 100, time.Second

func (m *batchMemory) Remember(subject string, fact []byte) error {
	err := m.memoryFolder.Remember(subject, fact)
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.subjects != nil {
		m.subjects[sha256.Sum256([]byte(subject))] = true
	}
	return err
}

func (m *batchMemory) Recall(subject string) ([][]byte, error) {
	if !m.mayHave(sha256.Sum256([]byte(subject))) {
		return nil, nil
	}
	return m.memoryFolder.Recall(subject)
}

func (m *batchMemory) mayHave(subject [sha256.Size]byte) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.recalls++; m.recalls > recallsBeforeListing && time.Since(m.listedAt) > listingLifetime {
		m.subjects, m.listedAt = m.listSubjects(), time.Now()
	}
	return m.subjects == nil || m.subjects[subject]
}

// listSubjects returns nil if the folder cannot be read.
func (m memoryFolder) listSubjects() map[[sha256.Size]byte]bool {
	entries, err := os.ReadDir(string(m))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	subjects := make(map[[sha256.Size]byte]bool, len(entries))
	for _, entry := range entries {
		if sum, _ := hex.DecodeString(entry.Name()); len(sum) == sha256.Size {
			subjects[[sha256.Size]byte(sum)] = true
		}
	}
	return subjects
}
