package oauth

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"github.com/moby/sys/atomicwriter"

	"github.com/kedge-acdp/kedge/internal/mcp"
)

const loginVersion = 1

// A login is what is known of one server under one name. Two names for a URL are
// two accounts.
type login struct {
	Version int    `json:"version"`
	Name    string `json:"name"`
	URL     string `json:"url"`

	// What the next LogIn goes by.
	Settings     mcp.OAuth  `json:"settings"`
	Challenge    *Challenge `json:"challenge,omitempty"`
	StepUpScopes []string   `json:"stepUpScopes,omitempty"`

	Grant *grant `json:"grant,omitempty"`
}

// note keeps what a challenge asks for.
func (l *login) note(challenge Challenge) {
	if challenge.isStepUp && l.Grant != nil {
		l.StepUpScopes = union(l.StepUpScopes, l.Grant.Scopes, challenge.Scopes)
	}
	if l.Challenge == nil || challenge.MetadataURL != "" || !challenge.isStepUp {
		l.Challenge = &challenge
	}
}

// A store holds one login, in a file that several processes share, or else in memory.
type store struct {
	path string

	mu     sync.Mutex
	memory login
}

func openStore(folder string, s server) *store {
	st := &store{memory: login{Version: loginVersion, Name: s.name, URL: s.address.String()}}
	if folder != "" {
		st.path = filepath.Join(folder, fmt.Sprintf("%s%.8x.json", namePrefix(s.name), sha256.Sum256([]byte(st.memory.URL))))
	}
	return st
}

func namePrefix(name string) string { return fmt.Sprintf("%.8x-", sha256.Sum256([]byte(name))) }

// read takes no turn, since a file is replaced as a whole.
func (s *store) read() (login, error) {
	if s.path == "" {
		s.mu.Lock()
		defer s.mu.Unlock()
		return s.memory, nil
	}
	stored, err := readLogin(s.path)
	if errors.Is(err, fs.ErrNotExist) {
		return s.memory, nil
	}
	return stored, err
}

func readLogin(path string) (stored login, err error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return stored, err
	}
	if json.Unmarshal(text, &stored) != nil || stored.Version < 1 {
		return stored, fmt.Errorf("the login in %s is damaged: delete that file, and log in again", path)
	}
	if stored.Version > loginVersion {
		return stored, fmt.Errorf("the login in %s needs a newer Kedge", path)
	}
	return stored, nil
}

// update changes the login as it is now. Processes take turns, since a refresh token
// that is used twice ends the login. A change is kept even beside an error.
func (s *store) update(ctx context.Context, change func(*login) error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.path == "" {
		return change(&s.memory)
	}
	if err := os.MkdirAll(filepath.Dir(s.path), 0o700); err != nil {
		return err
	}
	turn := flock.New(s.path + ".lock")
	if _, err := turn.TryLockContext(ctx, 20*time.Millisecond); err != nil {
		return err
	}
	defer turn.Close()
	stored, err := s.read()
	if err != nil {
		return err
	}
	before := stored.text()
	err = change(&stored)
	if after := stored.text(); !bytes.Equal(before, after) {
		err = errors.Join(err, atomicwriter.WriteFile(s.path, after, 0o600))
	}
	return err
}

func (l *login) text() []byte {
	text, _ := json.MarshalIndent(l, "", "  ") // it has only strings, and a time that was parsed
	return append(text, '\n')
}

// Known returns the URLs of the servers of this name that have asked for a login.
func Known(folder, name string) (urls []string, err error) {
	files, err := os.ReadDir(folder)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	for _, file := range files {
		if strings.HasPrefix(file.Name(), namePrefix(name)) && filepath.Ext(file.Name()) == ".json" {
			stored, err := readLogin(filepath.Join(folder, file.Name()))
			if err != nil {
				return nil, err
			}
			urls = append(urls, stored.URL)
		}
	}
	return urls, err
}
