package anchor

import (
	"cmp"
	"crypto/sha256"
	"io"

	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/internal/textfile"
)

// File is the scheme kedge.file: the SHA-256 of an artifact's bytes, as sha256sum
// prints it. It streams, so any size will do.
type File struct{}

// Name implements [Scheme].
func (File) Name() string { return "kedge.file" }

// Digest implements [Scheme].
func (s File) Digest(artifact io.Reader) (Digest, error) {
	hash := sha256.New()
	if _, err := io.Copy(hash, artifact); err != nil {
		return Digest{}, err
	}
	return NewDigest(s.Name(), [sha256.Size]byte(hash.Sum(nil))), nil
}

// DigestFile returns the kedge.file digest of the file at path. For another scheme,
// call [Schemes.DigestFile].
func DigestFile(path string) (Digest, error) { return Builtin().DigestFile(File{}.Name(), path) }

// JSON is the scheme kedge.json: the SHA-256 of a document's RFC 8785 form, which
// white space, member order and the file's encoding do not change. A document with a
// number of which that form would lose digits, such as a 64-bit id, has no digest:
// anchor it as a [File].
type JSON struct{}

// Name implements [Scheme].
func (JSON) Name() string { return "kedge.json" }

// Digest implements [Scheme].
func (s JSON) Digest(artifact io.Reader) (Digest, error) {
	document, err := readJSON(artifact)
	if err != nil {
		return Digest{}, err
	}
	return canonicalDigest(s.Name(), document)
}

func readJSON(artifact io.Reader) (canon.Value, error) {
	text, err := textfile.ReadAll(artifact)
	if err != nil {
		return canon.Value{}, err
	}
	document, err := canon.Parse(text)
	if err != nil {
		return document, contentError{err}
	}
	return document, nil
}

func canonicalDigest(scheme string, v canon.Value) (Digest, error) {
	sum, err := v.Sum(canon.RFC8785, nil)
	if err := cmp.Or(err, v.CheckExact()); err != nil {
		return Digest{}, contentError{err}
	}
	return NewDigest(scheme, sum), nil
}
