package did

import (
	"context"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"
)

var fragmentSyntax = regexp.MustCompile(`^[A-Za-z0-9._:-]+$`)

// A Signer is a private key and the identity that it signs under. It is safe
// for concurrent use if the key is.
type Signer struct {
	private crypto.Signer
	public  PublicKey
	did     string
	keyID   string

	attestation [2]string // see KeyAttestation
}

// NewSigner returns a signer whose identity is the key's did:key. A key that
// cannot sign a digest, as in ssh-agent, may implement [crypto.MessageSigner],
// and one in a KMS [ContextSigner].
func NewSigner(key crypto.Signer) (*Signer, error) {
	if key == nil {
		return nil, errors.New("no private key")
	}
	public, err := NewPublicKey(key.Public())
	if err != nil {
		return nil, err
	}
	did := public.DID()
	return &Signer{private: bindContext(context.Background(), key), public: public, did: did, keyID: did + "#" + public.multibase()}, nil
}

// As returns a signer of the same key under a did:web. The key id may be a
// fragment, a full DID URL, or empty for the one that [PublicKey.KeyID] gives.
func (s *Signer) As(did, keyID string) (*Signer, error) {
	keyID, err := s.public.KeyID(did, keyID)
	if err != nil {
		return nil, err
	}
	return &Signer{private: s.private, public: s.public, did: did, keyID: keyID}, nil
}

// KeyID returns the key's full DID URL under a did:web, or under its own did:key.
// The name may be a fragment or a full DID URL. An empty one derives from the
// key, so that no later key of the same DID takes it over.
func (k PublicKey) KeyID(did, name string) (string, error) {
	fragment := strings.TrimPrefix(strings.TrimPrefix(name, did+"#"), "#")
	if IsKey(did) {
		if did != k.DID() || name != "" && fragment != k.multibase() {
			return "", fmt.Errorf("a did:key and its key id follow from the key, and this key is %s", k.DID())
		}
		return did + "#" + k.multibase(), nil
	}
	if _, err := WebURL(did); err != nil {
		return "", err
	}
	if name == "" {
		fragment = "key-" + strings.TrimPrefix(k.Fingerprint(), "sha256:")[:16]
	}
	if !fragmentSyntax.MatchString(fragment) || strings.HasPrefix(fragment, "did:") {
		return "", fmt.Errorf("the key id must be a name such as key-1, or %s#NAME", did)
	}
	if err := checkFragment(fragment); err != nil {
		return "", err
	}
	return did + "#" + fragment, nil
}

// DID returns the identity that the signer signs under.
func (s *Signer) DID() string { return s.did }

// KeyID returns the DID URL of the key, for signature.key_id.
func (s *Signer) KeyID() string { return s.keyID }

// PublicKey returns the key that verifies the signer's signatures.
func (s *Signer) PublicKey() PublicKey { return s.public }

// Method returns the signer's entry for [NewDocument].
func (s *Signer) Method() Method { return Method{ID: s.keyID, Key: s.public, Current: true} }

// String returns the key id, so that printing a signer never shows its private key.
func (s *Signer) String() string { return s.keyID }

// GoString is the same as String.
func (s *Signer) GoString() string { return s.keyID }

// Sign returns the 64-byte signature of message. P-256 signatures have a low s.
func (s *Signer) Sign(message []byte) ([]byte, error) {
	switch s.private.(type) {
	case ed25519.PrivateKey, *ecdsa.PrivateKey:
		// Without randomness ECDSA follows RFC 6979, as ACDP recommends.
		return s.sign(nil, message)
	}
	signature, err := s.sign(rand.Reader, message)
	// A KMS that hashes twice or holds another key must fail here, not at an audit.
	if err == nil && !s.public.Verify(message, signature) {
		return nil, errors.New("the key made a signature that its public key does not verify")
	}
	return signature, err
}

func (s *Signer) sign(random io.Reader, message []byte) ([]byte, error) {
	if s.public.algorithm == Ed25519 {
		return crypto.SignMessage(s.private, random, message, crypto.Hash(0))
	}
	der, err := crypto.SignMessage(s.private, random, message, crypto.SHA256)
	if err != nil {
		return nil, err
	}
	return p256WireForm(der)
}
