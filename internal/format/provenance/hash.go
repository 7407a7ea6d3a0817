package provenance

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
)

// The sizes in a record.
const (
	SaltSize = 32   // bytes
	MaxTitle = 500  // characters
	MaxCited = 1000 // ctx_ids
)

// Hash returns the hash of the salt, which may be empty, followed by the canonical
// form of value. A keep that is not nil picks the members of value.
func Hash(salt []byte, value canon.Value, keep func(member string) bool) (string, error) {
	text, err := value.AppendFiltered(slices.Clone(salt), canon.RFC8785, keep)
	if err != nil {
		return "", err
	}
	return acdp.FormatHash(sha256.Sum256(text)), nil
}

// ErrAmbiguousHash marks a value whose hash is also that of a value with other numbers.
var ErrAmbiguousHash = errors.New("its hash would fit another number too")

// Ambiguous marks an error of canon.Value.CheckExact as ErrAmbiguousHash.
func Ambiguous(inexact error) error {
	if inexact == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", ErrAmbiguousHash, inexact)
}

// Truncate returns the first characters of text. It also replaces a lone surrogate,
// with which nothing could be signed.
func Truncate(text string, characters int) string {
	text = strings.ToValidUTF8(text, "\uFFFD")
	for offset := range text {
		if characters--; characters < 0 {
			return text[:offset]
		}
	}
	return text
}
