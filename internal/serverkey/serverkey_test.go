package serverkey

import (
	"crypto/ed25519"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestTheSecondStartHasTheSameKey(t *testing.T) {
	path := filepath.Join(t.TempDir(), "data", "key")
	first, err := LoadOrGenerate(path)
	if err != nil {
		t.Fatal(err)
	}
	if second, err := LoadOrGenerate(path); err != nil || !first.(ed25519.PrivateKey).Equal(second) {
		t.Errorf("it has another key: %v", err)
	}
}

func TestAnotherFileIsNeitherReplacedNorShown(t *testing.T) {
	path := filepath.Join(t.TempDir(), "key")
	if err := os.WriteFile(path, []byte("SECRET notes"), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := LoadOrGenerate(path); err == nil || strings.Contains(err.Error(), "SECRET") {
		t.Errorf("got %v", err)
	}
	if got, _ := os.ReadFile(path); string(got) != "SECRET notes" {
		t.Errorf("the file now holds %q", got)
	}
}
