package mcpconfig

import (
	"cmp"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/joho/godotenv"

	"github.com/kedge-acdp/kedge/internal/mcp"
)

var (
	variablePattern = regexp.MustCompile(`\$\{[^${}]+\}`)
	notInVariable   = regexp.MustCompile(`[^A-Z0-9]`)
)

// An expander fills in the ${...} variables that clients know, and remembers
// one that it could not.
type expander struct {
	workspace string
	err       error
}

func (e *expander) text(s string) string {
	return variablePattern.ReplaceAllStringFunc(s, e.variable)
}

// path expands s, and makes it absolute.
func (e *expander) path(s string) string {
	if s = e.text(s); filepath.IsAbs(s) {
		return s
	}
	return filepath.Join(e.workspace, s)
}

func (e *expander) variable(written string) string {
	name := written[len("${") : len(written)-len("}")]
	switch name {
	case "workspaceFolder":
		return e.workspace
	case "workspaceFolderBasename":
		return filepath.Base(e.workspace)
	case "pathSeparator", "/":
		return string(filepath.Separator)
	case "userHome":
		home, err := os.UserHomeDir()
		e.err = cmp.Or(e.err, err)
		return home
	}
	if name, ok := strings.CutPrefix(name, "env:"); ok {
		return os.Getenv(name)
	}
	if id, ok := strings.CutPrefix(name, "input:"); ok {
		return e.input(id)
	}
	if name, fallback, ok := strings.Cut(name, ":-"); ok {
		return cmp.Or(os.Getenv(name), fallback)
	}
	if value, ok := os.LookupEnv(name); ok {
		return value
	}
	return written // it may be meant for a shell
}

// input stands in for the prompt that VS Code would show.
func (e *expander) input(id string) string {
	variable := "KEDGE_INPUT_" + notInVariable.ReplaceAllString(strings.ToUpper(id), "_")
	value, ok := os.LookupEnv(variable)
	if !ok {
		e.err = fmt.Errorf("the client asks its user for ${input:%s}: set %s", id, variable)
	}
	return value
}

func (l launch) expand(workspace string) (mcp.Target, error) {
	e := &expander{workspace: workspace}
	if len(l.command) == 0 {
		target := mcp.Target{URL: e.text(l.url), Header: http.Header{}}
		for _, header := range l.headers {
			target.Header.Add(header.name, e.text(header.value))
		}
		return target, e.err
	}
	target := mcp.Target{Dir: e.path(l.dir)}
	for _, word := range l.command {
		target.Command = append(target.Command, e.text(word))
	}
	if l.envFile != "" {
		path := e.path(l.envFile)
		variables, err := godotenv.Read(path)
		if os.IsNotExist(err) {
			return target, err
		} else if err != nil {
			// The parser's own message quotes the file, which holds secrets.
			return target, fmt.Errorf("%s cannot be read as lines of NAME=VALUE", path)
		}
		for name, value := range variables {
			target.Env = append(target.Env, name+"="+value)
		}
	}
	for _, variable := range l.env {
		target.Env = append(target.Env, variable.name+"="+e.text(variable.value))
	}
	return target, e.err
}
