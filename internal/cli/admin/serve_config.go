package admin

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
	"github.com/spf13/pflag"

	"github.com/kedge-acdp/kedge/internal/textfile"
)

// A configFile holds values for flags, under their names.
type configFile struct {
	path   string
	values map[string]any
	// lines has the line of each key, and of each key in a table as "TABLE KEY".
	lines map[string]int
}

// A settingError is a fault in one flag's value, wherever that came from.
type settingError struct {
	error
	key string // as in configFile.lines
}

func (e *settingError) Unwrap() error { return e.error }

func inSetting(key string, err error) error {
	if err == nil {
		return nil
	}
	return &settingError{err, key}
}

func readConfigFile(path string) (*configFile, error) {
	text, err := textfile.ReadSmall(path)
	if err != nil {
		return nil, fmt.Errorf("--config: %w", err)
	}
	file := &configFile{path: path, lines: keyLines(text)}
	err = toml.Unmarshal(text, &file.values)
	if syntax, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := syntax.Position()
		return nil, fmt.Errorf("%s:%d: %s", path, line, strings.TrimPrefix(syntax.Error(), "toml: "))
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if len(file.values) == 0 {
		// As a failed write leaves it, and the defaults may let more people in.
		return nil, fmt.Errorf("%s has no settings", path)
	}
	return file, nil
}

func keyLines(text []byte) map[string]int {
	lines := map[string]int{}
	var parser unstable.Parser
	var table []string
	for parser.Reset(text); parser.NextExpression(); {
		expression := parser.Expression()
		var path []string
		if expression.Kind == unstable.KeyValue {
			path = slices.Clone(table)
		}
		for parts := expression.Key(); parts.Next(); {
			path = append(path, string(parts.Node().Data))
			if key := strings.Join(path, " "); lines[key] == 0 {
				lines[key] = parser.Shape(parts.Node().Raw).Start.Line
			}
		}
		if expression.Kind != unstable.KeyValue {
			table = path
		}
	}
	return lines
}

// names returns the file's keys from top to bottom.
func (c *configFile) names() []string {
	return slices.SortedFunc(maps.Keys(c.values), func(a, b string) int { return cmp.Compare(c.lines[a], c.lines[b]) })
}

// locate adds the file's name and line to a fault in one of its settings.
func (c *configFile) locate(err error) error {
	fault, ok := errors.AsType[*settingError](err)
	if !ok {
		return err
	}
	name, _, _ := strings.Cut(fault.key, " ")
	if _, isInFile := c.values[name]; !isInFile {
		return err
	}
	return fmt.Errorf("%s:%d: %w", c.path, cmp.Or(c.lines[fault.key], c.lines[name]), err)
}

// set gives a flag the file's value for it.
func (c *configFile) set(flag *pflag.Flag) error {
	if list, isList := flag.Value.(pflag.SliceValue); isList {
		items, err := listOf(flag.Name, c.values[flag.Name])
		if err != nil {
			return err
		}
		if len(items) == 0 && flag.Name == "allow-producer" {
			// On loopback no list means anyone, which is the opposite of what this says.
			return inSetting(flag.Name, errors.New("allow-producer is empty: to let nobody else publish, list the registry's own DID"))
		}
		return list.Replace(items)
	}
	text, err := scalarOf(flag, c.values[flag.Name])
	if err != nil {
		return inSetting(flag.Name, err)
	}
	if kind, _ := pflag.UnquoteUsage(flag); (kind == "FILE" || kind == "DIR") && !filepath.IsAbs(text) {
		text = filepath.Join(filepath.Dir(c.path), text)
	}
	return inSetting(flag.Name, flag.Value.Set(text))
}

// scalarOf never quotes the value, which may hold a password.
func scalarOf(flag *pflag.Flag, value any) (string, error) {
	var fits bool
	var wanted string
	switch flag.Value.Type() {
	case "bool":
		_, fits = value.(bool)
		wanted = "true or false"
	case "int":
		_, fits = value.(int64)
		wanted = "a whole number"
	default:
		text, _ := value.(string)
		fits, wanted = text != "", "a text in quotes, and not empty"
	}
	if !fits {
		return "", fmt.Errorf("%s must be %s", flag.Name, wanted)
	}
	return fmt.Sprint(value), nil
}

// listOf reads one text or an array of them. A table gives KEY=TEXT for each text under each key.
func listOf(key string, value any) (items []string, err error) {
	table, isTable := value.(map[string]any)
	if !isTable {
		return textsOf(key, value)
	}
	for _, name := range slices.Sorted(maps.Keys(table)) {
		texts, err := textsOf(key+" "+name, table[name])
		if err != nil {
			return nil, err
		}
		if len(texts) == 0 {
			texts = []string{""}
		}
		for _, text := range texts {
			items = append(items, name+"="+text)
		}
	}
	return items, nil
}

func textsOf(key string, value any) (texts []string, err error) {
	array, isArray := value.([]any)
	if !isArray {
		array = []any{value}
	}
	for _, item := range array {
		text, _ := item.(string)
		if text == "" {
			return nil, inSetting(key, fmt.Errorf(`%s must be a list of texts that are not empty, such as ["a", "b"]`, key))
		}
		texts = append(texts, text)
	}
	return texts, nil
}
