package mcpconfig

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/joho/godotenv"

	"github.com/kedge-acdp/kedge/internal/textfile"
)

// A syntax is how one client writes variables. The zero syntax has none.
type syntax struct {
	pattern   *regexp.Regexp // a group holds the variable's name
	resolvers []resolver     // the first that knows the name decides
}

type resolver func(e *expander, name string) (value string, isKnown bool)

func braced(resolvers ...resolver) syntax {
	return syntax{regexp.MustCompile(`\$\{([^${}]+)\}`), resolvers}
}

func bracedOrBare(resolvers ...resolver) syntax {
	return syntax{regexp.MustCompile(`\$\{([^}]+)\}|\$(\w+)`), resolvers}
}

// find returns the first variable in text, or "".
func (s syntax) find(text string) string {
	if s.pattern == nil {
		return ""
	}
	return s.pattern.FindString(text)
}

// An expander fills in variables as one entry's client would, and remembers the
// first that it could not.
type expander struct {
	client           *Client
	workspace, start string
	fileFolder       string
	dotenv           map[string]string // what the client adds to its environment
	err              error
}

func (s *Server) expander() *expander {
	e := &expander{
		client: s.Client, fileFolder: filepath.Dir(s.place.Path),
		workspace: cmp.Or(s.project, s.place.workspace), start: cmp.Or(s.project, s.place.start),
	}
	if file := s.Client.nearestDotenv(e.start); file != "" {
		e.dotenv, e.err = readEnvFile(file)
	}
	return e
}

func (c *Client) nearestDotenv(start string) string {
	for _, from := range []string{start, home()} {
		for folder := range upwards(from) {
			for _, name := range c.dotenvFiles {
				if info, err := os.Stat(filepath.Join(folder, name)); err == nil && !info.IsDir() {
					return filepath.Join(folder, name)
				}
			}
		}
	}
	return ""
}

func (e *expander) expand(syntax syntax, text string) string {
	if syntax.pattern == nil {
		return text
	}
	return syntax.pattern.ReplaceAllStringFunc(text, func(written string) string {
		name := cmp.Or(syntax.pattern.FindStringSubmatch(written)[1:]...)
		for _, resolve := range syntax.resolvers {
			if value, isKnown := resolve(e, name); isKnown {
				return value
			}
		}
		return written // it may be meant for a shell
	})
}

func (e *expander) text(text string) string { return e.expand(e.client.variables, text) }

// value expands what env or a header holds.
func (e *expander) value(text string) string {
	if e.client.envVariables.pattern != nil {
		return e.expand(e.client.envVariables, text)
	}
	return e.text(text)
}

// word expands a word of a command.
func (e *expander) word(text string) string {
	if text = e.text(text); e.client.expandsTilde {
		return expandTilde(text)
	}
	return text
}

// path expands a path, and makes it absolute.
func (e *expander) path(text, from string) string {
	if text = e.word(text); filepath.IsAbs(text) {
		return text
	}
	return filepath.Join(from, text)
}

func expandTilde(path string) string {
	if rest, ok := strings.CutPrefix(path, "~"); ok && (rest == "" || os.IsPathSeparator(rest[0])) {
		return home() + rest
	}
	return path
}

func (e *expander) fail(err error) { e.err = cmp.Or(e.err, err) }

func (e *expander) lookUp(name string) (string, bool) {
	if value, ok := os.LookupEnv(name); ok {
		return value, true
	}
	value, ok := e.dotenv[name]
	return value, ok
}

// shellVariable knows NAME and NAME:-DEFAULT.
func shellVariable(e *expander, name string) (string, bool) {
	name, fallback, hasFallback := strings.Cut(name, ":-")
	if value, ok := e.lookUp(name); ok {
		return value, true
	}
	return fallback, hasFallback
}

func emptyVariable(*expander, string) (string, bool) { return "", true }

// prefixedVariable knows env:NAME.
func prefixedVariable(_ *expander, name string) (string, bool) {
	name, ok := strings.CutPrefix(name, "env:")
	return os.Getenv(name), ok
}

// fileVariable knows file:PATH, which stands for what the file holds.
func fileVariable(e *expander, name string) (string, bool) {
	path, ok := strings.CutPrefix(name, "file:")
	if !ok {
		return "", false
	}
	content, err := textfile.ReadSmall(Resolve(e.fileFolder, path))
	e.fail(err)
	return strings.TrimSpace(string(content)), true
}

func editorVariable(e *expander, name string) (string, bool) {
	value, ok := map[string]string{
		"workspaceFolder": e.workspace, "workspaceRoot": e.workspace, "cwd": e.workspace,
		"workspaceFolder:" + filepath.Base(e.workspace): e.workspace,
		"workspaceFolderBasename":                       filepath.Base(e.workspace),
		"userHome":                                      home(),
		"pathSeparator":                                 string(filepath.Separator), "/": string(filepath.Separator),
	}[name]
	return value, ok
}

// editorStateVariable refuses what only a running editor knows.
func editorStateVariable(e *expander, name string) (string, bool) {
	kind, _, _ := strings.Cut(name, ":")
	isState := kind == "config" || kind == "command" || kind == "workspaceFolder" || kind == "execPath"
	if isState {
		e.fail(fmt.Errorf("only the running editor knows ${%s}", name))
	}
	return "", isState
}

var notInVariable = regexp.MustCompile(`[^A-Z0-9]`)

// inputVariable stands in for the prompt that VS Code shows for input:ID.
func inputVariable(e *expander, name string) (string, bool) {
	id, ok := strings.CutPrefix(name, "input:")
	if !ok {
		return "", false
	}
	variable := "KEDGE_INPUT_" + notInVariable.ReplaceAllString(strings.ToUpper(id), "_")
	value, isSet := os.LookupEnv(variable)
	if !isSet {
		e.fail(fmt.Errorf("the client asks its user for ${input:%s}: set %s", id, variable))
	}
	return value, true
}

func readEnvFile(path string) (map[string]string, error) {
	content, err := textfile.ReadSmall(path)
	if err != nil {
		return nil, err
	}
	// Clients take a $ as it is, so the parser must not see one.
	variables, err := godotenv.Unmarshal(strings.ReplaceAll(string(content), "$", "\x00"))
	if err != nil {
		// The parser's own message quotes the file, which holds secrets.
		return nil, fmt.Errorf("%s cannot be read as lines of NAME=VALUE", path)
	}
	for name, value := range variables {
		variables[name] = strings.ReplaceAll(value, "\x00", "$")
	}
	return variables, nil
}
