package client

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"encoding/binary"
	"os"
	"path/filepath"
	"time"

	"github.com/kedge-acdp/kedge/did"
)

// savedAnswers is Config.CacheFolder. Whatever is wrong with it, the answer is asked
// for again, so nothing here fails.
//
// A file holds the SHA-256 of its name and the rest, the time until which it may be
// used, and the answer. Names share 4,096 files, which bounds the folder.
type savedAnswers struct {
	folder string
	// routes are part of each name: another address may be another registry.
	routes map[string]string
}

// A savedKind is a kind of answer, with the longest that one is kept.
type savedKind struct {
	name     string
	lifetime time.Duration
}

var (
	savedCapabilities = savedKind{"capabilities", time.Hour}
	savedDocument     = savedKind{"did", didLifetime}
	savedLogin        = savedKind{"login", time.Hour}
)

const stampBytes = 8

func (s savedAnswers) locate(kind savedKind, authority string, keys []string) (name []byte, file string) {
	for _, part := range append([]string{kind.name, authority, s.routes[authority]}, keys...) {
		name = append(append(name, part...), 0)
	}
	return name, filepath.Join(s.folder, nameOf(name)[:3])
}

func (s savedAnswers) load(kind savedKind, authority string, keys ...string) []byte {
	answer, _ := s.loadUntil(kind, authority, keys...)
	return answer
}

func (s savedAnswers) loadUntil(kind savedKind, authority string, keys ...string) (answer []byte, until time.Time) {
	if s.folder == "" {
		return nil, until
	}
	name, file := s.locate(kind, authority, keys)
	text, _ := os.ReadFile(file)
	if len(text) < sha256.Size+stampBytes {
		return nil, until
	}
	sum, rest := sha256.Sum256(append(name, text[sha256.Size:]...)), text[sha256.Size:]
	until = time.UnixMilli(int64(binary.BigEndian.Uint64(rest)))
	// Too far ahead means that the clock was set back.
	if left := time.Until(until); !bytes.Equal(sum[:], text[:sha256.Size]) || left <= 0 || left > kind.lifetime {
		return nil, time.Time{}
	}
	return rest[stampBytes:], until
}

// save keeps an answer for as long as its sender allows, and its kind. With no time
// at all, it removes what was kept.
func (s savedAnswers) save(kind savedKind, answer []byte, allowed time.Duration, authority string, keys ...string) {
	if s.folder == "" {
		return
	}
	name, file := s.locate(kind, authority, keys)
	if allowed <= 0 {
		_ = os.Remove(file)
		return
	}
	rest := append(binary.BigEndian.AppendUint64(nil, uint64(time.Now().Add(min(allowed, kind.lifetime)).UnixMilli())), answer...)
	sum := sha256.Sum256(append(name, rest...))
	// A write that is torn, or that meets another, fails the checksum.
	if os.MkdirAll(s.folder, 0o700) == nil {
		_ = os.WriteFile(file, append(sum[:], rest...), 0o600)
	}
}

// loginCipher returns the cipher of a saved login, which only the holder of the signer's
// key can make again. So a login on disk is as safe as an encrypted key.
func loginCipher(signer *did.Signer) (cipher.AEAD, error) {
	// No message of ACDP looks like this one, so its signature is never shown to anyone.
	secret, err := signer.Sign([]byte("kedge: the key that encrypts saved logins, version 1"))
	if err != nil {
		return nil, err
	}
	key := sha256.Sum256(secret)
	block, err := aes.NewCipher(key[:])
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

func (s savedAnswers) loadLogin(authority string, signer *did.Signer) string {
	sealed := s.load(savedLogin, authority, signer.KeyID())
	if sealed == nil {
		return ""
	}
	box, err := loginCipher(signer)
	if err != nil {
		return ""
	}
	token, _ := box.Open(nil, nil, sealed, nil)
	return string(token)
}

func (s savedAnswers) saveLogin(authority string, signer *did.Signer, token string, lasts time.Duration) {
	if s.folder == "" {
		return
	}
	if box, err := loginCipher(signer); err == nil {
		s.save(savedLogin, box.Seal(nil, nil, []byte(token), nil), lasts, authority, signer.KeyID())
	}
}
