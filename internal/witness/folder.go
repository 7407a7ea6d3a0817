package witness

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"github.com/gofrs/flock"

	"github.com/kedge-acdp/kedge/internal/loghead"
)

// A folder belongs to one witness at a time, and has a loghead.Folder under heads/
// for each registry.
type folder struct {
	heads string
	lock  *flock.Flock
}

func openFolder(path string) (*folder, error) {
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(path, "witness.lock"))
	locked, err := lock.TryLock()
	if err != nil {
		return nil, err
	}
	if !locked {
		return nil, fmt.Errorf("another witness is using %s", path)
	}
	return &folder{filepath.Join(path, "heads"), lock}, nil
}

func (f *folder) close() error { return f.lock.Unlock() }

func (f *folder) of(authority string) loghead.Folder {
	return loghead.Folder{Root: f.heads, Authority: authority}
}

// forkFile is named for the head alone, since a witness keeps one fork from each.
func (f *folder) forkFile(log logState) string {
	tree := log.Tree()
	return f.of(log.authority).ForkFile(tree.LogID, strconv.FormatInt(tree.Size, 10))
}

func (f *folder) load() (map[string]logState, error) {
	registries, err := loghead.Folders(f.heads)
	if err != nil {
		return nil, err
	}
	logs := map[string]logState{}
	for _, registry := range registries {
		heads, err := registry.Heads()
		if err != nil {
			return nil, err
		}
		for logID, head := range heads {
			fork, err := registry.LatestFork(logID)
			if err != nil {
				return nil, err
			}
			logs[logID] = logState{head, registry.Authority, fork}
		}
	}
	return logs, nil
}
