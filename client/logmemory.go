package client

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/internal/loghead"
)

// A Fork is the error for two checkpoints of one log that cannot both be true, or
// that the registry cannot show to be.
//
// Its field Evidence is a JSON object with both signed checkpoints, and the registry's
// attempt at a proof. Anyone can check it against the registry's key. Its field Path
// is where the evidence was saved, if there is a Config.LogFolder.
type Fork = loghead.Fork

// logMemory remembers the head of each log, in memory and in Config.LogFolder.
type logMemory struct {
	root   string
	notify func(string)
	mu     sync.Mutex
	byName map[string]*registryLogs
}

// registryLogs is what is remembered of one registry.
type registryLogs struct {
	folder loghead.Folder // without a Root, nothing is saved
	notify func(string)

	turn     *semaphore.Weighted     // a mutex that a caller can stop waiting for
	verified map[string]loghead.Head // by log_id
	// The tree that was followed last and its verdict, since a batch repeats it.
	recent  acdp.Tree
	detail  string
	verdict error

	size atomic.Int64 // of the head that was verified last
}

func newLogMemory(root string, notify func(string)) *logMemory {
	return &logMemory{root: root, notify: notify, byName: map[string]*registryLogs{}}
}

func (m *logMemory) of(authority string) *registryLogs {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.byName[authority] == nil {
		m.byName[authority] = &registryLogs{
			folder: loghead.Folder{Root: m.root, Authority: authority}, notify: m.notify,
			turn: semaphore.NewWeighted(1), verified: map[string]loghead.Head{},
		}
	}
	return m.byName[authority]
}

// knownSize returns the size that the next checkpoint will probably be held against.
func (l *registryLogs) knownSize() (size int64) {
	if size = l.size.Load(); size > 0 {
		return size
	}
	stored, _ := l.storedHeads() // follow reports a failure
	for _, head := range stored {
		size = max(size, head.Tree().Size)
	}
	return size
}

// errHeadMoved means that another process saved a head while this one asked for a proof.
var errHeadMoved = errors.New("the head has moved")

// follow demands that a checkpoint agrees with the head of its log, and remembers the
// larger of the two.
func (l *registryLogs) follow(ctx context.Context, registry loghead.Registry, checkpoint *acdp.Checkpoint) (detail string, err error) {
	if err := l.turn.Acquire(ctx, 1); err != nil {
		return "", err
	}
	defer l.turn.Release(1)
	if l.recent == checkpoint.Tree() && acdp.OutcomeOf(l.verdict) != acdp.Undecided {
		return l.detail, l.verdict
	}
	// This ends, since a head only grows, and one that has passed the checkpoint stays.
	for err = errHeadMoved; errors.Is(err, errHeadMoved); {
		detail, err = l.advance(ctx, registry, checkpoint)
	}
	l.recent, l.detail, l.verdict = checkpoint.Tree(), detail, err
	return detail, err
}

func (l *registryLogs) advance(ctx context.Context, registry loghead.Registry, checkpoint *acdp.Checkpoint) (detail string, err error) {
	stored, err := l.storedHeads()
	if err != nil {
		return "", err
	}
	logID := checkpoint.LogID()
	head, onDisk := l.verified[logID], stored[logID]
	switch {
	case onDisk.Exists() && onDisk.Tree() != head.Tree() && onDisk.Tree().Size >= head.Tree().Size:
		head = onDisk
		err = loghead.InFile(l.folder.HeadFile(logID), registry.CheckStored(ctx, head, checkpoint))
	case head.Exists():
		err = registry.CheckVerified(head, checkpoint)
	}
	if fork, ok := errors.AsType[*Fork](err); ok && l.folder.Root != "" {
		file := l.folder.ForkFile(logID, fmt.Sprintf("%d-%d", head.Tree().Size, checkpoint.Size()))
		l.reportUnsaved(l.folder.SaveFork(file, fork))
	}
	if err == nil && head.GivesWayTo(checkpoint) {
		err = l.replace(ctx, onDisk, loghead.New(checkpoint))
	}
	if err != nil {
		return "", err
	}
	hasOtherLogs := len(stored)+len(l.verified) > 0
	if l.verified[logID].GivesWayTo(checkpoint) {
		l.verified[strings.Clone(logID)] = loghead.New(checkpoint)
		l.size.Store(checkpoint.Size())
	}
	return l.describe(head, logID, hasOtherLogs), nil
}

func (l *registryLogs) describe(before loghead.Head, logID string, hasOtherLogs bool) string {
	switch {
	case before.Exists():
		return fmt.Sprintf("consistent with the checkpoint seen before, at size %d", before.Tree().Size)
	case hasOtherLogs:
		l.notify(loghead.NewLogNotice(logID))
		return loghead.NewLogNotice(logID)
	}
	return "first sight of this log"
}

func (l *registryLogs) storedHeads() (map[string]loghead.Head, error) {
	if l.folder.Root == "" {
		return nil, nil
	}
	return l.folder.Heads()
}

// replace saves a head, if the one on disk is still the one that it was held against.
func (l *registryLogs) replace(ctx context.Context, old, head loghead.Head) error {
	if l.folder.Root == "" {
		return nil
	}
	unlock, err := l.folder.Lock(ctx)
	if err != nil && ctx.Err() != nil {
		return err
	} else if err != nil {
		l.reportUnsaved(err) // a folder that cannot be written may still be read
		return nil
	}
	defer unlock()
	stored, err := l.folder.Heads()
	if err != nil {
		return err
	}
	if stored[head.Tree().LogID].Tree() != old.Tree() {
		return errHeadMoved
	}
	l.reportUnsaved(l.folder.SaveHead(head))
	return nil
}

func (l *registryLogs) reportUnsaved(err error) {
	if err != nil {
		l.notify("cannot save what is known of a log, so the next run will not know it: " + err.Error())
	}
}
