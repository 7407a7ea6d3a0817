package cli

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"
	"github.com/spf13/cobra"

	"github.com/kedge-acdp/kedge/internal/terminal"
	"github.com/kedge-acdp/kedge/internal/textfile"
	"github.com/kedge-acdp/kedge/toollock"
)

func mcpLockFlag(cmd *cobra.Command, path *string) {
	cmd.Flags().StringVar(path, "lock", "mcp.lock.json", "the lock `FILE`")
}

func (a *app) readMCPLock(path string) (*toollock.File, error) {
	if path == "-" {
		return nil, errors.New("--lock needs a file, not standard input")
	}
	text, err := a.readText(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, withFix(fmt.Errorf("no lock at %s: %w", path, fs.ErrNotExist),
			"make one with kedge mcp pin, or name another with --lock FILE")
	} else if err != nil {
		return nil, err
	}
	lock, err := toollock.Parse(text)
	return lock, inFile(path, err)
}

func (a *app) readMCPLockOrNew(path string) (*toollock.File, error) {
	lock, err := a.readMCPLock(path)
	if errors.Is(err, fs.ErrNotExist) {
		return &toollock.File{Servers: map[string]*toollock.Entry{}}, nil
	}
	return lock, err
}

func (a *app) readPinnedMCPEntry(path, name string) (*toollock.Entry, error) {
	lock, err := a.readMCPLock(path)
	if err != nil {
		return nil, err
	}
	entry, ok := lock.Servers[name]
	if !ok {
		return nil, withFix(fmt.Errorf("%s has no server %q, only %q", path, name, slices.Sorted(maps.Keys(lock.Servers))),
			"pin it with kedge mcp pin")
	}
	return entry, nil
}

// updateMCPLock applies change to the lock as it is now. Commands that pin at
// the same time take turns, so that none loses the other's entry.
func (a *app) updateMCPLock(path string, change func(*toollock.File)) error {
	resolved, err := filepath.Abs(followLinks(path))
	if err != nil {
		return err
	}
	turn := flock.New(filepath.Join(os.TempDir(), fmt.Sprintf("kedge-%d-%.8x.lock", os.Getuid(), sha256.Sum256([]byte(resolved)))))
	if err := turn.Lock(); err != nil {
		return err
	}
	defer turn.Close()

	lock, err := a.readMCPLockOrNew(path)
	if err != nil {
		return err
	}
	change(lock)
	// As escapes, invisible characters show in a code review.
	var text bytes.Buffer
	_, _ = terminal.JSONWriter{To: &text}.Write(lock.Bytes())
	if text.Len() > textfile.MaxDocument {
		return fmt.Errorf("%s would be %w", path, textfile.ErrTooLarge)
	}
	return replaceUserFile(path, text.Bytes(), 0o644)
}
