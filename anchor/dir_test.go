package anchor_test

import (
	"context"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/mod/sumdb/dirhash"

	"github.com/kedge-acdp/kedge/anchor"
)

// The names are made of the characters that sort around the slash.
func TestDirEqualsGoModulesHash(t *testing.T) {
	random := rand.New(rand.NewPCG(20, 1))
	pieces := []string{"a", "a b", "a-b", "a.b", "a0", "é", "日本"}
	for range 20 {
		folder := t.TempDir()
		for range 30 {
			path := folder
			for range 1 + random.IntN(3) {
				path = filepath.Join(path, pieces[random.IntN(len(pieces))])
			}
			if os.MkdirAll(filepath.Dir(path), 0o700) == nil { // unless a file is in the way
				_ = os.WriteFile(path, []byte(strings.Repeat(path, random.IntN(3)*random.IntN(2000))), 0o600)
			}
		}
		theirs, err := dirhash.HashDir(folder, "", dirhash.Hash1)
		if err != nil {
			t.Fatal(err)
		}
		sum, _ := base64.StdEncoding.DecodeString(strings.TrimPrefix(theirs, "h1:"))
		if ours, err := anchor.Builtin().DigestFile("kedge.dir", folder); err != nil || ours.Hash != "sha256:"+hex.EncodeToString(sum) {
			t.Fatalf("got %s, %v, want %x", ours.Hash, err, sum)
		}
	}
}

func TestDirStopsWhenCancelled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := anchor.DigestDir(ctx, "."); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
}
