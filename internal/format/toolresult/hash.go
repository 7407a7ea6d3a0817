package toolresult

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
)

// ErrAmbiguousHash marks a call whose hashes are also those of a call with other numbers.
var ErrAmbiguousHash = errors.New("its hash would fit another number too")

// Hashes are those of one call, under one salt.
type Hashes struct {
	Arguments, Result, RequestID string
	Ambiguous                    error
}

// Hash returns all of a call's hashes.
func Hash(salt []byte, request, result canon.Value) (hashes Hashes, err error) {
	if hashes, err = HashRequest(salt, request); err == nil {
		hashes.Result, err = hash(salt, result, IsHashed)
	}
	hashes.Ambiguous = cmp.Or(hashes.Ambiguous, ambiguous(checkHashedNumbers(result)))
	return hashes, err
}

// HashRequest leaves the id's hash empty where the request has no id, or one that its
// hash could not tell from another.
func HashRequest(salt []byte, request canon.Value) (hashes Hashes, err error) {
	arguments := request.Get("params").Get("arguments")
	if !arguments.Exists() {
		arguments, _ = canon.Parse([]byte("{}"))
	}
	hashes.Ambiguous = ambiguous(arguments.CheckExact())
	hashes.Arguments, err = hash(salt, arguments, nil)
	if id := request.Get("id"); err == nil && id.Exists() && id.CheckExact() == nil {
		hashes.RequestID, err = hash(salt, id, nil)
	}
	return hashes, err
}

// Digest returns a result's hash without a salt, or "" if it has no canonical form.
// It must not be published.
func Digest(result canon.Value) string {
	digest, _ := hash(nil, result, IsHashed)
	return digest
}

func hash(salt []byte, value canon.Value, keep func(member string) bool) (string, error) {
	text, err := value.AppendFiltered(slices.Clone(salt), canon.RFC8785, keep)
	if err != nil {
		return "", err
	}
	return acdp.FormatHash(sha256.Sum256(text)), nil
}

func ambiguous(inexact error) error {
	if inexact == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", ErrAmbiguousHash, inexact)
}

func checkHashedNumbers(result canon.Value) error {
	for name, member := range result.Members() {
		if err := member.CheckExact(); err != nil && IsHashed(name) {
			return err
		}
	}
	return nil
}

// IsHashed reports whether a member of a result is covered by its hash.
func IsHashed(member string) bool {
	return member == "content" || member == "structuredContent" || member == "isError"
}
