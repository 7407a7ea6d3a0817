package userfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"

	"github.com/gofrs/flock"
)

// TakeTurn waits until no other command is changing path, and keeps others waiting
// until done is called. They meet at a file beside it, since that folder is
// all that commands with other homes, users or containers have in common.
func TakeTurn(path string) (done func(), err error) {
	folder, name := filepath.Split(FollowLinks(path))
	meeting := filepath.Join(folder, "."+name+".turn")
	for {
		turn := flock.New(meeting, flock.SetPermissions(0o666))
		if err := turn.Lock(); err != nil {
			if failure, ok := errors.AsType[*fs.PathError](err); ok {
				err = failure.Err
			}
			return nil, fmt.Errorf("cannot write %s: %w", path, err)
		}
		held, err := turn.Stat()
		if now, _ := os.Stat(meeting); err == nil && os.SameFile(held, now) {
			return func() { endTurn(turn) }, nil
		}
		// The command before removed the file that this one waited at.
		if err := errors.Join(err, turn.Close()); err != nil {
			return nil, err
		}
	}
}

func endTurn(turn *flock.Flock) {
	if runtime.GOOS == "windows" {
		_ = turn.Close() // there only a file that nobody has open can be removed
	}
	_ = os.Remove(turn.Path())
	_ = turn.Close()
}
