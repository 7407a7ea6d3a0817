package keyfile

import (
	"crypto"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
	"golang.org/x/crypto/ssh"

	"github.com/kedge-acdp/kedge/did"
)

// Create saves key where only its owner can read it, encrypted unless the
// passphrase is empty. If path exists, it fails with [fs.ErrExist].
func Create(path string, key crypto.Signer, passphrase []byte) error {
	block, err := marshal(key, passphrase)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return WriteNew(path, func(to io.Writer) error { return pem.Encode(to, block) })
}

func marshal(key crypto.Signer, passphrase []byte) (*pem.Block, error) {
	public, err := did.NewPublicKey(key.Public())
	if err != nil {
		return nil, err
	}
	// The comment is what ssh-add -l shows.
	if len(passphrase) == 0 {
		return ssh.MarshalPrivateKey(key, public.DID())
	}
	return ssh.MarshalPrivateKeyWithPassphrase(key, public.DID(), passphrase)
}

// WriteNew makes a file for its owner alone, and removes it unless it is whole
// and on disk. If path exists, it fails with [fs.ErrExist].
func WriteNew(path string, write func(io.Writer) error) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if err = write(file); err == nil {
		err = file.Sync()
	}
	if err := errors.Join(err, file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	syncFolder(filepath.Dir(path))
	return nil
}

// syncFolder makes a new name survive a crash. Windows neither needs nor allows it.
func syncFolder(path string) {
	if folder, err := os.Open(path); err == nil {
		_ = folder.Sync()
		folder.Close()
	}
}

// LoadOrGenerate returns the unencrypted key of a data folder, and makes an
// Ed25519 key on first use. A file that it cannot read is never replaced.
func LoadOrGenerate(path string) (crypto.Signer, error) {
	file, err := Read(path)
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
func readOrCreate(path string) (*File, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return nil, err
	}
	turn := flock.New(path + "-lock")
	if err := turn.Lock(); err != nil {
		return nil, err
	}
	defer turn.Close()
	if file, err := Read(path); !errors.Is(err, fs.ErrNotExist) {
		return file, err
	}
	key, err := did.GenerateKey(did.Ed25519)
	if err != nil {
		return nil, err
	}
	if err := Create(path, key, nil); err != nil {
		return nil, err
	}
	return Read(path)
}
