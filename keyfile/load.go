package keyfile

import (
	"cmp"
	"crypto"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/adrg/xdg"

	"github.com/kedge-acdp/kedge/did"
)

// Unlock fails with one of these where ssh-agent does not hold the key.
var (
	ErrLocked     = errors.New("the key needs its passphrase, or ssh-agent to hold it")
	ErrPublicOnly = errors.New("it is a public key, and ssh-agent does not hold its private key")
)

// DefaultPath returns where the kedge command keeps its user's key: the file that
// KEDGE_KEY names, or else kedge/key in the user's configuration folder.
func DefaultPath() string {
	return cmp.Or(os.Getenv("KEDGE_KEY"), filepath.Join(xdg.ConfigHome, "kedge", "key"))
}

// Load returns the did:key identity of the key at path, or at [DefaultPath] if path
// is empty. The passphrase is that of [File.Unlock].
func Load(path string, passphrase []byte) (*did.Signer, error) {
	path = cmp.Or(path, DefaultPath())
	file, err := Read(path)
	if err != nil {
		return nil, err
	}
	key, err := file.Unlock(passphrase)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return did.NewSigner(key)
}

// Unlock returns the private key. An encrypted one is opened with the passphrase.
// Without a passphrase, or for a .pub file, the ssh-agent at SSH_AUTH_SOCK signs.
func (f *File) Unlock(passphrase []byte) (crypto.Signer, error) {
	switch {
	case f.Private != nil:
		return f.Private, nil
	case f.Encrypted() && len(passphrase) > 0:
		return f.decrypt(passphrase)
	}
	if key, ok := f.inAgent(os.Getenv("SSH_AUTH_SOCK")); ok {
		return key, nil
	}
	if f.Encrypted() {
		return nil, ErrLocked
	}
	return nil, ErrPublicOnly
}
