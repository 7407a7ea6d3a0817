package keyfile

import (
	"bytes"
	"crypto"
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/text/encoding/unicode"

	"github.com/kedge-acdp/kedge/did"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func create(t *testing.T, algorithm did.Algorithm, passphrase string) (string, crypto.Signer) {
	path, key := filepath.Join(t.TempDir(), "new", "key"), must(did.GenerateKey(algorithm))
	if err := Create(path, key, []byte(passphrase)); err != nil {
		t.Fatal(err)
	}
	return path, key
}

func write(t *testing.T, content []byte) string {
	path := filepath.Join(t.TempDir(), "key")
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func wantSignerOf(t *testing.T, file *File, key crypto.Signer) {
	t.Helper()
	if message := []byte("message"); !file.Public.Verify(message, must(must(did.NewSigner(key)).Sign(message))) {
		t.Error("the file's public key does not verify the signature")
	}
}

func TestEncryptedKey(t *testing.T) {
	for _, algorithm := range []did.Algorithm{did.Ed25519, did.P256} {
		path, key := create(t, algorithm, "pass wörd")
		if mode := must(os.Stat(path)).Mode().Perm(); mode != 0o600 && runtime.GOOS != "windows" {
			t.Errorf("mode %o", mode)
		}
		file := must(Read(path))
		if file.Private != nil || !file.Encrypted() {
			t.Fatal("the key is not encrypted")
		}
		wantSignerOf(t, file, key)
		wantSignerOf(t, file, must(file.Unlock([]byte("pass wörd"))))
		for wrong, want := range map[string]error{"": ErrLocked, "password": ErrPassphrase} {
			if _, err := file.Unlock([]byte(wrong)); !errors.Is(err, want) {
				t.Errorf("passphrase %q: %v", wrong, err)
			}
		}
	}
}

func TestKeyAsEditorsSaveIt(t *testing.T) {
	path, key := create(t, did.Ed25519, "")
	clean := must(os.ReadFile(path))
	crlf := bytes.ReplaceAll(clean, []byte("\n"), []byte("\r\n"))
	for _, text := range [][]byte{
		clean, crlf, bytes.TrimSpace(clean), append([]byte("\ufeff"), crlf...),
		must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().Bytes(crlf)),
	} {
		file := must(Read(write(t, text)))
		wantSignerOf(t, file, key)
		wantSignerOf(t, file, file.Private)
	}
}

func TestNothingIsOverwritten(t *testing.T) {
	path := write(t, []byte("SECRET notes"))
	if err := Create(path, must(did.GenerateKey(did.Ed25519)), nil); !errors.Is(err, fs.ErrExist) {
		t.Errorf("Create: %v", err)
	}
	if got := string(must(os.ReadFile(path))); got != "SECRET notes" {
		t.Errorf("the file now holds %q", got)
	}
}

func TestLoadFindsTheUsersKey(t *testing.T) {
	path, key := create(t, did.P256, "")
	t.Setenv("KEDGE_KEY", path)
	if got, want := must(Load("", nil)).DID(), must(did.NewSigner(key)).DID(); got != want {
		t.Errorf("loaded %s, want %s", got, want)
	}
	if _, err := Load(path+".missing", nil); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("without a file: %v", err)
	}
}

func TestKeyWithAWrongPublicHalf(t *testing.T) {
	key := must(did.GenerateKey(did.Ed25519)).(ed25519.PrivateKey)
	key[0] ^= 1
	if _, err := Read(write(t, pem.EncodeToMemory(must(ssh.MarshalPrivateKey(key, ""))))); !errors.Is(err, errDamaged) {
		t.Errorf("got %v", err)
	}
}

func TestOpenSSHReadsOurKeysAndWeReadItsKeys(t *testing.T) {
	if _, err := exec.LookPath("ssh-keygen"); err != nil && os.Getenv("KEDGE_TEST_REQUIRE_ALL") != "1" {
		t.Skip("needs ssh-keygen")
	}
	for algorithm, sshType := range map[did.Algorithm]string{did.Ed25519: "ed25519", did.P256: "ecdsa"} {
		ours, key := create(t, algorithm, "passphrase")
		public := must(exec.Command("ssh-keygen", "-y", "-P", "passphrase", "-f", ours).Output())
		wantSignerOf(t, must(Read(write(t, public))), key)

		theirs := filepath.Join(t.TempDir(), "key")
		must(exec.Command("ssh-keygen", "-q", "-t", sshType, "-N", "passphrase", "-f", theirs).Output())
		wantSignerOf(t, must(Read(theirs+".pub")), must(must(Read(theirs)).Unlock([]byte("passphrase"))))
	}
}
