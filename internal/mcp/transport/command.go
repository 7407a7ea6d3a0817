package transport

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"

	"github.com/kedge-acdp/kedge/internal/mcp"
)

func newCommand(target mcp.Target) (*exec.Cmd, error) {
	path, err := findProgram(target)
	if err != nil {
		return nil, err
	}
	command, err := programCommand(path, target.Command[1:])
	if err != nil {
		return nil, err
	}
	return within(target, command), nil
}

func within(target mcp.Target, command *exec.Cmd) *exec.Cmd {
	command.Dir = target.Dir
	command.Env = target.Environment(command.Environ())
	return command
}

// findProgram looks as a client does: in the server's own PATH, from its own folder.
func findProgram(target mcp.Target) (string, error) {
	name, folders := target.Command[0], []string{""}
	if filepath.Base(name) == name {
		folders = filepath.SplitList(pathOf(target))
	}
	cause := exec.ErrNotFound
	for _, folder := range folders {
		path := filepath.Join(folder, name)
		if !filepath.IsAbs(path) {
			path = filepath.Join(target.Dir, path)
		}
		path, err := filepath.Abs(path)
		if err == nil {
			path, err = exec.LookPath(path)
		}
		if err == nil {
			return path, nil
		}
		if folder == "" {
			cause = errors.Unwrap(err)
		}
	}
	return "", fmt.Errorf("%q: %w", name, cause)
}

func pathOf(target mcp.Target) string {
	path := os.Getenv("PATH")
	for _, variable := range target.Env {
		if name, value, _ := strings.Cut(variable, "="); name == "PATH" || runtime.GOOS == "windows" && strings.EqualFold(name, "PATH") {
			path = value
		}
	}
	return path
}

var (
	isPlainWord      = regexp.MustCompile(`^[\w@./:\\-]+$`).MatchString
	backslashesQuote = regexp.MustCompile(`(\\*)"`)
	finalBackslashes = regexp.MustCompile(`(\\+)$`)
)

// batchLine quotes for a Windows batch file such as npx.cmd. cmd.exe reads the line
// first, and would run what follows an & and expand %NAME%.
func batchLine(path string, args []string) (string, error) {
	words := append([]string{path}, args...)
	for i, word := range words {
		if strings.ContainsAny(word, "\r\n") {
			return "", errors.New("a batch file cannot take an argument with a line break")
		}
		if isPlainWord(word) && i > 0 {
			continue
		}
		word = finalBackslashes.ReplaceAllString(backslashesQuote.ReplaceAllString(word, `$1$1""`), `$1$1`)
		// A percent sign has no escape, but an empty piece of %cd% keeps it from starting a name.
		words[i] = `"` + strings.ReplaceAll(word, "%", "%%cd:~,%") + `"`
	}
	return strings.Join(words, " "), nil
}
