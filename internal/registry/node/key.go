package node

import (
	"context"
	"crypto"
	"fmt"
	"os"
	"path/filepath"

	"github.com/kedge-acdp/kedge/internal/registry/store"
	"github.com/kedge-acdp/kedge/internal/serverkey"
)

// KeyFile is the key that the authority localhost gets in its data folder.
const KeyFile = "registry.key"

// A MissingKeyError reports a store whose key is no longer beside it.
type MissingKeyError struct {
	Key  string // as a did:key
	Path string
}

func (e *MissingKeyError) Error() string {
	return fmt.Sprintf("the store needs the key %s, and there is no %s", e.Key, e.Path)
}

// FolderKey returns the key in a data folder. It makes one only for a new store,
// or in order to rotate to it.
func FolderKey(ctx context.Context, at store.Location, rotate bool) (crypto.Signer, error) {
	path := filepath.Join(at.Dir, KeyFile)
	isMissing := func() bool {
		_, err := os.Stat(path)
		return os.IsNotExist(err)
	}
	if !rotate && isMissing() {
		// A node that started at the same time may have made both since.
		if needed := keyOfStore(ctx, at); needed != "" && isMissing() {
			return nil, &MissingKeyError{needed, path}
		}
	}
	return serverkey.LoadOrGenerate(path)
}

// keyOfStore returns the current key of a store that has been served, or else "".
// Any failure is left for the opening of the store to report.
func keyOfStore(ctx context.Context, at store.Location) string {
	db, err := store.OpenExisting(ctx, at)
	if err != nil {
		return ""
	}
	defer db.Close()
	head, _ := db.Head(ctx)
	return head.CurrentKey
}
