package review

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/kedge-acdp/kedge/canon"
	"github.com/kedge-acdp/kedge/toollock"
)

const (
	blockedFile = "blocked.json"
	// keptPerSubject keeps a text that differs at each start from piling up.
	keptPerSubject = 5
	maxKeptBytes   = 16 << 20
	// lockPatience is short because a guard's client waits meanwhile.
	lockPatience = 5 * time.Second
)

// Blocked is a definition that a guard kept from its client.
type Blocked struct {
	toollock.Item
	Pinned  canon.Value // the approved definition that was most like it, if any
	IsShown bool        // by a review
}

// A Queue is what waits for a person's decision about one server.
type Queue struct {
	Server
	Blocked []Blocked // oldest first
	// WasReviewed is set once a review has shown any of it. A server could slip in
	// more between that and the approval.
	WasReviewed bool
}

// Items returns the blocked definitions.
func (q *Queue) Items() (items []toollock.Item) {
	for _, blocked := range q.Blocked {
		items = append(items, blocked.Item)
	}
	return items
}

// Changes returns how each blocked definition differs from what was approved.
func (q *Queue) Changes() (changes []toollock.Change) {
	for _, blocked := range q.Blocked {
		changes = append(changes, blocked.ChangesFrom(blocked.Pinned)...)
	}
	return changes
}

// Approved returns the definitions that Changes begins from.
func (q *Queue) Approved() (items []toollock.Item) {
	for _, blocked := range q.Blocked {
		if item, err := toollock.NewItem(blocked.Category, blocked.Pinned); err == nil {
			items = append(items, item)
		}
	}
	return items
}

// Remove takes out the definitions that settled accepts.
func (q *Queue) Remove(settled func(toollock.Item) bool) {
	q.Blocked = slices.DeleteFunc(q.Blocked, func(b Blocked) bool { return settled(b.Item) })
	q.WasReviewed = q.WasReviewed && len(q.Blocked) > 0
}

// MarkShown notes that a person has been shown these items.
func (q *Queue) MarkShown(items []toollock.Item) {
	isShown := IsAmong(items)
	for i, blocked := range q.Blocked {
		if isShown(blocked.Item) {
			q.Blocked[i].IsShown, q.WasReviewed = true, true
		}
	}
}

// IsAmong returns a test for being one of these items.
func IsAmong(items []toollock.Item) func(toollock.Item) bool {
	ids := map[string]bool{}
	for _, item := range items {
		ids[item.ID()] = true
	}
	return func(item toollock.Item) bool { return ids[item.ID()] }
}

// add reports false if something did not fit.
func (q *Queue) add(entry *toollock.Entry, items []toollock.Item) (fits bool) {
	size, bySubject := 0, map[toollock.Subject][]toollock.Item{}
	for _, blocked := range q.Blocked {
		size += len(blocked.Definition.Raw()) + len(blocked.Pinned.Raw())
		bySubject[blocked.Subject] = append(bySubject[blocked.Subject], blocked.Item)
	}
	fits = true
	for _, item := range items {
		siblings := bySubject[item.Subject]
		if slices.ContainsFunc(siblings[max(len(siblings)-keptPerSubject, 0):], item.SameAs) {
			continue
		}
		pinned := entry.Nearest(item)
		if needed := len(item.Definition.Raw()) + len(pinned.Raw()); size+needed > maxKeptBytes {
			fits = false
		} else {
			size, bySubject[item.Subject] = size+needed, append(siblings, item)
			q.Blocked = append(q.Blocked, Blocked{Item: item, Pinned: pinned})
		}
	}
	q.Remove(func(item toollock.Item) bool {
		bySubject[item.Subject] = bySubject[item.Subject][1:]
		return len(bySubject[item.Subject]) >= keptPerSubject
	})
	return fits
}

