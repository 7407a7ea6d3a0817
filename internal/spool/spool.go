// Package spool keeps values by key in a temporary file, in constant memory.
package spool

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"iter"
	"os"
	"slices"
	"sync"
)

// The file is a hash table whose chains are on disk. An entry is the position of the
// one before it in its bucket, the length of its value, the hash of its key, and the value.
const (
	buckets                       = 1 << 20
	lengthAt, hashAt, headerBytes = 8, 16, 32
	bufferBytes                   = 1 << 20
)

type keyHash [headerBytes - hashAt]byte

func (h keyHash) bucket() uint32 { return binary.BigEndian.Uint32(h[:]) % buckets }

// A Spool is safe for concurrent use. It keeps its first failure for Err.
type Spool struct {
	file *os.File
	salt string // so that nobody can fill one bucket

	mu      sync.RWMutex
	newest  []int64 // by bucket; 0 is no position
	written int64
	buffer  []byte // what follows the written bytes
	err     error
}

// New returns an empty Spool, whose file only its owner can read.
func New() (*Spool, error) {
	file, err := os.CreateTemp("", "kedge-spool-")
	if err != nil {
		return nil, fmt.Errorf("a temporary file is needed: %w", err)
	}
	// Where an open file can be removed, not even a kill leaves it behind.
	_ = os.Remove(file.Name())
	return &Spool{file: file, salt: rand.Text(), newest: make([]int64, buckets), written: 1}, nil
}

// Close removes the file.
func (s *Spool) Close() {
	_ = s.file.Close() // nothing in it is needed any more
	_ = os.Remove(s.file.Name())
}

// Err returns why a value may have been lost, or nil.
func (s *Spool) Err() error {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.err
}

func (s *Spool) hash(key string) keyHash {
	sum := sha256.Sum256([]byte(s.salt + key))
	return keyHash(sum[:len(keyHash{})])
}

// Add gives a key one more value.
func (s *Spool) Add(key string, value []byte) {
	hash := s.hash(key)
	s.mu.Lock()
	defer s.mu.Unlock()
	position := s.written + int64(len(s.buffer))
	s.buffer = binary.BigEndian.AppendUint64(s.buffer, uint64(s.newest[hash.bucket()]))
	s.buffer = binary.BigEndian.AppendUint64(s.buffer, uint64(len(value)))
	s.buffer = append(append(s.buffer, hash[:]...), value...)
	s.newest[hash.bucket()] = position
	if len(s.buffer) >= bufferBytes {
		if _, err := s.file.WriteAt(s.buffer, s.written); err != nil {
			s.err = cmp.Or(s.err, fmt.Errorf("a temporary file cannot be written: %w", err))
		}
		s.written, s.buffer = s.written+int64(len(s.buffer)), s.buffer[:0]
	}
}

// Values yields a key's values, newest first. An error ends the sequence.
func (s *Spool) Values(key string) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		hash := s.hash(key)
		s.mu.RLock()
		position := s.newest[hash.bucket()]
		s.mu.RUnlock()
		for position != 0 {
			header, err := s.read(position, headerBytes)
			if err != nil {
				yield(nil, err)
				return
			}
			if keyHash(header[hashAt:]) == hash {
				value, err := s.read(position+headerBytes, int64(binary.BigEndian.Uint64(header[lengthAt:])))
				if !yield(value, err) || err != nil {
					return
				}
			}
			position = int64(binary.BigEndian.Uint64(header))
		}
	}
}

// Newest returns a key's last value.
func (s *Spool) Newest(key string) (value []byte, found bool, err error) {
	for value, err := range s.Values(key) {
		return value, err == nil, err
	}
	return nil, false, nil
}

func (s *Spool) read(position, length int64) ([]byte, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	switch {
	case s.err != nil || length == 0:
		return nil, s.err
	case position >= s.written:
		return slices.Clone(s.buffer[position-s.written:][:length]), nil
	}
	text := make([]byte, length)
	if _, err := s.file.ReadAt(text, position); err != nil {
		return nil, fmt.Errorf("a temporary file cannot be read: %w", err)
	}
	return text, nil
}
