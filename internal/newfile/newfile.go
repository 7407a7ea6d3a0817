// Package newfile writes files that must never replace another.
package newfile

import (
	"errors"
	"io"
	"os"
	"path/filepath"
)

// Write makes a file for its owner alone, and removes it unless it is whole
// and on disk. If path exists, it fails with fs.ErrExist.
func Write(path string, write func(io.Writer) error) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if err = write(file); err == nil {
		err = file.Sync()
	}
	if err := errors.Join(err, file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	syncFolder(filepath.Dir(path))
	return nil
}

// syncFolder makes a new name survive a crash. Windows neither needs nor allows it.
func syncFolder(path string) {
	if folder, err := os.Open(path); err == nil {
		_ = folder.Sync()
		folder.Close()
	}
}
