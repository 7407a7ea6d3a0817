package canon

import (
	"crypto/sha256"
)

// Sum returns the SHA-256 of what [Value.AppendFiltered] writes.
func (v Value) Sum(alg Algorithm, keep func(name string) bool) (sum [sha256.Size]byte, err error) {
	buffer := buffers.Get().(*buffer)
	defer buffer.release()
	if buffer.text, err = v.AppendFiltered(buffer.text, alg, keep); err != nil {
		return sum, err
	}
	return sha256.Sum256(buffer.text), nil
}
