package toolresult

import (
	"cmp"

	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/internal/format/provenance"
)

// Hashes are those of one call, under one salt.
type Hashes struct {
	Arguments, Result, RequestID string
	Ambiguous                    error
}

// Hash returns all of a call's hashes.
func Hash(salt []byte, request, result canon.Value) (hashes Hashes, err error) {
	if hashes, err = HashRequest(salt, request); err == nil {
		hashes.Result, err = provenance.Hash(salt, result, IsHashed)
	}
	hashes.Ambiguous = cmp.Or(hashes.Ambiguous, provenance.Ambiguous(checkHashedNumbers(result)))
	return hashes, err
}

// HashRequest leaves the id's hash empty where the request has no id, or one that its
// hash could not tell from another.
func HashRequest(salt []byte, request canon.Value) (hashes Hashes, err error) {
	arguments := request.Get("params").Get("arguments")
	if !arguments.Exists() {
		arguments, _ = canon.Parse([]byte("{}"))
	}
	hashes.Ambiguous = provenance.Ambiguous(arguments.CheckExact())
	hashes.Arguments, err = provenance.Hash(salt, arguments, nil)
	if id := request.Get("id"); err == nil && id.Exists() && id.CheckExact() == nil {
		hashes.RequestID, err = provenance.Hash(salt, id, nil)
	}
	return hashes, err
}

// Digest returns a result's hash without a salt, or "" if it has no canonical form.
// It must not be published.
func Digest(result canon.Value) string {
	digest, _ := provenance.Hash(nil, result, IsHashed)
	return digest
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
