package keyfile

import (
	"crypto"
	"encoding/pem"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/crypto/ssh"

	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/newfile"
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
	return newfile.Write(path, func(to io.Writer) error { return pem.Encode(to, block) })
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
