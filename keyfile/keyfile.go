package keyfile

import (
	"crypto"
	"crypto/ed25519"
	"crypto/x509"
	"errors"
	"fmt"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/textfile"
)

var errDamaged = errors.New("the key is damaged: its private and public halves differ")

// A File is a private key, encrypted or not, or only a public one. Its public
// key is known without a passphrase.
type File struct {
	Public did.PublicKey

	// Private is nil unless the file holds it in the clear.
	Private crypto.Signer

	encrypted []byte
	sshKey    ssh.PublicKey
}

// Read reads an OpenSSH private key, its .pub file, or an unencrypted PEM key. For
// another format, the error gives the command that converts it. No error shows any
// of the file's content.
func Read(path string) (*File, error) {
	if isKey(path) {
		return nil, errors.New(`a key was given in place of its file's name; pass it like this: printenv VARIABLE | kedge COMMAND --key -`)
	}
	text, err := textfile.ReadSmall(path)
	if err != nil {
		return nil, err
	}
	file, err := Parse(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return file, nil
}

func fromPrivate(raw any) (*File, error) {
	if key, ok := raw.(*ed25519.PrivateKey); ok {
		// Signing with a wrong public half can give the private key away.
		if !key.Equal(ed25519.NewKeyFromSeed(key.Seed())) {
			return nil, errDamaged
		}
		raw = *key
	}
	private, ok := raw.(crypto.Signer)
	if !ok {
		return nil, errors.New("the key cannot sign")
	}
	public, err := did.NewPublicKey(private.Public())
	if err != nil {
		return nil, err
	}
	return &File{Public: public, Private: private}, nil
}

func fromPublic(key ssh.PublicKey, encrypted []byte) (*File, error) {
	// Security keys have the same curves, but sign something else than the message.
	if key.Type() != ssh.KeyAlgoED25519 && key.Type() != ssh.KeyAlgoECDSA256 {
		return nil, fmt.Errorf("ACDP signs with Ed25519 and P-256 keys only, not %s", key.Type())
	}
	public, err := did.NewPublicKey(key.(ssh.CryptoPublicKey).CryptoPublicKey())
	if err != nil {
		return nil, err
	}
	return &File{Public: public, encrypted: encrypted, sshKey: key}, nil
}

// Encrypted reports whether the file holds a private key for [File.Unlock].
func (f *File) Encrypted() bool { return f.encrypted != nil }

// ErrPassphrase reports a passphrase that does not open the key.
var ErrPassphrase = errors.New("wrong passphrase")

// decrypt returns the private key of an encrypted file.
func (f *File) decrypt(passphrase []byte) (crypto.Signer, error) {
	raw, err := ssh.ParseRawPrivateKeyWithPassphrase(f.encrypted, passphrase)
	if errors.Is(err, x509.IncorrectPasswordError) {
		return nil, ErrPassphrase
	}
	if err != nil && strings.Contains(err.Error(), "unknown cipher") {
		return nil, errors.New("the key's cipher is not supported; ssh-add FILE lets ssh-agent sign, and this converts it: ssh-keygen -p -Z aes256-ctr -f FILE")
	}
	if err != nil {
		return nil, err
	}
	opened, err := fromPrivate(raw)
	if err != nil {
		return nil, err
	}
	if opened.Public != f.Public {
		return nil, errDamaged
	}
	return opened.Private, nil
}
