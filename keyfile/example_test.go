package keyfile_test

import (
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/keyfile"
)

func ExampleLoad() {
	folder, err := os.MkdirTemp("", "keys")
	if err != nil {
		log.Panic(err)
	}
	defer os.RemoveAll(folder)
	path, passphrase := filepath.Join(folder, "ci.key"), []byte("a long passphrase")

	// As kedge keygen -o ci.key does.
	key, err := did.GenerateKey(did.Ed25519)
	if err != nil {
		log.Panic(err)
	}
	if err := keyfile.Create(path, key, passphrase); err != nil {
		log.Panic(err)
	}

	signer, err := keyfile.Load(path, nil)
	if errors.Is(err, keyfile.ErrLocked) {
		fmt.Println("ssh-agent does not hold it")
		signer, err = keyfile.Load(path, passphrase)
	}
	if err != nil {
		log.Panic(err)
	}
	fmt.Println("signing as", signer.DID()[:12])
	// Output:
	// ssh-agent does not hold it
	// signing as did:key:z6Mk
}
