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
	if err := checkShape(value, entryShape); err != nil {
		return nil, err
	}
	entry := &Entry{instructions: map[Client]string{}}
	for _, group := range value.Get("instructions").Elements() {
		if err := entry.parseInstructions(group); err != nil {
			return nil, fmt.Errorf("instructions: %w", err)
		}
	}
	for i, tool := range value.Get("tools").Elements() {
		if err := entry.parseTool(tool); err != nil {
			return nil, fmt.Errorf("tool %d: %w", i+1, err)
		}
	}
	if err := entry.normalize(); err != nil {
		return nil, err
	}
	return entry, nil
}

func (e *Entry) parseInstructions(value canon.Value) error {
	shownTo, err := parseClients(value, instructionsShape)
	if err != nil {
		return err
	}
	var lines []string
	for _, line := range value.Get("lines").Elements() {
		if line.Kind() != canon.String || !utf8.ValidString(line.Text()) {
			return errors.New("a line is not a string of valid Unicode")
		}
		lines = append(lines, line.Text())
	}
	for _, client := range shownTo {
		if _, taken := e.instructions[client]; taken {
			return fmt.Errorf("the %s client has two", client)
		}
		e.instructions[client] = strings.Join(lines, "\n")
	}
	return nil
}

func (e *Entry) parseTool(value canon.Value) error {
	shownTo, err := parseClients(value, toolShape)
	if err != nil {
		return err
	}
	alg, err := canon.ParseAlgorithm(value.Get("hashAlg").Text())
	if err != nil {
		return err
	}
	tool, err := newTool(value.Get("definition"), alg)
	if err != nil {
		return err
	}
	if tool.Name != value.Get("name").Text() || tool.Hash != value.Get("hash").Text() || tool.Digest != value.Get("digest").Text() {
		return fmt.Errorf("the definition of %q does not match its name, hash or digest: the entry was edited or badly merged", tool.Name)
	}
	for _, client := range shownTo {
		tool.Clients = []Client{client}
		e.tools = append(e.tools, tool)
	}
	return nil
}

// parseClients checks the shape of a tool or of instructions, and returns the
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
		return nil, fmt.Errorf(`"clients" must list %q, %q or both`, Minimal, Full)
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
	fileShape         = shape{{"lockVersion", canon.Number}, {"servers", canon.Object}}
	entryShape        = shape{{"instructions", canon.Array}, {"tools", canon.Array}}
	instructionsShape = shape{{"clients", canon.Array}, {"lines", canon.Array}}
	toolShape         = shape{
		{"name", canon.String}, {"clients", canon.Array}, {"hashAlg", canon.String},
		{"hash", canon.String}, {"digest", canon.String}, {"definition", canon.Object},
	}
)

func checkShape(value canon.Value, want shape) error {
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
