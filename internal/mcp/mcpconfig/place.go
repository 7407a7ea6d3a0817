package mcpconfig

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/kedge-acdp/kedge/internal/textfile"
)

// LockName is the name of a lock that nobody has named otherwise.
const LockName = "mcp.lock.json"

// A Place is what a configuration's path says about it.
type Place struct {
	Path   string
	Client *Client
	// Project is the folder of the project that shares this file, or "" for a
	// user's own file.
	Project string

	workspace string // what the client calls its open folder
	start     string // where commands start
}

func placeOf(file string) Place {
	for _, client := range clients {
		if slices.ContainsFunc(client.userFilePaths(), func(own string) bool { return samePath(own, file) }) {
			return userPlace(file, client)
		}
	}
	for _, client := range clients {
		if filepath.Base(file) == client.fileName {
			return userPlace(file, client)
		}
		if project := client.projectOf(file); project != "" {
			return projectPlace(file, client, project, project)
		}
	}
	folder := filepath.Dir(file)
	return projectPlace(file, anyClient, WorkTreeOf(folder), folder)
}

// projectOf returns the project in which file has this client's name or folder.
func (c *Client) projectOf(file string) (project string) {
	folder := filepath.Dir(file)
	for _, known := range c.projectFiles {
		if filepath.Base(folder) == path.Dir(known) {
			return filepath.Dir(folder)
		}
		if filepath.Base(file) == known {
			project = folder
		}
	}
	return project
}

func projectPlace(file string, client *Client, project, workspace string) Place {
	if samePath(project, home()) {
		project = ""
	}
	return Place{Path: file, Client: client, Project: project, workspace: workspace, start: workspace}
}

func userPlace(file string, client *Client) Place {
	current, _ := os.Getwd()
	start := map[startFolder]string{currentFolder: current, homeFolder: home(), fileFolder: filepath.Dir(file)}
	return Place{Path: file, Client: client, workspace: current, start: start[client.userStart]}
}

// DefaultLock returns the lock of the servers that have no guard yet: the
// project's, or for a user's own file the one in the current folder.
func (p Place) DefaultLock() string {
	current, _ := os.Getwd()
	own, here := filepath.Join(p.Project, LockName), filepath.Join(current, LockName)
	if p.Project == "" || !exists(own) && exists(here) && p.Shares(here) {
		return here
	}
	return own
}

// Shares reports whether a copy of the project would come with this file: it is in
// the project's Git work tree or, without one, in the project or in a folder above.
func (p Place) Shares(file string) bool {
	if tree := WorkTreeOf(p.Project); tree != "" {
		return IsInside(tree, file) && samePath(tree, cmp.Or(WorkTreeOf(filepath.Dir(file)), tree))
	}
	return IsInside(p.Project, file) || IsInside(filepath.Dir(file), p.Project)
}

// FindProject returns the project of the guard with this name: the nearest folder,
// from start upwards, whose configuration at the relative path file has that guard.
// Clients find their files in the same way, and start servers where they were started.
func FindProject(start, file, name string) (string, error) {
	for folder := range upwards(start) {
		candidate := filepath.Join(folder, file)
		if !exists(candidate) {
			continue
		}
		config, err := Read(candidate)
		if err != nil && !errors.Is(err, ErrNoServers) {
			return "", fmt.Errorf("%s: %w", candidate, err)
		}
		if err == nil && slices.ContainsFunc(config.Servers, func(s *Server) bool { return s.Guard() != nil && s.Guard().Name == name }) {
			return folder, nil
		}
	}
	return "", fmt.Errorf("no %s in %s or above it has the guard of %q", file, start, name)
}

// Read parses the configuration at an absolute path.
func Read(path string) (*Config, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := textfile.ReadAll(file)
	if err != nil {
		return nil, err
	}
	return Parse(text, path)
}

// Discover returns the configurations that clients would read for this user in
// this folder: the project's, nearest first, and then the user's own.
func Discover(start string) (paths []string) {
	add := func(path string) {
		if exists(path) && !slices.ContainsFunc(paths, func(known string) bool { return samePath(known, path) }) {
			paths = append(paths, path)
		}
	}
	for folder := range upwards(start) {
		for _, client := range clients {
			for _, file := range client.projectFiles {
				add(filepath.Join(folder, file))
			}
		}
	}
	for _, client := range clients {
		for _, path := range client.userFilePaths() {
			add(path)
		}
	}
	return paths
}

// WorkTreeOf returns the root of the Git work tree that holds folder, or "". A
// home folder that is one holds no project for that.
func WorkTreeOf(folder string) string {
	for folder := range upwards(folder) {
		if exists(filepath.Join(folder, ".git")) && !samePath(folder, home()) {
			return folder
		}
	}
	return ""
}

func upwards(folder string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for yield(folder) && filepath.Dir(folder) != folder {
			folder = filepath.Dir(folder)
		}
	}
}

// IsInside reports whether path is folder, or lies below it. Both are absolute.
func IsInside(folder, path string) bool {
	relative, err := filepath.Rel(realPath(folder), realPath(path))
	return err == nil && filepath.IsLocal(relative)
}

func samePath(a, b string) bool { return a != "" && realPath(a) == realPath(b) }

// realPath follows the links in as much of path as exists.
func realPath(path string) string {
	for folder := range upwards(path) {
		if resolved, err := filepath.EvalSymlinks(folder); err == nil {
			return filepath.Join(resolved, strings.TrimPrefix(path, folder))
		}
	}
	return path
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
