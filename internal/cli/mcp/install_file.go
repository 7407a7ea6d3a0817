package mcp

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/kedge-acdp/kedge/internal/cli/exit"
	"github.com/kedge-acdp/kedge/internal/cli/userfile"
	"github.com/kedge-acdp/kedge/internal/mcp/mcpconfig"
	"github.com/kedge-acdp/kedge/internal/textfile"
)

// oldCopySuffix marks the copy that the first release kept beside a configuration.
const oldCopySuffix = ".before-kedge"

// A configFile is a configuration that install is changing. Its earlier versions
// are kept private and outside the project, since such files hold credentials.
type configFile struct {
	path   string // absolute
	seen   fs.FileInfo
	copies string // their folder
	close  func()
}

func openConfigFile(path string) (f *configFile, err error) {
	f = &configFile{}
	if f.path, err = filepath.Abs(path); err != nil {
		return nil, err
	}
	if _, err := os.Stat(path); err != nil {
		return nil, err
	}
	if f.close, err = userfile.TakeTurn(path); err != nil {
		return nil, err
	}
	id := sha256.Sum256([]byte(userfile.FollowLinks(f.path)))
	f.copies = filepath.Join(userfile.DataFolder(), "mcp-configs", fmt.Sprintf("%.8x", id))
	f.seen, _ = os.Stat(path) // if it has gone, reading it says so
	return f, nil
}

// replace keeps a copy of the file, and returns its path.
func (f *configFile) replace(text []byte) (kept string, err error) {
	if kept, err = f.keep(f.path); err != nil {
		return "", err
	}
	if now, err := os.Stat(f.path); err != nil || !now.ModTime().Equal(f.seen.ModTime()) || now.Size() != f.seen.Size() {
		return "", exit.WithFix(fmt.Errorf("%s changed meanwhile, and is left as it is", f.path), "close the client, and run this again")
	}
	return kept, userfile.Replace(f.path, text, 0o600)
}

func (f *configFile) keep(path string) (kept string, err error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	if err := os.MkdirAll(f.copies, 0o700); err != nil {
		return "", err
	}
	kept = filepath.Join(f.copies, time.Now().UTC().Format("20060102-150405.000000-")+filepath.Base(path))
	return kept, userfile.Replace(kept, text, 0o600)
}

func (f *configFile) adoptOldCopy() (moved bool, err error) {
	if _, err := f.keep(f.path + oldCopySuffix); errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	return true, os.Remove(f.path + oldCopySuffix)
}

type (
	earlierFiles []earlierFile
	earlierFile  struct {
		raw    []byte
		config *mcpconfig.Config
	}
)

// earlier returns the copies, newest first. They only serve to restore the
// layout exactly, so one that cannot be read is left out.
func (f *configFile) earlier() (files earlierFiles) {
	paths := []string{f.path + oldCopySuffix}
	copies, _ := os.ReadDir(f.copies)
	for _, file := range copies {
		paths = append(paths, filepath.Join(f.copies, file.Name()))
	}
	for _, path := range slices.Backward(paths) {
		raw, _ := os.ReadFile(path)
		text, _ := textfile.ReadAll(bytes.NewReader(raw))
		if config, err := mcpconfig.Parse(text, f.path); err == nil {
			files = append(files, earlierFile{raw, config})
		}
	}
	return files
}

func (e earlierFiles) configs() (configs []*mcpconfig.Config) {
	for _, file := range e {
		configs = append(configs, file.config)
	}
	return configs
}

// exactly returns config's text, in the very bytes of an earlier file if it equals one.
func (e earlierFiles) exactly(config *mcpconfig.Config) ([]byte, error) {
	if n := slices.IndexFunc(e, func(file earlierFile) bool { return config.Equal(file.config) }); n >= 0 {
		return e[n].raw, nil
	}
	return config.Bytes()
}
