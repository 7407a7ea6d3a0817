// Package serverkey keeps the key that a registry or a witness makes for itself.
package serverkey

import (
	"crypto"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/keyfile"
)

// LoadOrGenerate returns the unencrypted key of a data folder, and makes an
// Ed25519 key on first use. A file that it cannot read is never replaced.
func LoadOrGenerate(path string) (crypto.Signer, error) {
	file, err := keyfile.Read(path)
	if err != nil {
		file, err = readOrCreate(path)
	}
	if err != nil {
		return nil, err
	}
	if file.Private == nil {
		return nil, fmt.Errorf("%s holds no unencrypted private key", path)
	}
	return file.Private, nil
}

// readOrCreate gives processes that start together one key, which none reads half written.
func readOrCreate(path string) (*keyfile.File, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	turn := flock.New(path + "-lock")
	if err := turn.Lock(); err != nil {
		return nil, err
	}
	defer turn.Close()
	if file, err := keyfile.Read(path); !errors.Is(err, fs.ErrNotExist) {
		return file, err
	}
	key, err := did.GenerateKey(did.Ed25519)
	if err != nil {
		return nil, err
	}
	if err := keyfile.Create(path, key, nil); err != nil {
		return nil, err
	}
	return keyfile.Read(path)
}
