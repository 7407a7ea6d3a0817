package witness

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/gofrs/flock"
	"github.com/moby/sys/atomicwriter"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
)

// A folder holds heads/AUTHORITY/NAME.json for each log, where NAME ends the log_id, and
// beside it NAME.SIZE.fork.json for each head that a fork was seen from.
type folder struct {
	path string
	lock *flock.Flock
}

const forkSuffix = ".fork.json"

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
	return &folder{path, lock}, nil
}

func (f *folder) close() error { return f.lock.Unlock() }

func (f *folder) stem(logID string, log logState) string {
	return filepath.Join(f.path, "heads", log.authority, path.Base(logID))
}

func (f *folder) forkPath(logID string, log logState) string {
	return fmt.Sprintf("%s.%d%s", f.stem(logID, log), sizeOf(log.head), forkSuffix)
}

func (f *folder) saveLog(logID string, log logState) error {
	text, err := canon.Marshal(map[string]any{"log_checkpoint": log.head, "witness_signatures": log.cosignatures})
	if err != nil {
		return err
	}
	return f.write(f.stem(logID, log)+".json", text)
}

// write returns once a file is whole on disk, and so are the names that lead to it.
func (f *folder) write(file string, text []byte) error {
	parent := filepath.Dir(file)
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return err
	}
	if err := atomicwriter.WriteFile(file, text, 0o600); err != nil {
		return err
	}
	return errors.Join(syncFolder(parent), syncFolder(filepath.Dir(parent)), syncFolder(f.path))
}

func syncFolder(path string) error {
	if runtime.GOOS == "windows" {
		return nil // it has no such call
	}
	handle, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(handle.Sync(), handle.Close())
}

// load fails on anything that it cannot read: to forget a head is to accept a fork.
func (f *folder) load() (map[string]logState, error) {
	logs, forks := map[string]logState{}, map[string]canon.Value{}
	heads := filepath.Join(f.path, "heads")
	err := filepath.WalkDir(heads, func(file string, entry fs.DirEntry, err error) error {
		if file == heads && errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		if err != nil || entry.IsDir() || !strings.HasSuffix(file, ".json") {
			return err
		}
		text, err := os.ReadFile(file)
		if err != nil {
			return err
		}
		saved, _ := canon.Parse(text) // what does not parse has no checkpoint
		head, isFork := saved.Get("log_checkpoint"), strings.HasSuffix(file, forkSuffix)
		if isFork {
			head = saved.Get("remembered")
		}
		switch logID := head.Get("log_id").Text(); {
		case !acdp.IsHash(head.Get("root_hash").Text()):
			return fmt.Errorf("%s is damaged; restore it, or remove it to forget that log's history", file)
		case !isFork:
			log := logState{authority: filepath.Base(filepath.Dir(file)), head: head}
			for _, cosignature := range saved.Get("witness_signatures").Elements() {
				log.cosignatures = append(log.cosignatures, cosignature)
			}
			if sizeOf(head) >= sizeOf(logs[logID].head) { // a copy may lie beside it
				logs[logID] = log
			}
		case sizeOf(head) >= sizeOf(forks[logID].Get("remembered")):
			forks[logID] = saved
		}
		return nil
	})
	for logID, log := range logs {
		log.fork = forks[logID]
		logs[logID] = log
	}
	return logs, err
}
