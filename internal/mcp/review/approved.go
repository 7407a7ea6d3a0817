package review

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/kedge-acdp/kedge/toollock"
)

// A lock lies in a project, where a guarded server may be able to write. So pin and
// approve also note here what they approve, and a running guard takes nothing new
// without that. The note lists definitions and not the lock's digest, or approving one
// tool would vouch for whatever else had been slipped into the file.
const approvedFile = "approved.json"

func (f Folder) approvedHere() (ids map[string]bool, err error) {
	err = readJSON(filepath.Join(f.path, approvedFile), &ids)
	return ids, err
}

// NoteApprovals keeps the items of entry that isNew accepts as approved on this machine,
// and forgets those that entry no longer allows. Call it before the lock is written, and
// in turns with others who write it.
func (f Folder) NoteApprovals(entry *toollock.Entry, isNew func(toollock.Item) bool) error {
	before, _ := f.approvedHere() // a damaged note is replaced
	after := map[string]bool{}
	for _, item := range entry.Items() {
		if !entry.Denies(item.Subject) && (before[item.ID()] || isNew(item)) {
			after[item.ID()] = true
		}
	}
	return writeJSON(filepath.Join(f.path, approvedFile), after)
}

// A Ratchet follows a lock for a running guard. It takes the first entry whole. Later ones
// can only narrow it, but for what was approved on this machine. It is not safe for
// concurrent use.
type Ratchet struct {
	Folder Folder
	Read   func(context.Context) (*toollock.Entry, error)
	Log    func(message string)

	lastRead, allowed *toollock.Entry
	leftOut           int // how many approvals of lastRead are not allowed
}

// Fetch returns what is approved now.
func (r *Ratchet) Fetch(ctx context.Context) (*toollock.Entry, error) {
	entry, err := r.Read(ctx)
	if err != nil {
		return nil, err
	}
	if r.allowed == nil {
		r.lastRead, r.allowed = entry, entry
	}
	if entry == r.lastRead && r.leftOut == 0 {
		return r.allowed, nil
	}
	approved, _ := r.Folder.approvedHere() // a damaged note approves nothing, and pin replaces it
	narrowed, leftOut := entry.Within(r.allowed, func(item toollock.Item) bool { return approved[item.ID()] })
	if entry == r.lastRead && len(leftOut) == r.leftOut {
		return r.allowed, nil
	}
	if len(leftOut) > 0 {
		r.Log(fmt.Sprintf("the lock has new approvals (%s) that pin or approve did not write on this machine; they count from the guard's next start",
			Count(Subjects(leftOut))))
	}
	r.lastRead, r.allowed, r.leftOut = entry, narrowed, len(leftOut)
	return narrowed, nil
}

// Subjects returns the subject of each item.
func Subjects(items []toollock.Item) (subjects []toollock.Subject) {
	for _, item := range items {
		subjects = append(subjects, item.Subject)
	}
	return subjects
}
