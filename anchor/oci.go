package anchor

import (
	"errors"
	"io"
	"strings"
)

// OCI is the scheme kedge.oci: the digest of a container image's manifest or index.
// The image's name is no part of it, so it holds in every mirror.
type OCI struct{}

// Name implements [Scheme].
func (OCI) Name() string { return "kedge.oci" }

// Digest implements [Scheme] for a manifest's bytes.
func (s OCI) Digest(manifest io.Reader) (Digest, error) {
	digest, err := File{}.Digest(manifest)
	digest.Scheme = s.Name()
	return digest, err
}

// ParseImage returns the kedge.oci digest in a reference NAME@sha256:HEX. It contacts
// no image registry, and refuses a tag alone.
func ParseImage(reference string) (Digest, error) {
	name, hash, isPinned := strings.Cut(reference, "@")
	if !isPinned || name == "" {
		return Digest{}, errors.New("an image must be NAME@sha256:HEX, since a tag can be moved to another image")
	}
	return ParseDigest(OCI{}.Name(), hash)
}
