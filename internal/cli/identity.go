package cli

import (
	"cmp"
	"crypto"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime"

	"github.com/spf13/pflag"

	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/terminal"
	"github.com/kedge-acdp/kedge/keyfile"
)

// identityFlags say who signs.
type identityFlags struct {
	keyPath        string
	did            string
	keyID          string
	passphrasePath string
	tokenPath      string

	signer *did.Signer // once unlocked, so that a command asks only once
}

func (f *identityFlags) register(flags *pflag.FlagSet) {
	flags.StringVar(&f.keyPath, "key", "", "private key `FILE` (default: the one that keygen made)")
	flags.StringVar(&f.did, "did", "", "sign as this did:web `DID` (default: the key's did:key)")
	flags.StringVar(&f.keyID, "key-id", "", "the key's `NAME` in the did:web's document (default: derived from the key)")
	flags.StringVar(&f.passphrasePath, "passphrase-file", "", "read the key's passphrase from the first line of `FILE`")
	flags.StringVar(&f.tokenPath, "token-file", "", "read from --registry with the static token in `FILE`, instead of a key")
}

// names returns the DID and the key id that the flags give to key.
func (f *identityFlags) names(key did.PublicKey) (id, keyID string, err error) {
	id = cmp.Or(f.did, key.DID())
	keyID, err = key.KeyID(id, f.keyID)
	if err != nil {
		return "", "", withFix(fmt.Errorf("--did and --key-id: %w", err),
			"leave both out to sign as a did:key, or pass for example --did did:web:example.com")
	}
	return id, keyID, nil
}

func (a *app) keyPath() string { return cmp.Or(a.identity.keyPath, defaultKeyPath()) }

// signer returns the user's identity. On a terminal it may ask for a passphrase.
func (a *app) signer() (*did.Signer, error) { return a.unlockSigner(a.canPrompt()) }

// quietSigner is signer for when nobody should be asked.
func (a *app) quietSigner() (*did.Signer, error) { return a.unlockSigner(false) }

func (a *app) unlockSigner(mayPrompt bool) (*did.Signer, error) {
	if a.identity.signer != nil {
		return a.identity.signer, nil
	}
	file, err := readKeyFile(a.keyPath())
	if err != nil {
		return nil, err
	}
	id, keyID, err := a.identity.names(file.Public)
	if err != nil {
		return nil, err
	}
	key, err := a.unlockKey(a.keyPath(), file, mayPrompt)
	if err != nil {
		return nil, err
	}
	signer, err := did.NewSigner(key)
	if err != nil {
		return nil, err
	}
	a.identity.signer, err = signer.As(id, keyID)
	return a.identity.signer, err
}

// loadKey returns the key of a registry or a witness, which name themselves.
func (a *app) loadKey(path string) (crypto.Signer, error) {
	file, err := readKeyFile(path)
	if err != nil {
		return nil, err
	}
	return a.unlockKey(path, file, a.canPrompt())
}

func readKeyFile(path string) (*keyfile.File, error) {
	file, err := keyfile.Read(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, withFix(fmt.Errorf("no key at %s: %w", path, fs.ErrNotExist), "make one with kedge keygen, or name another with --key FILE")
	}
	return file, err
}

func (a *app) unlockKey(path string, file *keyfile.File, mayPrompt bool) (crypto.Signer, error) {
	if file.Private != nil {
		a.warnIfKeyExposed(path)
		return file.Private, nil
	}
	if file.Encrypted() && a.identity.passphrasePath != "" {
		passphrase, err := readPassphraseFile(a.identity.passphrasePath)
		if err != nil {
			return nil, err
		}
		key, err := file.Decrypt(passphrase)
		return key, inFile(path, err)
	}
	if key, ok := file.InAgent(os.Getenv("SSH_AUTH_SOCK")); ok {
		return key, nil
	}
	switch {
	case !file.Encrypted():
		return nil, withFix(fmt.Errorf("%s is a public key, and ssh-agent does not hold its private key", path),
			"pass the private key with --key, or load it with ssh-add")
	case !mayPrompt:
		return nil, withFix(fmt.Errorf("the key %s needs its passphrase", path),
			"pass --passphrase-file FILE, or load the key with ssh-add")
	}
	key, err := decryptAtPrompt(path, file)
	return key, inFile(path, err)
}

// warnIfKeyExposed does not refuse, since containers mount secrets with such modes.
func (a *app) warnIfKeyExposed(path string) {
	info, err := os.Stat(path)
	if err == nil && runtime.GOOS != "windows" && info.Mode().IsRegular() && info.Mode()&0o004 != 0 {
		a.talk.Line("warning: every user can read the unencrypted key %s; chmod 600 stops that", terminal.Safe(path))
	}
}
