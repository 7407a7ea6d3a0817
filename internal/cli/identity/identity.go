// Package identity reads the flags that say who signs, and unlocks that key.
package identity

import (
	"cmp"
	"crypto"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"

	"github.com/spf13/pflag"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/did"
	"github.com/kedge-acdp/kedge/internal/cli/console"
	"github.com/kedge-acdp/kedge/internal/cli/exit"
	"github.com/kedge-acdp/kedge/internal/cli/userfile"
	"github.com/kedge-acdp/kedge/internal/terminal"
	"github.com/kedge-acdp/kedge/keyfile"
)

// Why a user cannot sign, short of a fault.
var (
	ErrNoKey  = errors.New("no key")
	ErrLocked = errors.New("needs its passphrase")
)

// A User is whoever runs the command, as the identity flags describe them.
type User struct {
	console *console.Console

	keyPath        string
	did            string
	keyID          string
	passphrasePath string
	tokenPath      string

	signer *did.Signer // once unlocked, so that a command asks only once
}

// New adds the identity flags to flags, and returns the user that they will describe.
func New(flags *pflag.FlagSet, stdio *console.Console) *User {
	u := &User{console: stdio}
	flags.StringVar(&u.keyPath, "key", "", "private key `FILE` (default: the one that keygen made)")
	flags.StringVar(&u.did, "did", "", "sign as this did:web `DID` (default: the key's did:key)")
	flags.StringVar(&u.keyID, "key-id", "", "the key's `NAME` in the did:web's document (default: derived from the key)")
	flags.StringVar(&u.passphrasePath, "passphrase-file", "", "read the key's passphrase from the first line of `FILE`")
	flags.StringVar(&u.tokenPath, "token-file", "", "read from --registry with the static token in `FILE`, instead of a key")
	return u
}

// Names returns the DID and the key id that the flags give to key.
func (u *User) Names(key did.PublicKey) (id, keyID string, err error) {
	id = cmp.Or(u.did, key.DID())
	keyID, err = key.KeyID(id, u.keyID)
	if err != nil {
		return "", "", exit.WithFix(fmt.Errorf("--did and --key-id: %w", err),
			"leave both out to sign as a did:key, or pass for example --did did:web:example.com")
	}
	return id, keyID, nil
}

// KeyPath is the file of the key, given or default.
func (u *User) KeyPath() string { return cmp.Or(u.keyPath, keyfile.DefaultPath()) }

// Signer returns the user's identity. On a terminal it may ask for a passphrase.
func (u *User) Signer() (*did.Signer, error) { return u.unlockSigner(u.console.CanPrompt()) }

// QuietSigner is Signer for when nobody should be asked.
func (u *User) QuietSigner() (*did.Signer, error) { return u.unlockSigner(false) }

func (u *User) unlockSigner(mayPrompt bool) (*did.Signer, error) {
	if u.signer != nil {
		return u.signer, nil
	}
	file, err := u.ReadKeyFile(u.KeyPath())
	if err != nil {
		return nil, err
	}
	id, keyID, err := u.Names(file.Public)
	if err != nil {
		return nil, err
	}
	key, err := u.unlockKey(u.KeyPath(), file, mayPrompt)
	if err != nil {
		return nil, err
	}
	signer, err := did.NewSigner(key)
	if err != nil {
		return nil, err
	}
	u.signer, err = signer.As(id, keyID)
	return u.signer, err
}

// LoadKey returns the key of a registry or a witness, which name themselves.
func (u *User) LoadKey(path string) (crypto.Signer, error) {
	file, err := u.ReadKeyFile(path)
	if err != nil {
		return nil, err
	}
	return u.unlockKey(path, file, u.console.CanPrompt())
}

// ReadKeyFile reads a key file without unlocking it. The path "-" is standard input.
func (u *User) ReadKeyFile(path string) (*keyfile.File, error) {
	if path == "-" {
		text, err := u.console.ReadText(path)
		if err != nil {
			return nil, err
		}
		file, err := keyfile.Parse(text)
		return file, exit.InFile(path, err)
	}
	file, err := keyfile.Read(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, exit.WithFix(fmt.Errorf("%w at %s: %w", ErrNoKey, path, fs.ErrNotExist), "make one with kedge keygen, or name another with --key FILE")
	}
	return file, err
}

func (u *User) unlockKey(path string, file *keyfile.File, mayPrompt bool) (key crypto.Signer, err error) {
	if file.Private != nil {
		u.warnIfKeyExposed(path)
	}
	var passphrase []byte
	if file.Encrypted() && u.passphrasePath != "" {
		if passphrase, err = u.readPassphraseFile(); err != nil {
			return nil, err
		}
	}
	switch key, err = file.Unlock(passphrase); {
	case errors.Is(err, keyfile.ErrPublicOnly):
		return nil, exit.WithFix(fmt.Errorf("%s is a public key, and ssh-agent does not hold its private key", path),
			"pass the private key with --key, or load it with ssh-add")
	case errors.Is(err, keyfile.ErrLocked) && !mayPrompt:
		return nil, exit.WithFix(fmt.Errorf("the key %s %w", path, ErrLocked),
			"pass --passphrase-file FILE, or load the key with ssh-add")
	case errors.Is(err, keyfile.ErrLocked):
		key, err = decryptAtPrompt(path, file)
	}
	return key, exit.InFile(path, err)
}

// warnIfKeyExposed does not refuse, since containers mount secrets with such modes.
func (u *User) warnIfKeyExposed(path string) {
	info, err := os.Stat(path)
	if err == nil && runtime.GOOS != "windows" && info.Mode().IsRegular() && info.Mode()&0o004 != 0 {
		u.console.Stderr.Line("warning: every user can read the unencrypted key %s; chmod 600 stops that", terminal.Safe(path))
	}
}

// ActAsRegistry makes the user's identity that of the registry at authority.
func (u *User) ActAsRegistry(authority string) {
	u.did = acdp.RegistryDID(authority)
	if authority == "localhost" && u.keyPath == "" {
		u.keyPath = filepath.Join(userfile.DataFolder(), userfile.RegistryKeyFile)
	}
}

// NamesKey reports whether the user chose a key, and did not leave it to the default.
func (u *User) NamesKey() bool { return u.keyPath != "" }

// IsUnlocked reports whether this run has needed the key.
func (u *User) IsUnlocked() bool { return u.signer != nil }

// KeyID is the value of --key-id.
func (u *User) KeyID() string { return u.keyID }
