package contracthash

import (
	"crypto/sha256"
	"hash"
	"slices"
	"sync"

	"github.com/kedge-acdp/kedge/canon"
)

// appendSums appends the canon.Value.Sum of each value to dst, in less time than a call
// for each would take. After an error it returns dst as it was.
func appendSums(dst [][sha256.Size]byte, values []canon.Value, alg canon.Algorithm, keep func(name string) bool) (_ [][sha256.Size]byte, err error) {
	if _, err := canon.ParseAlgorithm(string(alg)); err != nil {
		return dst, err
	}
	hasher := hashers.Get().(*hasher)
	defer hasher.release()
	out := slices.Grow(dst, len(values))
	group := make([][]byte, 0, lanes)
	for i, v := range values {
		start := len(hasher.text)
		if hasher.text, err = v.AppendFiltered(hasher.text, alg, keep); err != nil {
			return dst, err
		}
		group = append(group, hasher.text[start:])
		if len(group) == lanes || len(hasher.text) >= groupSize || i == len(values)-1 {
			out = append(out, hasher.sum(group)...)
			group, hasher.text = group[:0], hasher.text[:0]
		}
	}
	return out, nil
}

// A hasher hashes several texts in turns. Each round of SHA-256 waits for the one
// before, so one text leaves a core half idle; in short turns, the core starts on the
// next text before it has finished with the last.
type hasher struct {
	text   []byte // of one group
	states [lanes]hash.Hash
	sums   [lanes][sha256.Size]byte
}

const (
	lanes     = 16
	turn      = 2 * sha256.BlockSize
	groupSize = 256 << 10 // so that large values are not all held at once

	maxPooledBytes = 2 << 20
)

var hashers = sync.Pool{New: func() any {
	h := new(hasher)
	for i := range h.states {
		h.states[i] = sha256.New()
	}
	return h
}}

func (h *hasher) release() {
	if cap(h.text) <= maxPooledBytes {
		h.text = h.text[:0]
		hashers.Put(h)
	}
}

// sum returns the SHA-256 of each text, in a slice that the next call overwrites.
func (h *hasher) sum(texts [][]byte) [][sha256.Size]byte {
	for at, left := 0, len(texts); left > 0; at += turn {
		for i, text := range texts {
			switch {
			case at < len(text):
				h.states[i].Write(text[at:min(at+turn, len(text))])
			case at < len(text)+turn: // the turn after its last
				h.states[i].Sum(h.sums[i][:0])
				h.states[i].Reset()
				left--
			}
		}
	}
	return h.sums[:len(texts)]
}
