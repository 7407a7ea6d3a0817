package toollock

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/kedge-acdp/kedge/canon"
)

// Parse reads a lock file, which must not change afterwards.
func Parse(text []byte) (*File, error) {
	root, err := canon.Parse(text)
	if err != nil {
		return nil, err
	}
	switch version, _ := root.Get("lockVersion").Int(); {
	case version > Version:
		return nil, fmt.Errorf("lockVersion %d needs a newer Kedge: this one reads up to %d", version, Version)
	case version < 1:
		return nil, errors.New(`not a lock file: it has no number "lockVersion"`)
	}
	if err := checkShape(root, fileShape); err != nil {
		return nil, err
	}
	file := &File{Servers: map[string]*Entry{}}
	for name, value := range root.Get("servers").Members() {
		if !utf8.ValidString(name) {
			return nil, fmt.Errorf("the server name %q is not valid Unicode", name)
		}
		if file.Servers[name], err = ParseEntry(value); err != nil {
			return nil, fmt.Errorf("server %q: %w", name, err)
		}
	}
	return file, nil
}

// ParseEntry reads one server's entry. It computes every hash again, so the
// definitions that a reviewer reads are the ones that are approved.
func ParseEntry(value canon.Value) (*Entry, error) {
	if err := checkShape(value, entryShape, addedInVersion2...); err != nil {
		return nil, err
	}
	entry := &Entry{complete: value.Get(string(Prompts)).Exists()}
	if value.Get(string(Templates)).Exists() != entry.complete {
		return nil, fmt.Errorf("%q and %q go together", Prompts, Templates)
	}
	for _, category := range categories {
		for i, element := range value.Get(string(category)).Elements() {
			if err := entry.parsePin(category, element); err != nil {
				return nil, fmt.Errorf("%s %d: %w", category.Noun(), i+1, err)
			}
		}
	}
	for _, name := range value.Get("denied").Elements() {
		if name.Text() == "" || !utf8.ValidString(name.Text()) {
			return nil, errors.New(`"denied" must list names of tools`)
		}
		entry.denied = append(entry.denied, name.Text())
	}
	return entry.normalized(identical)
}

func (e *Entry) parsePin(category Category, value canon.Value) error {
	shownTo, err := parseClients(value, pinShapes[category])
	if err != nil {
		return err
	}
	definition, alg := value.Get("definition"), canon.Algorithm("")
	switch category {
	case Instructions:
		if definition, err = parseLines(value.Get("lines")); err == nil && definition.Text() == "" {
			return nil
		}
	case Tools:
		alg, err = canon.ParseAlgorithm(value.Get("hashAlg").Text())
	}
	if err != nil {
		return err
	}
	item, err := NewItem(category, definition)
	if err != nil {
		return err
	}
	p, err := newPin(item, alg, shownTo...)
	if err != nil {
		return err
	}
	if category != Instructions && (p.Name != value.Get("name").Text() || p.hash != value.Get("hash").Text() || p.Digest != value.Get("digest").Text()) {
		return fmt.Errorf("the definition of %q does not match its name, hash or digest: the entry was edited or badly merged", p.Name)
	}
	e.pins = append(e.pins, p)
	return nil
}

func parseLines(list canon.Value) (text canon.Value, err error) {
	var lines []string
	for _, line := range list.Elements() {
		if line.Kind() != canon.String || !utf8.ValidString(line.Text()) {
			return text, errors.New("a line is not a string of valid Unicode")
		}
		lines = append(lines, line.Text())
	}
	return canon.From(strings.Join(lines, "\n"))
}

// parseClients checks the shape of a pin, and returns the
// clients that are shown it.
func parseClients(value canon.Value, want shape) ([]Client, error) {
	if err := checkShape(value, want); err != nil {
		return nil, err
	}
	var shownTo []Client
	for _, element := range value.Get("clients").Elements() {
		shownTo = append(shownTo, Client(element.Text()))
	}
	if len(shownTo) == 0 || slices.ContainsFunc(shownTo, func(c Client) bool { return !slices.Contains(clients, c) }) {
		return nil, fmt.Errorf(`"clients" must list some of %q`, clients)
	}
	return shownTo, nil
}

// A shape lists all members of an object. An unknown one is refused, because
// writing the file again would lose it.
type shape []member

type member struct {
	name string
	kind canon.Kind
}

var (
	fileShape       = shape{{"lockVersion", canon.Number}, {"servers", canon.Object}}
	entryShape      = shape{{"instructions", canon.Array}, {"tools", canon.Array}}
	addedInVersion2 = shape{{"prompts", canon.Array}, {"resourceTemplates", canon.Array}, {"denied", canon.Array}}

	listedShape = shape{{"name", canon.String}, {"clients", canon.Array}, {"digest", canon.String}, {"definition", canon.Object}}
	pinShapes   = map[Category]shape{
		Instructions: {{"clients", canon.Array}, {"lines", canon.Array}},
		Tools:        slices.Concat(listedShape, shape{{"hashAlg", canon.String}, {"hash", canon.String}}),
		Prompts:      listedShape,
		Templates:    listedShape,
	}
)

func checkShape(value canon.Value, want shape, optional ...member) error {
	for _, m := range optional {
		if value.Get(m.name).Exists() {
			want = append(slices.Clip(want), m)
		}
	}
	for _, m := range want {
		if got := value.Get(m.name).Kind(); got != m.kind {
			return fmt.Errorf("%q: expected %s, found %s", m.name, m.kind, got)
		}
	}
	for name := range value.Members() {
		if !slices.ContainsFunc(want, func(m member) bool { return m.name == name }) {
			return fmt.Errorf("unknown member %q", name)
		}
	}
	return nil
}
