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

type Hashes struct {
	Arguments, Result, RequestID string
	Ambiguous                    error
}

// Hash leaves the id's hash empty where the request has no id, or one that its
// hash could not tell from another.
func Hash(salt []byte, request, result canon.Value) (hashes Hashes, err error) {
	hash := func(value canon.Value, keep func(string) bool) string {
		text, failure := value.AppendFiltered(slices.Clone(salt), canon.RFC8785, keep)
		err = cmp.Or(err, failure)
		return acdp.FormatHash(sha256.Sum256(text))
	}
	arguments := request.Get("params").Get("arguments")
	if !arguments.Exists() {
		arguments, _ = canon.Parse([]byte("{}"))
	}
	hashes.Arguments, hashes.Result = hash(arguments, nil), hash(result, IsHashed)
	if inexact := cmp.Or(arguments.CheckExact(), checkHashedNumbers(result)); inexact != nil {
		hashes.Ambiguous = fmt.Errorf("%w: %w", ErrAmbiguousHash, inexact)
	}
	if id := request.Get("id"); id.Exists() && id.CheckExact() == nil {
		hashes.RequestID = hash(id, nil)
	}
	return hashes, err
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
