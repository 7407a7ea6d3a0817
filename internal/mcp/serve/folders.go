package serve

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"unicode/utf8"

	"github.com/kedge-acdp/kedge/acdp"
	"github.com/kedge-acdp/kedge/anchor"
	"github.com/kedge-acdp/kedge/internal/textfile"
)

// Folders are the only way in which the tools read files.
type Folders struct {
	roots   []*os.Root
	secrets []string
}

// OpenFolders allows what is under the folders, apart from keys and from the secrets,
// which are the paths of files and folders.
func OpenFolders(folders, secrets []string) (*Folders, error) {
	f := &Folders{secrets: secrets}
	for _, folder := range folders {
		folder, err := filepath.Abs(folder)
		var root *os.Root
		if err == nil {
			root, err = os.OpenRoot(folder)
		}
		if err != nil {
			f.Close()
			return nil, err
		}
		f.roots = append(f.roots, root)
	}
	return f, nil
}

// Close releases the folders.
func (f *Folders) Close() {
	for _, root := range f.roots {
		_ = root.Close() // nothing was written
	}
}

// Digest returns the digest that an artifact stands for: a file's path, or [SCHEME=]sha256:HEX.
func (f *Folders) Digest(ctx context.Context, artifact string) (anchor.Digest, error) {
	if strings.HasPrefix(artifact, "sha256:") {
		return anchor.ParseDigest(anchor.File{}.Name(), artifact)
	}
	if scheme, hash, _ := strings.Cut(artifact, "="); strings.HasPrefix(hash, "sha256:") {
		return anchor.ParseDigest(scheme, hash)
	}
	file, err := f.open(artifact)
	if err != nil {
		return anchor.Digest{}, fmt.Errorf("%q: %w", artifact, err)
	}
	defer file.Close()
	defer context.AfterFunc(ctx, func() { _ = file.Close() })()
	return anchor.File{}.Digest(io.MultiReader(bytes.NewReader(file.start), file))
}

// ReadText returns a file whose content is to be published. Only text can be searched
// for keys: an archive could hide one.
func (f *Folders) ReadText(path string) ([]byte, error) {
	file, err := f.open(path)
	if err != nil {
		return nil, fmt.Errorf("%q: %w", path, err)
	}
	defer file.Close()
	text, err := textfile.ReadAll(bytes.NewReader(file.start))
	switch {
	case len(file.start) > acdp.MaxEmbeddedBytes:
		err = errors.New("an attachment is at most 64 KiB: name a larger file in artifacts")
	case file.isHidden:
		err = errors.New("a hidden file, such as .env, may hold secrets, and is not attached")
	case !utf8.Valid(text) || bytes.ContainsRune(text, 0):
		err = errors.New("only text is attached: name another file in artifacts")
	case bareSecret.Match(text):
		err = errKey
	}
	if err != nil {
		return nil, fmt.Errorf("%q: %w", path, err)
	}
	return append([]byte{}, text...), nil // never nil, which would embed nothing
}

// An allowedFile has had its start read, and there was no key in that.
type allowedFile struct {
	*os.File
	start    []byte
	isHidden bool
}

func (f *Folders) open(path string) (*allowedFile, error) {
	root, name, err := f.locate(path)
	if err != nil {
		return nil, err
	}
	// Without O_NONBLOCK, opening a named pipe would wait for its writer.
	opened, err := root.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	file := &allowedFile{File: opened}
	if err := f.inspect(file, root.Name(), name); err != nil {
		_ = file.Close()
		return nil, err
	}
	return file, nil
}

// locate takes a relative path from the first folder.
func (f *Folders) locate(path string) (_ *os.Root, name string, _ error) {
	if len(f.roots) == 0 {
		return nil, "", errors.New("no file can be read: the user has not started the server with --folder")
	}
	if !filepath.IsAbs(path) {
		path = filepath.Join(f.roots[0].Name(), path)
	}
	for _, root := range f.roots {
		if name, err := filepath.Rel(root.Name(), path); err == nil && filepath.IsLocal(name) {
			return root, name, nil
		}
	}
	return nil, "", errors.New("it is outside the folders that the user has named")
}

func (f *Folders) inspect(file *allowedFile, folder, name string) error {
	info, err := file.Stat()
	if err != nil {
		return err
	} else if !info.Mode().IsRegular() {
		return errors.New("it is not a regular file")
	}
	target, err := filepath.EvalSymlinks(filepath.Join(folder, name))
	if err != nil {
		return err
	}
	if found, err := os.Stat(target); err != nil || !os.SameFile(found, info) {
		return errors.New("it was replaced while it was opened")
	}
	if f.isSecret(target) {
		return errors.New("it is among kedge's own keys, secrets and data")
	}
	file.isHidden = isHiddenUnder(folder, target)
	if file.start, err = io.ReadAll(io.LimitReader(file, acdp.MaxEmbeddedBytes+1)); err == nil && holdsKey(file.start) {
		return errKey
	}
	return err
}

// isSecret compares files and not names, so that a link or another case changes nothing.
func (f *Folders) isSecret(path string) bool {
	info, err := os.Stat(path)
	if err != nil || slices.ContainsFunc(f.secrets, func(secret string) bool {
		other, err := os.Stat(secret)
		return err == nil && os.SameFile(info, other)
	}) {
		return true
	}
	return filepath.Dir(path) != path && f.isSecret(filepath.Dir(path))
}

func isHiddenUnder(folder, target string) bool {
	folder, _ = filepath.EvalSymlinks(folder) // without it, Rel fails
	name, err := filepath.Rel(folder, target)
	return err != nil || strings.Contains("/"+filepath.ToSlash(name), "/.")
}
