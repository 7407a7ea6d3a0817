package mcp

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"
)

// A spentTokenFolder is a replay store that outlives a command: an empty file for
// each spent token, dated at the time until which it must stay.
type spentTokenFolder struct {
	path   string
	dryRun bool
}

const spentTokenSuffix = ".spent"

func (f spentTokenFolder) Spend(_ context.Context, id string, keep time.Duration) (fresh bool, err error) {
	marker := filepath.Join(f.path, fmt.Sprintf("%x%s", sha256.Sum256([]byte(id)), spentTokenSuffix))
	if f.dryRun {
		if _, err = os.Stat(marker); errors.Is(err, fs.ErrNotExist) {
			return true, nil
		}
		return false, err
	}
	if err := os.MkdirAll(f.path, 0o700); err != nil {
		return false, err
	}
	f.sweep()
	file, err := os.OpenFile(marker, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	err = errors.Join(os.Chtimes(marker, time.Time{}, time.Now().Add(keep)), file.Sync(), file.Close())
	return err == nil, err
}

// sweep removes old markers. The margin spares one that another process has just
// created and not yet dated.
func (f spentTokenFolder) sweep() {
	const margin = time.Minute
	entries, _ := os.ReadDir(f.path)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && filepath.Ext(entry.Name()) == spentTokenSuffix && time.Since(info.ModTime()) > margin {
			_ = os.Remove(filepath.Join(f.path, entry.Name()))
		}
	}
}