// Keep adds what a guard has blocked under entry, and removes what that entry has settled.
func (f Folder) Keep(ctx context.Context, entry *toollock.Entry, items []toollock.Item) error {
	fits := true
	err := f.Update(ctx, func(queue *Queue) {
		queue.Remove(func(item toollock.Item) bool { return entry.Allows(item) || entry.Denies(item.Subject) })
		fits = queue.add(entry, items)
	})
	if err == nil && !fits {
		return fmt.Errorf("what waits for a review has reached the limit of %d MiB", maxKeptBytes>>20)
	}
	return err
}

// Update changes the queue as it is now. Change may be called twice, since one that
// changes nothing needs neither the lock nor the folder.
func (f Folder) Update(ctx context.Context, change func(*Queue)) error {
	if _, differs, err := f.try(change); err != nil || !differs {
		return err
	}
	if err := os.MkdirAll(f.path, 0o700); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, lockPatience)
	defer cancel()
	lock := flock.New(filepath.Join(f.path, "lock"))
	if _, err := lock.TryLockContext(ctx, 5*time.Millisecond); err != nil {
		return fmt.Errorf("waiting for %s: %w", lock.Path(), err)
	}
	defer lock.Close()
	changed, _, err := f.try(change)
	if err != nil {
		return err
	}
	return writeJSON(filepath.Join(f.path, blockedFile), changed)
}

func (f Folder) try(change func(*Queue)) (changed storedQueue, differs bool, err error) {
	queue, err := f.Queue()
	if err != nil {
		return changed, false, err
	}
	before := queue.stored()
	change(queue)
	return queue.stored(), !reflect.DeepEqual(before, queue.stored()), nil
}

// Queue returns what waits now.
func (f Folder) Queue() (*Queue, error) { return readQueue(f.path, f.Server) }

// Queues returns each queue under root in which something waits, by server. Beside an
// error it returns those that it could read.
func Queues(root string) (queues []*Queue, err error) {
	folders, err := os.ReadDir(root)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, folder := range folders {
		if !folder.IsDir() {
			continue
		}
		queue, queueErr := readQueue(filepath.Join(root, folder.Name()), Server{})
		if err = errors.Join(err, queueErr); queueErr == nil && len(queue.Blocked) > 0 {
			queues = append(queues, queue)
		}
	}
	slices.SortFunc(queues, func(a, b *Queue) int { return cmp.Or(strings.Compare(a.Name, b.Name), strings.Compare(a.Lock, b.Lock)) })
	return queues, err
}

type storedQueue struct {
	Server
	WasReviewed bool            `json:"was_reviewed"`
	Blocked     []storedBlocked `json:"blocked"`
}

type storedBlocked struct {
	Category   toollock.Category `json:"category"`
	Definition json.RawMessage   `json:"definition"`
	Pinned     json.RawMessage   `json:"pinned,omitempty"`
	IsShown    bool              `json:"is_shown"`
}

func (q *Queue) stored() storedQueue {
	stored := storedQueue{Server: q.Server, WasReviewed: q.WasReviewed}
	for _, b := range q.Blocked {
		stored.Blocked = append(stored.Blocked, storedBlocked{b.Category, b.Definition.Raw(), b.Pinned.Raw(), b.IsShown})
	}
	return stored
}

func readQueue(folder string, server Server) (*Queue, error) {
	file, stored := filepath.Join(folder, blockedFile), storedQueue{Server: server}
	if err := readJSON(file, &stored); err != nil {
		return nil, err
	}
	queue := &Queue{Server: stored.Server, WasReviewed: stored.WasReviewed}
	for _, b := range stored.Blocked {
		definition, _ := canon.Parse(b.Definition) // NewItem refuses what is missing
		pinned, _ := canon.Parse(b.Pinned)
		item, err := toollock.NewItem(b.Category, definition)
		if err != nil {
			return nil, damaged(file, err)
		}
		queue.Blocked = append(queue.Blocked, Blocked{item, pinned, b.IsShown})
	}
	return queue, nil
}
