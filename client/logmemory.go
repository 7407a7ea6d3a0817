package client

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"

	"github.com/gofrs/flock"
	"github.com/moby/sys/atomicwriter"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/canon"
)

// A Fork is two checkpoints of one log that cannot both be true, or that the
// registry cannot show to be.
type Fork struct {
	// Evidence is a JSON object with both signed checkpoints, and the registry's
	// attempt at a proof. Anyone can check it against the registry's key.
	Evidence []byte
	// Path is where the evidence was saved, if there is a Config.LogFolder.
	Path  string
	cause error
}

func (f *Fork) Error() string {
	message := "the registry has rewritten its history: " + f.cause.Error()
	if f.Path != "" {
		message += "; the evidence is in " + f.Path
	}
	return message
}

func (f *Fork) Unwrap() error { return f.cause }

// logMemory remembers the largest checkpoint of each log: in memory, and as
// FOLDER/AUTHORITY/NAME.json, where NAME ends the log_id.
type logMemory struct {
	folder string
	notify func(string)
	mu     sync.Mutex
	byName map[string]*registryLogs
}

// registryLogs is what is remembered of one registry.
type registryLogs struct {
	mu   sync.Mutex
	last map[string]canon.Value // by log_id
	// The tree that was followed last and its verdict, since a batch repeats it.
	recent  acdp.Tree
	detail  string
	verdict error
}

func newLogMemory(folder string, notify func(string)) *logMemory {
	return &logMemory{folder: folder, notify: notify, byName: map[string]*registryLogs{}}
}

func (m *logMemory) of(authority string) *registryLogs {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.byName[authority] == nil {
		m.byName[authority] = &registryLogs{last: map[string]canon.Value{}}
	}
	return m.byName[authority]
}

type consistencyProver func(a, b acdp.Tree) (proof []byte, err error)

// follow demands that a checkpoint agrees with the one remembered for its log, and
// remembers the larger.
func (m *logMemory) follow(authority string, checkpoint *acdp.Checkpoint, prove consistencyProver) (detail string, err error) {
	logs := m.of(authority)
	logs.mu.Lock()
	defer logs.mu.Unlock()
	if logs.recent == checkpoint.Tree() && acdp.OutcomeOf(logs.verdict) != acdp.Undecided {
		return logs.detail, logs.verdict
	}
	folder, unlock := m.lockFolder(authority)
	defer unlock()
	if err := logs.load(folder); err != nil {
		return "", err
	}
	logs.recent = checkpoint.Tree()
	logs.detail, logs.verdict = m.advance(logs, folder, checkpoint, prove)
	return logs.detail, logs.verdict
}

func (m *logMemory) advance(logs *registryLogs, folder string, checkpoint *acdp.Checkpoint, prove consistencyProver) (detail string, err error) {
	last, seen := logs.last[checkpoint.LogID()]
	switch {
	case seen:
		proof, err := prove(treeOf(last), checkpoint.Tree())
		if acdp.OutcomeOf(err) == acdp.Failed {
			return "", m.reportFork(folder, last, checkpoint, proof, err)
		}
		if err != nil {
			return "", err
		}
		detail = fmt.Sprintf("consistent with the checkpoint seen before, at size %d", treeOf(last).Size)
	case len(logs.last) > 0:
		detail = "the registry has changed its log id to " + checkpoint.LogID() + ", so nothing ties this log to the history seen before"
		m.notify(detail)
	default:
		detail = "first sight of this log"
	}
	if !seen || checkpoint.Size() > treeOf(last).Size {
		if logs.last[checkpoint.LogID()], err = canon.Parse(checkpoint.JSON()); err != nil {
			return "", err
		}
		m.save(folder, path.Base(checkpoint.LogID())+".json", checkpoint.JSON())
	}
	return detail, nil
}

func (m *logMemory) reportFork(folder string, last canon.Value, checkpoint *acdp.Checkpoint, proof []byte, cause error) error {
	offered, _ := canon.Parse(proof) // left out unless it is JSON
	evidence, err := json.MarshalIndent(map[string]any{
		"remembered": last, "served": json.RawMessage(checkpoint.JSON()), "consistency_proof": offered,
	}, "", "  ")
	if err != nil {
		return cause
	}
	name := fmt.Sprintf("%s.%d-%d%s", path.Base(checkpoint.LogID()), treeOf(last).Size, checkpoint.Size(), forkSuffix)
	return &Fork{Evidence: evidence, Path: m.save(folder, name, evidence), cause: cause}
}

const forkSuffix = ".fork.json"

func treeOf(checkpoint canon.Value) acdp.Tree {
	size, _ := checkpoint.Get("tree_size").Int()
	return acdp.Tree{LogID: checkpoint.Get("log_id").Text(), Size: size, Root: checkpoint.Get("root_hash").Text()}
}

// lockFolder keeps other processes out of a registry's folder, and returns it, or
// "" if there is none.
func (m *logMemory) lockFolder(authority string) (folder string, unlock func()) {
	if m.folder == "" {
		return "", func() {}
	}
	folder = filepath.Join(m.folder, authority)
	lock := flock.New(filepath.Join(folder, "lock"))
	// A folder that cannot be written may still be read, and save says what is lost.
	if os.MkdirAll(folder, 0o700) == nil {
		_ = lock.Lock()
	}
	return folder, func() { _ = lock.Unlock() }
}

// load reads what this or any other process has saved.
func (l *registryLogs) load(folder string) error {
	if folder == "" {
		return nil
	}
	names, err := fs.Glob(os.DirFS(folder), "*.json")
	if err != nil {
		return err
	}
	for _, name := range names {
		if strings.HasSuffix(name, forkSuffix) {
			continue
		}
		text, err := os.ReadFile(filepath.Join(folder, name))
		if err != nil {
			return err
		}
		saved, _ := canon.Parse(text)
		tree := treeOf(saved)
		if !acdp.IsHash(tree.Root) {
			return errors.New(filepath.Join(folder, name) + " is not a checkpoint; remove it to forget that log")
		}
		if tree.Size >= treeOf(l.last[tree.LogID]).Size {
			l.last[tree.LogID] = saved
		}
	}
	return nil
}

// save writes a file whole or not at all, and returns its path or "".
func (m *logMemory) save(folder, name string, text []byte) string {
	if folder == "" {
		return ""
	}
	file := filepath.Join(folder, name)
	if err := atomicwriter.WriteFile(file, text, 0o600); err != nil {
		m.notify("cannot save what is known of a log, so the next run will not know it: " + err.Error())
		return ""
	}
	return file
}
