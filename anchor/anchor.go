// Package anchor ties records to the artifacts that they are about, as
// RFC-ACDP-0016 describes.
//
// An anchor is a scheme's name and a digest under that scheme. To write one, take
// an artifact's [Digest], as [DigestFile] does, and put [Digest.Anchor] in a draft.
// To check one, call [Schemes.Check], or [Digest.Check] for many anchors against one
// artifact; [canon.From] turns an [acdp.Anchor] into their argument. The
// [Verdict] is about the artifact alone: it never changes whether the record is
// authentic. An anchor's uri is never fetched.
//
// [Builtin] returns the schemes of this package. To add one, implement [Scheme] and
// append it.
package anchor

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
)

// A Scheme is one way to digest an artifact.
type Scheme interface {
	// Name is the anchor's scheme, such as "kedge.file".
	Name() string

	// Digest reads an artifact to its end. If the content is at fault, and not the
	// reading, the error wraps ErrCannotVerify.
	Digest(artifact io.Reader) (Digest, error)
}

// ErrCannotVerify marks an artifact that has no digest under a scheme: the scheme
// or its version is unknown, or the content is not what the scheme covers.
var ErrCannotVerify = errors.New("cannot verify")

// A contentError is an ErrCannotVerify that reads as its cause alone.
type contentError struct{ error }

func (e contentError) Unwrap() []error { return []error{e.error, ErrCannotVerify} }

func cannotVerify(format string, args ...any) error {
	return contentError{fmt.Errorf(format, args...)}
}

// A Verdict says whether an artifact is the one that an anchor names.
type Verdict string

// The verdicts.
const (
	Match        Verdict = "match"
	Mismatch     Verdict = "mismatch"
	CannotVerify Verdict = "cannot_verify"
)

// A Digest identifies an artifact under a scheme.
type Digest struct {
	Scheme string
	Hash   string         // "sha256:" and 64 lower-case hex digits; empty if there is none
	Extra  map[string]any // further members of the anchor

	// byAlgorithm holds a tool's hash for each hash_alg that an anchor may name.
	byAlgorithm map[canon.Algorithm]string
}

const hashPrefix = "sha256:"

// NewDigest returns the digest with this SHA-256 sum.
func NewDigest(scheme string, sum [sha256.Size]byte) Digest {
	return Digest{Scheme: scheme, Hash: hashPrefix + hex.EncodeToString(sum[:])}
}

// ValidScheme reports whether name has the form of a scheme, known or not.
func ValidScheme(name string) bool { return acdp.IsScheme(name) }

// ParseDigest reads "sha256:HEX", in either case, as a digest under any scheme.
func ParseDigest(scheme, hash string) (Digest, error) {
	if !ValidScheme(scheme) {
		return Digest{}, fmt.Errorf("%q is not a scheme: it must be lower-case words joined by dots", scheme)
	}
	digits, prefixed := strings.CutPrefix(strings.ToLower(hash), hashPrefix)
	sum, err := hex.DecodeString(digits)
	if !prefixed || err != nil || len(sum) != sha256.Size {
		return Digest{}, errors.New("a digest must be sha256: and 64 hexadecimal digits")
	}
	return NewDigest(scheme, [sha256.Size]byte(sum)), nil
}

// Anchor returns the anchor for d, for the Anchors of an [acdp.Draft].
func (d Digest) Anchor() acdp.Anchor {
	return acdp.Anchor{Scheme: d.Scheme, Hash: d.Hash, Extra: maps.Clone(d.Extra)}
}

// Hashes returns every content_hash that an anchor for this artifact may carry, for
// looking it up. Only a tool can have more than one: a hash for each algorithm.
func (d Digest) Hashes() []string {
	if d.Hash == "" {
		return nil
	}
	hashes := []string{d.Hash}
	for _, hash := range d.byAlgorithm {
		if hash != d.Hash {
			hashes = append(hashes, hash)
		}
	}
	return hashes
}

// Check compares d with one element of a record's anchors. An anchor of another
// scheme is a mismatch even if the hashes are equal. The anchor's hash is compared
// as it is written, and a tool's under the anchor's own hash_alg.
func (d Digest) Check(anchor canon.Value) Verdict {
	hash := d.Hash
	if d.byAlgorithm != nil {
		hash = d.byAlgorithm[algorithmOf(anchor)]
	}
	switch {
	case anchor.Get("scheme").Text() != d.Scheme:
		return Mismatch
	case hash == "":
		return CannotVerify
	case anchor.Get("content_hash").Text() == hash:
		return Match
	}
	return Mismatch
}

// Schemes is a set of schemes. Of two with one name, the later is used.
type Schemes []Scheme

// Builtin returns a new set of this package's schemes.
func Builtin() Schemes {
	return Schemes{File{}, Dir{}, GitCommit{}, OCI{}, JSON{}, MCPTool{}, MCPLock{}, MACPCommitment{}, SeamDecision{}}
}

// Names returns the schemes' names, sorted.
func (s Schemes) Names() []string {
	names := make([]string, len(s))
	for i, scheme := range s {
		names[i] = scheme.Name()
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Digest digests an artifact under the named scheme. Beside an error it returns a
// digest without a hash, which checks as [CannotVerify].
func (s Schemes) Digest(name string, artifact io.Reader) (Digest, error) {
	for _, scheme := range slices.Backward(s) {
		if scheme.Name() != name {
			continue
		}
		digest, err := scheme.Digest(artifact)
		if err != nil {
			return Digest{Scheme: name}, err
		}
		return digest, nil
	}
	return Digest{Scheme: name}, cannotVerify("unknown scheme %q: the known ones are %s", name, strings.Join(s.Names(), ", "))
}

// DigestFile is [Schemes.Digest] of the file at path.
func (s Schemes) DigestFile(name, path string) (Digest, error) {
	file, err := os.Open(path)
	if err != nil {
		return Digest{Scheme: name}, err
	}
	defer file.Close()
	digest, err := s.Digest(name, file)
	if err != nil {
		return digest, fmt.Errorf("%s: %w", path, err)
	}
	return digest, nil
}

// Check digests an artifact under an anchor's scheme and compares the two. The
// error says why, whenever the verdict is [CannotVerify].
func (s Schemes) Check(anchor canon.Value, artifact io.Reader) (Verdict, error) {
	digest, err := s.Digest(anchor.Get("scheme").Text(), artifact)
	verdict := digest.Check(anchor)
	if verdict == CannotVerify && err == nil {
		err = cannotVerify("the artifact has no hash under the anchor's hash_alg")
	}
	return verdict, err
}
