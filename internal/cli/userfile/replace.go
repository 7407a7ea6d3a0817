// Package userfile knows where a user's files are by default, and replaces them safely.
package userfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/moby/sys/atomicwriter"
)

// Replace writes all of a file or nothing. An existing file keeps its
// mode, and a link stays a link.
func Replace(path string, text []byte, mode os.FileMode) error {
	if existing, err := os.Stat(path); err == nil {
		mode = existing.Mode().Perm()
	}
	if err := atomicwriter.WriteFile(FollowLinks(path), text, mode); err != nil {
		if failure, ok := errors.AsType[*fs.PathError](err); ok {
			err = failure.Err // without the name of the temporary file
		}
		return fmt.Errorf("cannot write %s: %w", path, err)
	}
	return nil
}

// FollowLinks resolves as much of path as exists.
func FollowLinks(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	if folder, err := filepath.EvalSymlinks(filepath.Dir(path)); err == nil {
		return filepath.Join(folder, filepath.Base(path))
	}
	return path
}
