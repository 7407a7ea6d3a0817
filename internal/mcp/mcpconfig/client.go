package mcpconfig

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
)

// A Client describes one program that starts MCP servers. The zero value of a
// field is what most clients do.
type Client struct {
	Name string

	projectFiles []string // from the project's folder
	userFiles    []string // see userFilePaths
	fileName     string   // of a user's file that no other program has
	lists        []string // JSON pointers to the objects that list servers
	offList      string   // to an array of disabled names, from the object that holds the list
	otherServer  string   // to a server that is started besides those in the list

	// An entry's members.
	commandIsArray        bool
	envMember             string
	inheritMember         string   // names the variables that a server gets from the client
	urlMembers            []string // the first that is there counts
	usualURL              string
	localType, remoteType string
	settings              []setting // of a remote server
	refused               []string  // members that the guard has no equivalent for
	ignored               []string  // members that other clients know, and this one does not

	// How it starts a command.
	variables     syntax
	envVariables  syntax // in env and headers, if that differs
	reference     string // how a value names a variable, with %s for its name
	projectFolder string // how a value names the project's folder
	expandsTilde  bool
	appendsPath   bool // an entry's PATH comes after the client's own
	usesShell     bool // for a command without arguments
	userStart     startFolder
	dotenvFiles   []string // the nearest of them adds to the client's environment
	withholds     func(variable string) bool
	startVariable string // is set to the working folder
}

// A startFolder is where the servers of a user's own file start.
type startFolder int

const (
	currentFolder startFolder = iota
	homeFolder
	fileFolder // for clients that promise none
)

func (c *Client) env() string { return cmp.Or(c.envMember, "env") }

func (c *Client) urls() []string {
	if c.urlMembers == nil {
		return []string{"url"}
	}
	return c.urlMembers
}

// userFilePaths returns the places of the user's own files. A pattern starts with
// a variable, and stands for nothing while that is not set.
func (c *Client) userFilePaths() (paths []string) {
	for _, pattern := range c.userFiles {
		variable, rest, _ := strings.Cut(pattern, "/")
		start := userFolder(variable[len("$"):])
		switch {
		case start == "":
		case strings.Contains(rest, "*"):
			matches, _ := filepath.Glob(filepath.Join(start, rest))
			paths = append(paths, matches...)
		default:
			paths = append(paths, filepath.Join(start, rest))
		}
	}
	return paths
}

func userFolder(variable string) string {
	switch variable {
	case "HOME":
		return home()
	case "APPS": // where desktop programs keep their settings
		folder, _ := os.UserConfigDir()
		return folder
	}
	return os.Getenv(variable)
}

func home() string {
	folder, _ := os.UserHomeDir() // without one there are no user's files
	return folder
}
