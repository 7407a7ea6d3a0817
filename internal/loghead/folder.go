package loghead

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/moby/sys/atomicwriter"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/internal/issuer"
)

// A Folder is ROOT/AUTHORITY. It holds NAME.json for each log of that registry, where
// NAME ends the log_id, and beside it NAME.LABEL.fork.json for the evidence of a fork.
// Files are replaced whole, so reading needs no lock.
type Folder struct{ Root, Authority string }

const forkSuffix = ".fork.json"

// headName leaves out evidence, and the copies that people and their programs make.
var headName = regexp.MustCompile(`^([a-z0-9-]+)\.json$`)

// Folders returns the folder of each registry under root.
func Folders(root string) (folders []Folder, err error) {
	entries, err := readFolder(root)
	for _, entry := range entries {
		if !entry.Type().IsRegular() {
			folders = append(folders, Folder{root, entry.Name()})
		}
	}
	return folders, err
}

func readFolder(path string) ([]fs.DirEntry, error) {
	entries, err := os.ReadDir(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return entries, err
}

func (f Folder) path(name string) string { return filepath.Join(f.Root, f.Authority, name) }

// HeadFile returns where the head of a log is kept.
func (f Folder) HeadFile(logID string) string { return f.path(path.Base(logID) + ".json") }

// ForkFile returns where evidence is kept. The label tells the forks of a log apart.
func (f Folder) ForkFile(logID, label string) string {
	return f.path(path.Base(logID) + "." + label + forkSuffix)
}

// Heads returns each head by its log_id, with its signature still to be checked. It
// fails on one that it cannot read: to forget a head is to accept a fork.
func (f Folder) Heads() (map[string]Head, error) {
	entries, err := readFolder(f.path(""))
	if err != nil {
		return nil, err
	}
	heads := map[string]Head{}
	for _, entry := range entries {
		if name := headName.FindStringSubmatch(entry.Name()); name != nil {
			logID := issuer.LogID(f.Authority, name[1])
			if heads[logID], err = f.readHead(logID); err != nil {
				return nil, err
			}
		}
	}
	return heads, nil
}

func (f Folder) readHead(logID string) (Head, error) {
	saved, err := read(f.HeadFile(logID), logID, Unwrap)
	head := Head{Checkpoint: Unwrap(saved)}
	for _, cosignature := range saved.Get("witness_signatures").Elements() {
		head.Cosignatures = append(head.Cosignatures, cosignature)
	}
	return head, err
}

// ForkedFrom returns the head that the evidence of a fork begins with.
func ForkedFrom(evidence canon.Value) canon.Value { return evidence.Get("remembered") }

// LatestFork returns the evidence against the largest head of a log, if there is any.
func (f Folder) LatestFork(logID string) (latest canon.Value, err error) {
	entries, err := readFolder(f.path(""))
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), path.Base(logID)+".") || !strings.HasSuffix(entry.Name(), forkSuffix) {
			continue
		}
		evidence, err := read(f.path(entry.Name()), logID, ForkedFrom)
		if err != nil {
			return canon.Value{}, err
		}
		if TreeOf(ForkedFrom(evidence)).Size >= TreeOf(ForkedFrom(latest)).Size {
			latest = evidence
		}
	}
	return latest, err
}

// read returns a file that holds a checkpoint of the given log.
func read(file, logID string, checkpointIn func(canon.Value) canon.Value) (canon.Value, error) {
	text, err := os.ReadFile(file)
	if err != nil {
		return canon.Value{}, err
	}
	saved, _ := canon.Parse(text) // what does not parse has no checkpoint
	if tree := TreeOf(checkpointIn(saved)); tree.LogID != logID || !acdp.IsHash(tree.Root) {
		return canon.Value{}, &UnusableError{file, "is damaged: it holds no checkpoint of the log that it is named for"}
	}
	return saved, nil
}

// SaveHead returns once a head is safe on disk.
func (f Folder) SaveHead(head Head) (err error) {
	text := head.Checkpoint.Raw()
	if len(head.Cosignatures) > 0 {
		if text, err = canon.Marshal(map[string]any{"log_checkpoint": head.Checkpoint, "witness_signatures": head.Cosignatures}); err != nil {
			return err
		}
	}
	return f.write(f.HeadFile(head.Tree().LogID), text)
}

// SaveFork writes the evidence to a ForkFile, and sets the fork's Path.
func (f Folder) SaveFork(file string, fork *Fork) error {
	if err := f.write(file, fork.Evidence); err != nil {
		return err
	}
	fork.Path = file
	return nil
}

// write returns once a file is whole on disk, and so are the names that lead to it.
func (f Folder) write(file string, text []byte) error {
	if err := os.MkdirAll(f.path(""), 0o700); err != nil {
		return err
	}
	if err := atomicwriter.WriteFile(file, text, 0o600); err != nil {
		return err
	}
	return errors.Join(syncFolder(f.path("")), syncFolder(f.Root), syncFolder(filepath.Dir(f.Root)))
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

// Lock keeps other writers out of the folder, and waits for them only while ctx lasts.
// Its holder must make no request, since every other process would wait for the answer.
func (f Folder) Lock(ctx context.Context) (unlock func(), err error) {
	if err := os.MkdirAll(f.path(""), 0o700); err != nil {
		return nil, err
	}
	lock := flock.New(f.path("lock"))
	if _, err := lock.TryLockContext(ctx, 5*time.Millisecond); err != nil {
		return nil, fmt.Errorf("waiting for %s: %w", lock.Path(), err)
	}
	return func() { _ = lock.Unlock() }, nil
}
