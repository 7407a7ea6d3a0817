// Release builds kedge for every platform, and packs each binary into an archive
// with the manual and the licences. From the root of the repository:
//
//	go run ./internal/release [-o FOLDER] [OS/ARCH...]
package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"debug/buildinfo"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing/fstest"
	"time"
)

var allTargets = []string{"linux/amd64", "linux/arm64", "darwin/amd64", "darwin/arm64", "windows/amd64", "windows/arm64"}

func main() {
	log.SetFlags(0)
	folder := flag.String("o", "dist", "the `FOLDER` for the archives")
	flag.Parse()
	targets := flag.Args()
	if len(targets) == 0 {
		targets = allTargets
	}
	if err := release(*folder, targets); err != nil {
		log.Fatal("release: ", err)
	}
}

func release(folder string, targets []string) error {
	if err := os.MkdirAll(folder, 0o755); err != nil {
		return err
	}
	var sums []byte
	for _, target := range targets {
		name, archive, err := pack(target)
		if err != nil {
			return fmt.Errorf("%s: %w", target, err)
		}
		if err := os.WriteFile(filepath.Join(folder, name), archive, 0o644); err != nil {
			return err
		}
		sums = fmt.Appendf(sums, "%x  %s\n", sha256.Sum256(archive), name)
		fmt.Println(filepath.Join(folder, name))
	}
	return os.WriteFile(filepath.Join(folder, "SHA256SUMS"), sums, 0o644)
}

// A platform is a target of the Go compiler.
type platform struct{ os, arch string }

func (p platform) run(args ...string) (string, error) {
	command := exec.Command("go", args...)
	command.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+p.os, "GOARCH="+p.arch)
	command.Stderr = os.Stderr
	output, err := command.Output()
	return string(output), err
}

func pack(target string) (name string, archive []byte, err error) {
	var p platform
	p.os, p.arch, _ = strings.Cut(target, "/")
	binary, err := p.build()
	if err != nil {
		return "", nil, err
	}
	info, err := buildinfo.Read(bytes.NewReader(binary))
	if err != nil {
		return "", nil, err
	}
	files, err := p.documents()
	if err != nil {
		return "", nil, err
	}
	base := strings.Join([]string{"kedge", strings.Trim(info.Main.Version, "()"), p.os, p.arch}, "_")
	if p.os == "windows" {
		files["kedge.exe"] = binary
		archive, err = zipOf(within(base, files))
		return base + ".zip", archive, err
	}
	files["kedge"] = binary
	archive, err = tarOf(within(base, files))
	return base + ".tar.gz", archive, err
}

func (p platform) build() ([]byte, error) {
	scratch, err := os.MkdirTemp("", "kedge-release")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	binary := filepath.Join(scratch, "kedge")
	if _, err := p.run("build", "-trimpath", "-buildvcs=auto", "-ldflags=-s -w", "-o", binary, "./cmd/kedge"); err != nil {
		return nil, err
	}
	return os.ReadFile(binary)
}

// documents returns the manual, and the licence of each module in the binary.
func (p platform) documents() (map[string][]byte, error) {
	modules, err := p.run("list", "-deps", "-f", "{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}", "./cmd/kedge")
	if err != nil {
		return nil, err
	}
	files := map[string][]byte{}
	problems := []error{collect(files, ".", "", "README.md", "CHANGELOG.md", "LICENSE", "docs/*.*")}
	for module := range strings.Lines(modules) {
		if name, folder, ok := strings.Cut(strings.TrimSpace(module), " "); ok {
			problems = append(problems, collect(files, folder, "licenses/"+name, "[Ll][Ii][Cc][Ee][Nn]*", "COPYING*", "NOTICE*"))
		}
	}
	return files, errors.Join(problems...)
}

// collect adds the files of a folder that match any of the patterns, under a prefix.
func collect(files map[string][]byte, folder, prefix string, patterns ...string) (err error) {
	source := os.DirFS(folder)
	for _, pattern := range patterns {
		names, _ := fs.Glob(source, pattern) // the patterns are well formed
		for _, name := range names {
			if info, err := fs.Stat(source, name); err == nil && info.IsDir() {
				continue
			}
			if files[path.Join(prefix, name)], err = fs.ReadFile(source, name); err != nil {
				return err
			}
		}
	}
	return nil
}

// within puts files into one folder, with fixed modes and times.
func within(folder string, files map[string][]byte) fs.FS {
	tree, fixedTime := fstest.MapFS{}, time.Date(2000, 1, 1, 0, 0, 0, 0, time.UTC)
	for name, data := range files {
		file := &fstest.MapFile{Data: data, Mode: 0o644, ModTime: fixedTime}
		if slices.Contains([]string{"kedge", "kedge.exe"}, name) {
			file.Mode = 0o755
		}
		name = path.Join(folder, name)
		tree[name] = file
		for parent := path.Dir(name); parent != "."; parent = path.Dir(parent) {
			tree[parent] = &fstest.MapFile{Mode: fs.ModeDir | 0o755, ModTime: fixedTime}
		}
	}
	return tree
}

func zipOf(files fs.FS) ([]byte, error) {
	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	err := errors.Join(w.AddFS(files), w.Close())
	return archive.Bytes(), err
}

func tarOf(files fs.FS) ([]byte, error) {
	var archive bytes.Buffer
	compressed := gzip.NewWriter(&archive)
	w := tar.NewWriter(compressed)
	err := errors.Join(w.AddFS(files), w.Close(), compressed.Close())
	return archive.Bytes(), err
}
