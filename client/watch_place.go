package client

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"github.com/moby/sys/atomicwriter"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/trust"
)

// A place is how far a watcher has got. Its form is stored on disk.
type place struct {
	Cursor string `json:"cursor"`
	// Handled has the hashes of the entries after Cursor that are done with.
	Handled   []string          `json:"handled,omitempty"`
	Undecided []json.RawMessage `json:"undecided,omitempty"`

	// Standings and Revocations (by content hash) are what has been reported. Nothing
	// before Since is, for a watch that began FromNow.
	Standings   map[acdp.ID]trust.Standing `json:"standings,omitempty"`
	Revocations []string                   `json:"revocations,omitempty"`
	Since       time.Time                  `json:"since,omitzero"`
}

// A placeFile without a path keeps nothing.
type placeFile struct {
	path  string
	lock  *flock.Flock
	isDue bool // to be saved
}

// open takes the watcher's place, which no other process may hold meanwhile.
func (w *watcher) open() (err error) {
	w.file, w.place = &placeFile{}, place{Standings: map[acdp.ID]trust.Standing{}}
	text := []byte(nil)
	if w.options.Folder != "" {
		if text, err = w.openFile(); err != nil {
			return err
		}
	}
	if text == nil && w.options.FromNow {
		w.place.Cursor, w.place.Since = acdp.FeedHead, w.client.config.Now()
	}
	if text != nil && (json.Unmarshal(text, &w.place) != nil || w.place.Standings == nil) {
		w.place = place{Standings: map[acdp.ID]trust.Standing{}}
		w.client.config.Notify(w.file.path + " held this watch's place and is damaged: the changes come again from the start")
	}
	return nil
}

// openFile returns nil for a watch without a saved place.
func (w *watcher) openFile() ([]byte, error) {
	reader, err := w.client.readerAt(w.authority)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(w.options.Folder, 0o700); err != nil {
		return nil, err
	}
	name := nameOf(fmt.Appendf(nil, "%s %s %q %s", w.authority, reader, w.options.Name, acdp.ChangeQuery{ChangeFilter: w.watched}.Encode()))
	w.file.path = filepath.Join(w.options.Folder, name+".json")
	w.file.lock = flock.New(w.file.path + ".lock")
	if isOurs, err := w.file.lock.TryLock(); err != nil {
		return nil, err
	} else if !isOurs {
		return nil, errors.New("the same watch is running already")
	}
	text, err := os.ReadFile(w.file.path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		w.file.close()
		return nil, err
	}
	return text, nil
}

// readerAt names who the client reads as. One reader's cursor has passed what only another may see.
func (c *Client) readerAt(authority string) (string, error) {
	if c.hasStaticToken(authority) {
		return c.config.Token, nil
	}
	if c.config.Login == nil {
		return "", nil
	}
	signer, err := c.config.Login()
	if errors.Is(err, ErrAnonymous) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	return signer.DID(), nil
}

func (f *placeFile) save(at place) error {
	if f.path == "" || !f.isDue {
		return nil
	}
	text, err := json.Marshal(at)
	if err == nil {
		err = atomicwriter.WriteFile(f.path, text, 0o600)
	}
	if f.isDue = err != nil; err != nil {
		return fmt.Errorf("the watch's place cannot be saved: %w", err)
	}
	return nil
}

func (f *placeFile) close() {
	if f.lock != nil {
		_ = f.lock.Close() // it ends with the process at the latest
	}
}
