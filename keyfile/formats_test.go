package keyfile

import (
	"crypto/ed25519"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/kedge-acdp/kedge/did"
)

func pemOf(kind string, der []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}

func TestKeysAsStoresLeaveThem(t *testing.T) {
	path, key := create(t, did.Ed25519, "")
	openSSH, pkcs8 := string(must(os.ReadFile(path))), must(x509.MarshalPKCS8PrivateKey(key))
	// Version 2 of PKCS #8 carries the public key too.
	withPublic := slices.Concat([]byte{0x30, 0x51, 2, 1, 1}, pkcs8[5:], []byte{0x81, 0x21, 0}, key.Public().(ed25519.PublicKey))
	for name, text := range map[string]string{
		"escaped line breaks": `"` + strings.ReplaceAll(openSSH, "\n", `\n`) + `"`,
		"one line":            strings.ReplaceAll(openSSH, "\n", " "),
		"indented":            "key: |\r\n  " + strings.ReplaceAll(openSSH, "\n", "\r\n  "),
		"after another block": pemOf("CERTIFICATE", []byte("other")) + pemOf("PRIVATE KEY", pkcs8),
		"with its public key": pemOf("PRIVATE KEY", withPublic),
		"only public":         pemOf("PUBLIC KEY", must(x509.MarshalPKIXPublicKey(key.Public()))),
	} {
		t.Run(name, func(t *testing.T) {
			file, err := Parse([]byte(text))
			if err != nil || (file.Private == nil) != (name == "only public") {
				t.Fatalf("got %v, %v", file, err)
			}
			wantSignerOf(t, file, key)
		})
	}
}

func TestOtherFormatsNameTheWayOut(t *testing.T) {
	der := must(x509.MarshalPKCS8PrivateKey(must(did.GenerateKey(did.P256))))
	plain := pemOf("PRIVATE KEY", der)
	for text, want := range map[string]string{
		pemOf("ENCRYPTED PRIVATE KEY", der):              "openssl pkey -in",
		base64.StdEncoding.EncodeToString([]byte(plain)): "base64 -d",
		string(der):                          "-inform DER",
		"PuTTY-User-Key-File-3: ssh-ed25519": "puttygen",
		`{"kty": "OKP"}`:                     "JWK",
		plain + plain:                        "more than one",
	} {
		if _, err := Parse([]byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if _, err := Read(plain); err == nil || strings.Contains(err.Error(), "BEGIN") {
		t.Errorf("a key in place of a path gave %v", err)
	}
}

func TestAnotherCipherIsConvertedAsAdvised(t *testing.T) {
	if _, err := exec.LookPath("ssh-keygen"); err != nil && os.Getenv("KEDGE_TEST_REQUIRE_ALL") != "1" {
		t.Skip("it needs ssh-keygen")
	}
	path := filepath.Join(t.TempDir(), "key")
	must(exec.Command("ssh-keygen", "-t", "ed25519", "-a", "1", "-Z", "aes256-gcm@openssh.com", "-N", "phrase", "-f", path).Output())
	if _, err := Load(path, []byte("phrase")); err == nil || !strings.Contains(err.Error(), "ssh-keygen -p -Z aes256-ctr -f") {
		t.Fatalf("got %v", err)
	}
	must(exec.Command("ssh-keygen", "-p", "-Z", "aes256-ctr", "-f", path, "-a", "1", "-P", "phrase", "-N", "phrase").Output())
	must(Load(path, []byte("phrase")))
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(pemOf("PRIVATE KEY", must(x509.MarshalPKCS8PrivateKey(must(did.GenerateKey(did.Ed25519)))))))
	f.Fuzz(func(t *testing.T, text []byte) {
		if file, err := Parse(text); err == nil && file.Private != nil {
			wantSignerOf(t, file, file.Private)
		}
	})
}
