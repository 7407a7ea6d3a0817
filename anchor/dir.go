package anchor

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/kedge-acdp/kedge/internal/parallel"
)

// Dir is the scheme kedge.dir: the SHA-256 of what sha256sum prints for a folder's
// files, named by relative path and sorted by its bytes. The folder's own .git is left
// out. Modes, times and empty folders do not count.
type Dir struct{}

// Name implements [Scheme].
func (Dir) Name() string { return "kedge.dir" }

// Digest implements [Scheme] for a folder from os.Open.
func (s Dir) Digest(artifact io.Reader) (Digest, error) {
	folder, isOpened := artifact.(*os.File)
	if !isOpened {
		_, err := io.Copy(io.Discard, artifact)
		return Digest{}, cmp.Or(err, cannotVerify("%s needs a folder", s.Name()))
	}
	return DigestDir(context.Background(), folder.Name())
}

// DigestDir returns the kedge.dir digest of a folder, reading its files in parallel.
// It refuses what the digest would not cover: a link, a special file, or no file at all.
func DigestDir(ctx context.Context, folder string) (Digest, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	files := func(yield func(dirFile) bool) { walk(folder, "", yield) }
	listing, isEmpty := sha256.New(), true
	for file := range parallel.Map(files, 2*runtime.GOMAXPROCS(0), func(file dirFile) dirFile {
		if file.err == nil {
			file.sum, file.err = sumOfFile(ctx, within(folder, file.name))
		}
		return file
	}) {
		if file.err != nil {
			return Digest{}, file.err
		}
		fmt.Fprintf(listing, "%x  %s\n", file.sum, file.name)
		isEmpty = false
	}
	if isEmpty {
		// Or the approval of one failed build would pass for every other.
		return Digest{}, fmt.Errorf("the folder %s has no files", folder)
	}
	return NewDigest(Dir{}.Name(), [sha256.Size]byte(listing.Sum(nil))), nil
}

type dirFile struct {
	name string // relative to the folder, with slashes
	sum  []byte
	err  error
}

// within is filepath.Join without its cleaning, which takes link/.. for another folder.
func within(folder, name string) string {
	if name == "" {
		return folder
	}
	return folder + string(filepath.Separator) + name
}

// walk yields the files under prefix in the listing's order. It holds the names of only
// those folders that it is in, and reports whether to go on.
func walk(folder, prefix string, yield func(dirFile) bool) bool {
	names, err := namesIn(within(folder, prefix), prefix == "")
	if err != nil {
		return yield(dirFile{err: err})
	}
	for _, name := range names {
		if strings.HasSuffix(name, "/") {
			if !walk(folder, prefix+name, yield) {
				return false
			}
		} else if !yield(dirFile{name: prefix + name}) {
			return false
		}
	}
	return true
}

// namesIn ends a folder's name with a slash, so that the names sort as whole paths do.
func namesIn(path string, isTop bool) (names []string, err error) {
	folder, err := openWithoutWaiting(path)
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	for {
		entries, err := folder.ReadDir(1024)
		if errors.Is(err, io.EOF) {
			slices.Sort(names)
			return names, nil
		} else if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			switch name, flaw := entry.Name(), flawOf(entry); {
			case isTop && name == ".git":
			case flaw != "":
				return nil, fmt.Errorf("%q %s", filepath.Join(path, name), flaw)
			case entry.IsDir():
				names = append(names, name+"/")
			default:
				names = append(names, name)
			}
		}
	}
}

func flawOf(entry fs.DirEntry) string {
	switch {
	case entry.Type()&fs.ModeSymlink != 0:
		return "is a link, which a folder's digest cannot cover"
	case !entry.IsDir() && !entry.Type().IsRegular():
		return "is a special file, which a folder's digest cannot cover"
	case strings.ContainsAny(entry.Name(), "\n\r\\"):
		return "has a line break or a backslash in its name, which tools list in different ways"
	}
	return ""
}

// openWithoutWaiting does not hang on a named pipe, and saves system calls on a file.
func openWithoutWaiting(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
}

var readBuffers = sync.Pool{New: func() any { return new([128 << 10]byte) }}

func sumOfFile(ctx context.Context, path string) ([]byte, error) {
	file, err := openWithoutWaiting(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	buffer, hash := readBuffers.Get().(*[128 << 10]byte), sha256.New()
	defer readBuffers.Put(buffer)
	for ctx.Err() == nil {
		n, err := file.Read(buffer[:])
		if hash.Write(buffer[:n]); errors.Is(err, io.EOF) {
			return hash.Sum(nil), nil
		} else if err != nil {
			return nil, err
		}
	}
	return nil, context.Cause(ctx)
}
