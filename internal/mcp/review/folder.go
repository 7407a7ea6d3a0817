package review

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/moby/sys/atomicwriter"
)

// A Server is one that a guard stands in for, with the source of that guard's approvals.
type Server struct {
	Name        string `json:"server"`
	Lock        string `json:"lock,omitempty"` // absolute, with links resolved
	Attestation string `json:"attestation,omitempty"`
}

// A Folder is what this machine knows of one server beyond its lock: what guards have
// blocked, and what was approved here. It lies outside any project, where no guarded
// server should be able to write.
type Folder struct {
	Server
	path string
}

// NewFolder returns the folder of a server under root. It need not exist.
func NewFolder(root string, server Server) Folder {
	return Folder{server, filepath.Join(root, fmt.Sprintf("%.16x", sha256.Sum256(fmt.Appendf(nil, "%q", server))))}
}

// readJSON leaves into as it is if the file does not exist.
func readJSON(file string, into any) error {
	text, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	if err := json.Unmarshal(text, into); err != nil {
		return damaged(file, err)
	}
	return nil
}

func damaged(file string, cause error) error {
	return fmt.Errorf("%s is damaged (%w); remove it, which approves nothing", file, cause)
}

func writeJSON(file string, value any) error {
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		return err
	}
	return atomicwriter.WriteFile(file, text, 0o600)
}
