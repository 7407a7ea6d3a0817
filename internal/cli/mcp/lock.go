package mcp

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/kedge-acdp/kedge/internal/cli/console"
	"github.com/kedge-acdp/kedge/internal/cli/exit"
	"github.com/kedge-acdp/kedge/internal/cli/userfile"
	"github.com/kedge-acdp/kedge/internal/mcp/mcpconfig"
	"github.com/kedge-acdp/kedge/internal/terminal"
	"github.com/kedge-acdp/kedge/internal/textfile"
	"github.com/kedge-acdp/kedge/toollock"
)

func lockFlag(cmd *cobra.Command, path *string) {
	cmd.Flags().StringVar(path, mcpconfig.LockFlag, mcpconfig.LockName, "the lock `FILE`")
}

func readLock(stdio *console.Console, path string) (*toollock.File, error) {
	if path == "-" {
		return nil, errors.New("--lock needs a file, not standard input")
	}
	text, err := stdio.ReadText(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, exit.WithFix(fmt.Errorf("no lock at %s: %w", path, fs.ErrNotExist),
			"make one with kedge mcp pin, or name another with --lock FILE")
	} else if err != nil {
		return nil, err
	}
	lock, err := toollock.Parse(text)
	return lock, exit.InFile(path, err)
}

func readLockOrNew(stdio *console.Console, path string) (*toollock.File, error) {
	lock, err := readLock(stdio, path)
	if errors.Is(err, fs.ErrNotExist) {
		return &toollock.File{Servers: map[string]*toollock.Entry{}}, nil
	}
	return lock, err
}

func readPinnedEntry(stdio *console.Console, path, name string) (*toollock.Entry, error) {
	lock, err := readLock(stdio, path)
	if err != nil {
		return nil, err
	}
	entry, ok := lock.Servers[name]
	if !ok {
		return nil, exit.WithFix(fmt.Errorf("%s has no server %q, only %q", path, name, slices.Sorted(maps.Keys(lock.Servers))),
			"pin it with kedge mcp pin")
	}
	return entry, nil
}

// updateLock applies change to the lock as it is now. Commands that pin at
// the same time take turns, so that none loses the other's entry.
func updateLock(stdio *console.Console, path string, change func(*toollock.File) error) error {
	done, err := userfile.TakeTurn(path)
	if err != nil {
		return err
	}
	defer done()

	lock, err := readLockOrNew(stdio, path)
	if err != nil {
		return err
	}
	if err := change(lock); err != nil {
		return err
	}
	// As escapes, invisible characters show in a code review.
	var text bytes.Buffer
	_, _ = terminal.JSONWriter{To: &text}.Write(lock.Bytes())
	if text.Len() > textfile.MaxDocument {
		return fmt.Errorf("%s would be %w", path, textfile.ErrTooLarge)
	}
	return userfile.Replace(path, text.Bytes(), 0o644)
}
